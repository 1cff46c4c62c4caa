"""One look for every figure: the Okabe-Ito and Tol palettes, which colour-blind readers can tell apart."""

import io
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any, cast

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import same_color, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from graft.arms.graft import GraftArm
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.records import Estimate
from graft.report.fonts import use_small_fonts
from graft.report.tokens import token_label
from graft.stats.bootstrap import Interval
from graft.stats.proportions import Rate

_Bounded = Estimate | Rate | Interval
INK, GREY, PALE = "#222222", "#777777", "#D9D9D9"
GRAFT_COLOUR = GraftArm.look.colour
SAMPLE_COLOUR = SampleArm.look.colour
SERIES_COLOURS = (INK, "#D55E00", "#0072B2", "#009E73")  # for lines that are no kind of retry, such as runs
_VECTOR_COLOURS = {
    **{"zero": "#332288", "gaussian": "#88CCEE", "avg": "#CC6677", "bos": "#117733"},
    **{"prev": "#999933", "shuf": "#DDCC77", "unit": "#882255", "avg-nosink": "#AA4499"},
    **{"noise": "#AA4499", "first": "#44AA99", "avg-rest": "#EE8866"},
}
_REWRITE_COLOURS = {
    "rename": "#332288",
    "reorder": "#117733",
    "inject": "#CC6677",
    "typos": "#999933",
    "distractor": GREY,
    "neutral": INK,
}
FILE_KINDS = ("png", "pdf")
_SPARE_COLOURS = ("#44AA99", "#E69F00", "#6699CC", "#661100")
_WIDTH = 6.0  # in inches: narrow enough that its text can be read when it is shrunk to a phone
_DPI = 180
_NOTE_LETTERS = 14  # of a key's text, to the inch
_HANDLE_LETTERS = 7  # as many as would fit in a key's marker and the gaps round it
_RC = {
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "grid.color": "#EBEBEB",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "lines.markersize": 5,
    "pdf.fonttype": 42,
    "savefig.dpi": _DPI,
    "text.parse_math": False,  # labels come from users' data
}


def arm_colour(name: str) -> str:
    """The same in every figure and run."""
    arm = parse_arm(name)
    if not arm.edit:
        return arm.look.colour
    return _VECTOR_COLOURS.get(arm.edit.vector) or _spare(arm.edit.vector)


def rewrite_colour(name: str) -> str:
    return _REWRITE_COLOURS.get(name) or _spare(name)


def _spare(name: str) -> str:
    return _SPARE_COLOURS[zlib.crc32(name.encode()) % len(_SPARE_COLOURS)]


