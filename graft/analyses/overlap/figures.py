"""How the sets that the arms solve overlap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from graft.analyses.overlap.numbers import FixSets
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, PALE, arm_colour, heat_map

MOST_INTERSECTIONS = 20


def jaccard(sets: FixSets) -> Figure:
    names = [name.partition("@")[0] for name in sets.arms]
    figure, (left, right) = style.subplots(3.9, 1, 2, sharey=True)
    image = _triangle(left, sets.jaccard, names, "Observed")
    _triangle(right, sets.independent, names, "Independent sets of the same sizes")
    bar = figure.colorbar(image, ax=right, shrink=0.8, label="Jaccard index")
    if sets.resample is not None:
        bar.ax.axhline(sets.resample, color=GRAFT_COLOUR, linewidth=2.5)
        bar.set_label(f"Jaccard (line: two resample seeds, {sets.resample:.2f})", fontsize="small")
    return figure


def _triangle(axes: Axes, matrix: list[list[float | None]], names: list[str], title: str) -> AxesImage:
    values = np.array(matrix, float)[1:, :-1]
    lower = np.tri(len(values), dtype=bool)
    cells = [
        ["–" if np.isnan(v) else f"{v:.2f}".replace("0.", ".") for v in row[: i + 1]] for i, row in enumerate(values)
    ]
    image = heat_map(axes, np.where(lower, values, np.nan), cells, most=1)
    axes.set_aspect("equal")
    axes.set_xticks(range(len(values)), names[:-1], rotation=45, ha="right")
    axes.set_yticks(range(len(values)), names[1:])
    axes.set_title(title)
    return image


def upset(sets: FixSets) -> Figure:
    arms, shown = sets.arms, sets.intersections[:MOST_INTERSECTIONS]
    ratios: Any = {"width_ratios": [4, 1], "height_ratios": [1.7, 0.24 * len(arms)]}
    figure = style.canvas(2.2 + 0.24 * len(arms))
    (top, corner), (dots, side) = figure.subplots(2, 2, sharex="col", sharey="row", **ratios)
    corner.remove()
    top.bar_label(top.bar(range(len(shown)), [group.problems for group in shown], 0.6, color=GREY), fontsize="small")
    top.set_ylabel("Problems")
    top.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    top.tick_params(bottom=False)
    for column, group in enumerate(shown):
        rows = [arms.index(arm) for arm in group.arms]
        dots.plot([column] * len(rows), rows, color=GREY, linewidth=1.2, zorder=2)
        dots.scatter([column] * len(arms), range(len(arms)), 16, PALE)
        dots.scatter([column] * len(rows), rows, 48, [arm_colour(arm) for arm in group.arms], zorder=3)
    dots.set_yticks(range(len(arms)), arms)
    dots.set(xticks=[], xlim=(-0.6, max(len(shown), 6) - 0.4), ylim=(len(arms) - 0.5, -0.5))
    bars = side.barh(range(len(arms)), sets.sizes, 0.6, color=[arm_colour(arm) for arm in arms])
    side.bar_label(bars, fontsize="small", padding=2)
    side.set(xlabel="Solved in all", xticks=[])
    for axes in (dots, side):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure
