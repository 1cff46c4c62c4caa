"""How the arms differ from one another."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from graft.arms.registry import parse_arm
from graft.report.figures import style
from graft.report.figures.style import GREY, INK, KIND_COLOURS, PALE, arm_colour, as_percent, forest, heat_map
from graft.stats.fixsets import FixSets
from graft.stats.health import Health
from graft.stats.ranking import Budget
from graft.stats.substitution import Substitution

MOST_INTERSECTIONS = 20
_MOST_BARS = 50  # beyond that, a graft's places share one
_FAULTS: dict[str, Callable[[Health], int | None]] = {
    "Empty": lambda row: row.empty,
    "Cut off": lambda row: row.cut_off,
    "In a loop": lambda row: row.loop,
    "No answer": lambda row: row.no_answer,
    "Same as greedy": lambda row: row.same_as_greedy,
}


def jaccard(sets: FixSets) -> Figure:
    names = [name.partition("@")[0] for name in sets.arms]
    figure, (left, right) = style.subplots(3.9, 1, 2, sharey=True)
    image = _triangle(left, sets.jaccard, names, "Observed")
    _triangle(right, sets.independent, names, "Independent sets of the same sizes")
    bar = figure.colorbar(image, ax=right, shrink=0.8, label="Jaccard index")
    if sets.resample is not None:
        bar.ax.axhline(sets.resample, color=KIND_COLOURS["grafts"], linewidth=2.5)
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


def substitution(rows: list[Substitution]) -> Figure:
    figure, axes = style.subplots(1 + 0.3 * len(rows))
    for row in rows:
        forest(axes, [other.difference if other is row else None for other in rows], color=arm_colour(row.arm))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set_yticks(range(len(rows)), [row.arm for row in rows])
    axes.set_xlabel("Change in problems solved when the graft replaces one sample")
    return figure


def lift(budgets: list[Budget]) -> Figure:
    figure, axes = style.subplots(3)
    shares = [budget.percent / 100 for budget in budgets]
    for lifts, label, colour, line in (
        ([budget.lift for budget in budgets], "In the stratum and recovered", KIND_COLOURS["grafts"], "o-"),
        ([budget.stratum_lift for budget in budgets], "In the stratum", INK, "D-"),
    ):
        if lifts[0] is not None:
            axes.plot(shares, np.array(lifts), line, color=colour, label=label, clip_on=False)
    axes.axhline(1, color=GREY, linestyle=":", label="Random order")
    axes.set(
        xlabel="Top share of problems, by disagreement among three chains", ylabel="Lift", xlim=(0, 1), ylim=(0, None)
    )
    axes.grid(axis="y")
    as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def health(arms: list[Health]) -> Figure:
    # Samples are alike, and so are branches: each kind shares a bar.
    groups: dict[str, list[Health]] = {}
    for row in arms:
        arm = parse_arm(row.arm)
        label = arm.look.plural
        if arm.edit:
            label = row.arm if len(arms) <= _MOST_BARS else arm.edit.graft
        groups.setdefault(label, []).append(row)
    # An empty panel would read as none, where a log gave no stop reasons or a run did not look for loops.
    known = {"Cut off": any(row.cut_off is not None for row in arms), "In a loop": any(row.loop for row in arms)}
    faults = {title: fault for title, fault in _FAULTS.items() if known.get(title, True)}
    figure, panels = style.subplots(0.9 + 0.24 * len(groups), 1, len(faults), sharey=True)
    colours = [arm_colour(rows[0].arm) for rows in groups.values()]
    for axes, (title, fault) in zip(panels, faults.items(), strict=True):
        shares = [sum(fault(r) or 0 for r in rows) / sum(r.chains for r in rows) for rows in groups.values()]
        axes.barh(list(groups), shares, 0.65, color=colours)
        axes.set(title=title, xlim=(0, 1), xticks=[0, 0.5, 1], ylim=(len(groups) - 0.5, -0.5))
        axes.tick_params(left=False, labelsize="small")
        axes.grid(axis="x")
        as_percent(axes.xaxis)
    return figure