@contextmanager
def styled(deferring: bool = False) -> Iterator[None]:
    """Leaves the caller's own matplotlib settings as they were. If `deferring`, those that they changed win."""
    now, usual = cast(dict[str, Any], matplotlib.rcParams), cast(dict[str, Any], matplotlib.rcParamsDefault)
    unset = {name: value for name, value in _RC.items() if now[name] == usual[name]}
    with matplotlib.style.context(unset if deferring else ["default", _RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def canvas(height: float) -> Figure:
    size = matplotlib.rcParams["figure.figsize"]
    return Figure(figsize=(_WIDTH, height) if size == matplotlib.rcParamsDefault["figure.figsize"] else size)


def reinked(figure: Figure) -> Figure:
    """Its black lines in the colour of the text, which a dark style changes."""
    if not same_color(ink := matplotlib.rcParams["text.color"], "black"):
        for line in figure.findobj(lambda artist: isinstance(artist, Line2D | LineCollection)):
            assert isinstance(line, Line2D | LineCollection)
            if len(colours := to_rgba_array(line.get_color())) and same_color(colours[0], INK):
                line.set_color(ink)
    return figure


def label_log(axis: Axis, low: float, high: float) -> None:
    """Plain numbers, and at least three of them."""
    decades = np.log10(high / low)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1, 3) if decades < 3.5 else (1,), numticks=9))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def subplots(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = canvas(height)
    return figure, figure.subplots(rows, columns, **options)


def add_key(figure: Figure, note: str, extra: Sequence[Artist] = ()) -> None:
    """Heads the figure with `note`, which gives its n and what its intervals are, and a legend that fits its width.

    The legend has each label of the figure's panels once, and then those of `extra`.
    """
    handles: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    handles |= {str(handle.get_label()): handle for handle in extra}
    note = fill(note, _letters_across(figure))
    columns = key_columns(figure, list(handles))
    figure.legend(handles.values(), handles, loc="outside upper left", ncols=columns, title=note, alignment="left")


def key_columns(figure: Figure, labels: Sequence[str]) -> int:
    """Gives the most columns in which a legend of `labels` fits the figure."""
    widths = [max(map(len, label.split("\n"))) + _HANDLE_LETTERS for label in labels]
    for columns in range(len(labels), 1, -1):
        if sum(max(column) for column in np.array_split(widths, columns)) <= _letters_across(figure):
            return columns
    return 1


def _letters_across(figure: Figure) -> int:
    return int(figure.get_figwidth() * _NOTE_LETTERS)


def sizes(ns: Iterable[int], noun: str) -> str:
    """Gives the n of a figure whose estimates may rest on different numbers of cases."""
    known = sorted(set(ns)) or [0]
    span = f"{known[0]:,}" if len(known) == 1 else f"{known[0]:,} to {known[-1]:,}"
    return f"n = {span} {noun}{'' if known == [1] else 's'}"


def row_inches(labels: Sequence[str], least: float = 0.3) -> float:
    """Gives the height of a row that holds the tallest of `labels`."""
    return max(least, 0.1 + 0.17 * max(label.count("\n") + 1 for label in labels))


def drawn_token(text: str, most: int = 16) -> str:
    """Gives a token's label, with an escape for each letter that the font would draw as an empty box."""
    font = get_font(findfont(FontProperties()))
    letters = (c if c.isspace() or font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in text)
    return token_label("".join(letters), most)


def encode(figure: Figure, kind: str) -> bytes:
    """As "png" or "pdf", with no date in it, so that equal figures are equal files."""
    file = io.BytesIO()
    with styled():
        figure.savefig(file, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()


def encoded(figure: Figure) -> dict[str, bytes]:
    """Gives each kind of file, and uses the figure up.

    It is laid out once, since a figure that keeps its layout engine is drawn twice for each file.
    """
    with styled():
        FigureCanvasAgg(figure)  # whose one renderer remembers the sizes of texts
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
    files = {}
    for kind in FILE_KINDS:
        with matplotlib.style.context("default"):  # each save brings the engine back
            figure.set_layout_engine(None)
        if kind == "pdf":
            with styled():
                use_small_fonts(figure)
        files[kind] = encode(figure, kind)
    return files


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0:g}%".replace("-", "−"))


def forest(
    axes: Axes, estimates: Sequence[_Bounded | None], offset: float = 0, percent: bool = True, **look: Any
) -> None:
    """One estimate a row, from the top, with its interval."""
    known = [(row + offset, e) for row, e in enumerate(estimates) if e]
    rows, values = [row for row, _ in known], [e.value if isinstance(e, Interval) else e.rate for _, e in known]
    axes.hlines(rows, [e.low for _, e in known], [e.high for _, e in known], color=look["color"], linewidth=1.2)
    # An empty line that is not clipped would stretch the layout to the figure's corner.
    axes.plot(values, rows, linestyle="", clip_on=not values, **{"marker": "o", **look})
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.grid(True, axis="x")
    if percent:
        as_percent(axes.xaxis)


def heat_map(axes: Axes, values: Any, labels: Sequence[Sequence[str]] = (), most: float | None = None) -> AxesImage:
    """Darker is more, from 0; NaN is blank."""
    most = most or float(np.nan_to_num(values).max(initial=0)) or 1
    image = axes.imshow(values, cmap="YlGnBu", vmin=0, vmax=most, aspect="auto")
    for row, line in enumerate(labels):
        for column, text in enumerate(line):
            ink = "w" if values[row, column] > 0.55 * most else INK
            axes.text(column, row, text, ha="center", va="center", fontsize="small", color=ink)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image


def short(label: str, most: int = 30) -> str:
    label = " ".join("".join(c if c.isprintable() else " " for c in label).split())
    return label if len(label) <= most else label[: most - 1] + "…"


def wrapped(label: str, width: int = 34) -> str:
    """The whole of any name that a person would give."""
    return fill(short(label, 400), width)
