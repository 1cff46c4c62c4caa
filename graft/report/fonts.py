"""Small copies of the figures' fonts.

A PDF embeds the glyphs that it uses, and cutting them out of a whole font takes longer than drawing the figure. So a
font is cut down to the common letters once, and each PDF takes its glyphs from that copy.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

_COMMON = frozenset(map(chr, range(32, 127))) | frozenset("\n–−×·…“”’␣←∅π")


def use_small_fonts(figure: Figure) -> None:
    """Text with a rarer letter keeps the whole font. The figure must have been drawn, so that its ticks have labels."""
    for text in figure.findobj(Text):
        if text.get_text() and _COMMON.issuperset(text.get_text()):
            properties = text.get_fontproperties().copy()
            face = FontProperties(
                family=properties.get_family(), style=properties.get_style(), weight=properties.get_weight()
            )
            properties.set_file(_small_copy(str(findfont(face))))  # each new size would be another search of all fonts
            text.set_fontproperties(properties)


@cache
def _small_copy(path: str) -> Path:
    # The tables of ligatures and positions are the slow part. Kerning has a plain table of its own, which stays.
    options = subset.Options(legacy_kern=True, glyph_names=True, notdef_outline=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(_COMMON))
    copy = Path(_folder().name, Path(path).name)
    with subset.load_font(path, options) as font:
        subsetter.subset(font)
        font.save(copy)
    return copy


@cache
def _folder() -> TemporaryDirectory[str]:
    """It is removed when the process ends."""
    return TemporaryDirectory(prefix="graft-fonts-")
