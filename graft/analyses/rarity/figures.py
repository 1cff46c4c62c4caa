"""How many recoveries the deep samples never reach."""

from matplotlib.figure import Figure

from graft.analyses.rarity.numbers import Rarity
from graft.arms.design import RESAMPLE
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import forest
from graft.report.words import kind_name


def rarity(found: Rarity) -> Figure:
    figure, axes = style.subplots(1.5 + 0.42 * len(found.rare))
    for kind in found.rare:
        shares = [share if name == kind else None for name, share in found.rare.items()]
        forest(axes, shares, color=kind_of(kind).look.colour, marker=kind_of(kind).look.marker)
    if control := found.rare.get(RESAMPLE):
        colour = kind_of(RESAMPLE).look.colour
        axes.axvline(control.rate, color=colour, linestyle="--", linewidth=1, label="What lucky samples give")
    labels = [f"{kind_name(kind)}\nn = {share.n if share else 0:,}" for kind, share in found.rare.items()]
    axes.set_yticks(range(len(found.rare)), labels)
    axes.set(xlabel=f"Never reached by {found.depth:,} fresh samples", xlim=(0, 1))
    style.add_key(figure, "Shares of the n problems that each kind of retry gets right. Lines are 95% intervals.")
    return figure
