"""How the sets that the arms solve overlap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.overlap.numbers import FixSets
from graft.report import style
from graft.report.style import GREY, PALE, arm_colour, heat_map

MOST_INTERSECTIONS = 20


def jaccard(sets: FixSets) -> Figure:
    names = [style.short(name.partition("@")[0], 16) for name in sets.arms]
    figure, (left, right) = style.subplots(3.7, 1, 2, sharey=True)
    _triangle(left, sets.jaccard, names, "Observed")
    _triangle(right, sets.independent, names, "If they were independent")
    note = f"The Jaccard index of the sets that two arms solve, among {style.sizes([sets.n], 'problem')}."
    note += f" The sets hold {min(sets.sizes):,} to {max(sets.sizes):,}, and small ones overlap much by luck."
    if sets.resample is not None:
        note += f" Two plain samples have {sets.resample:.2f}."
    style.add_key(figure, note)
    return figure


def _triangle(axes: Axes, matrix: list[list[float | None]], names: list[str], title: str) -> None:
    values = np.array(matrix, float)[1:, :-1]
    lower = np.tri(len(values), dtype=bool)
    cells = [
        ["–" if np.isnan(v) else f"{v:.2f}".replace("0.", ".") for v in row[: i + 1]] for i, row in enumerate(values)
    ]
    heat_map(axes, np.where(lower, values, np.nan), cells, most=1)
    axes.set_xticks(range(len(values)), names[:-1], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(values)), names[1:])
    axes.set_title(title)


def upset(sets: FixSets) -> Figure:
    arms, shown = sets.arms, sets.intersections[:MOST_INTERSECTIONS]
    ratios: Any = {"width_ratios": [4, 1], "height_ratios": [1.7, 0.24 * len(arms)]}
    figure = style.canvas(2.5 + 0.24 * len(arms))
    (top, corner), (dots, side) = figure.subplots(2, 2, sharex="col", sharey="row", **ratios)
    corner.remove()
    top.bar_label(top.bar(range(len(shown)), [group.problems for group in shown], 0.6, color=GREY), fontsize="small")
    top.set_ylabel("Problems")
    top.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    top.tick_params(bottom=False)
    members = [(column, arms.index(arm)) for column, group in enumerate(shown) for arm in group.arms]
    spans = [[arms.index(arm) for arm in group.arms] for group in shown]
    dots.scatter(*np.indices((len(shown), len(arms))).reshape(2, -1), 16, PALE)
    dots.vlines(range(len(shown)), list(map(min, spans)), list(map(max, spans)), color=GREY, linewidth=1.2)
    dots.scatter(*np.reshape(members, (-1, 2)).T, 44, [arm_colour(arms[row]) for _, row in members], zorder=3)
    dots.set_yticks(range(len(arms)), [style.short(arm, 24) for arm in arms])
    dots.set(xticks=[], xlim=(-0.6, max(len(shown), 6) - 0.4), ylim=(len(arms) - 0.5, -0.5))
    bars = side.barh(range(len(arms)), sets.sizes, 0.6, color=[arm_colour(arm) for arm in arms])
    side.bar_label(bars, fontsize="small", padding=2)
    side.set(xlabel="In all", xticks=[], xlim=(0, 1.3 * max(*sets.sizes, 1)))
    for axes in (dots, side):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    style.add_key(figure, f"Counts among {style.sizes([sets.n], 'problem')}, by exactly which arms solve each.")
    return figure
