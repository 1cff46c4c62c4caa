"""How many recoveries the deep samples never reach."""

from matplotlib.figure import Figure

from graft.analyses.rarity.numbers import Rarity
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import forest
from graft.report.words import kind_name


def rarity(found: Rarity) -> Figure:
    figure, axes = style.subplots(1 + 0.32 * len(found.rare))
    for kind in found.rare:
        shares = [share if name == kind else None for name, share in found.rare.items()]
        forest(axes, shares, color=kind_of(kind).look.colour, marker=kind_of(kind).look.marker)
    axes.set_yticks(range(len(found.rare)), map(kind_name, found.rare))
    axes.set(xlabel=f"Share of its recoveries that {found.depth:,} fresh samples never reach", xlim=(0, 1))
    return figure
