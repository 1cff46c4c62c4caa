"""Each arm's faults."""

from collections.abc import Callable

from matplotlib.figure import Figure

from graft.analyses.health.numbers import Health
from graft.arms.registry import parse_arm
from graft.report import style
from graft.report.style import INK, arm_colour, as_percent
from graft.stats.proportions import wilson

_MOST_BARS = 50  # beyond that, a graft's places share one
_FAULTS: dict[str, Callable[[Health], int | None]] = {
    "Empty": lambda row: row.empty,
    "Cut off": lambda row: row.cut_off,
    "In a loop": lambda row: row.loop,
    "No\nanswer": lambda row: row.no_answer,
    "Same as\ngreedy": lambda row: row.same_as_greedy,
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
    figure, panels = style.subplots(1.4 + 0.22 * len(groups), 1, len(faults), sharey=True)
    colours = [arm_colour(rows[0].arm) for rows in groups.values()]
    # One problem's samples are alike, so an interval counts problems and not chains.
    problems = [max(row.chains for row in rows) for rows in groups.values()]
    for axes, (title, fault) in zip(panels, faults.items(), strict=True):
        shares = [sum(fault(r) or 0 for r in rows) / sum(r.chains for r in rows) for rows in groups.values()]
        axes.barh(range(len(groups)), shares, 0.65, color=colours)
        bounds = [found for share, n in zip(shares, problems, strict=True) if (found := wilson(round(share * n), n))]
        axes.hlines(range(len(groups)), [b.low for b in bounds], [b.high for b in bounds], color=INK, linewidth=0.7)
        axes.set(title=title, xlim=(0, 1), xticks=[0, 0.5], ylim=(len(groups) - 0.5, -0.5))
        axes.tick_params(left=False, labelsize="small")
        axes.grid(axis="x")
        as_percent(axes.xaxis)
    panels[0].set_yticks(range(len(groups)), [style.short(label, 26) for label in groups])
    note = f"Shares of chains, with 95% intervals. {style.sizes(problems, 'problem')}."
    style.add_key(figure, note)
    return figure
