"""Each arm's faults."""

from collections.abc import Callable

from matplotlib.figure import Figure

from graft.analyses.health.numbers import Health
from graft.arms.registry import parse_arm
from graft.report import style
from graft.report.style import arm_colour, as_percent

_MOST_BARS = 50  # beyond that, a graft's places share one
_FAULTS: dict[str, Callable[[Health], int | None]] = {
    "Empty": lambda row: row.empty,
    "Cut off": lambda row: row.cut_off,
    "In a loop": lambda row: row.loop,
    "No answer": lambda row: row.no_answer,
    "Same as greedy": lambda row: row.same_as_greedy,
}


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
