"""How many problems are solved, by what, and at what cost."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.report.figures import style
from graft.report.figures.style import GREY, INK, KIND_COLOURS, MARKERS, PALE, as_percent, forest, wrapped
from graft.report.words import KINDS, count
from graft.stats.headline import Breakdown, by_kind
from graft.stats.recovery import Point
from graft.stats.sampling import GreedyGap, PassAtK
from graft.stats.summary import Summary

_RECOVERED_BY = {
    "greedy": "Greedy",
    "grafts": "Grafts only",
    "resample": "More samples only",
    "branch": "Branching only",
    "fork": "Forking only",
    "hot": "Hotter samples only",
    "several": "Several kinds",
}


def overview(summary: Summary) -> Figure:
    verdicts, stratum = summary.verdicts, summary.stratum
    figure = style.canvas(2.9 if stratum else 1.4)
    bars = figure.subplots(2 if stratum else 1, squeeze=False)[:, 0]
    unsolved = ("Unsolved", verdicts["unsolved"], GREY)
    everything = [("Solved", verdicts["solved"], PALE), ("Recovered", verdicts["recovered"], "#E69F00"), unsolved]
    _stack(
        bars[0],
        f"The run's {count(summary.problems, 'problem')}",
        [*everything, ("Incomplete", verdicts["incomplete"], "w")],
    )
    if stratum:
        parts = [
            (label, summary.recovered_by.get(kind, 0), KIND_COLOURS[kind]) for kind, label in _RECOVERED_BY.items()
        ]
        pending = ("Incomplete", stratum - verdicts["recovered"] - verdicts["unsolved"], "w")
        title = f"The {stratum:,} that every sample missed, by kind of retry"
        _stack(bars[1], title, [*parts, unsolved, pending])
    return figure


def _stack(axes: Axes, title: str, parts: Sequence[tuple[str, int, str]]) -> None:
    total, left = sum(size for _, size, _ in parts), 0
    for label, size, colour in parts:
        if size:
            blank = colour == "w"
            look: Any = {"color": colour, "edgecolor": GREY if blank else "w", "hatch": "////" if blank else None}
            axes.barh(0, size, left=left, label=f"{label}: {size:,}", **look)
            if size / total > 0.06 and not blank:
                ink = INK if colour in (PALE, "#E69F00") else "w"
                axes.text(left + size / 2, 0, f"{size / total:.0%}", ha="center", va="center", color=ink, weight="bold")
            left += size
    axes.set_title(title, weight="bold")
    axes.set_xlim(0, total)
    axes.set_axis_off()
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=4, borderaxespad=0, borderpad=0.1, handlelength=1)


def recovery(curves: Mapping[str, list[Point]]) -> Figure:
    with_tokens = any(points[0].tokens is not None for points in curves.values())
    figure, (panels,) = style.subplots(3.6, 1, 1 + with_tokens, sharey=True, squeeze=False)
    for axes, cost in zip(panels, ("chains", "tokens"), strict=False):
        for kind, points in curves.items():
            known = points if cost == "chains" else [p for p in points if p.tokens is not None]
            x, colour = [p.chains if cost == "chains" else p.tokens for p in known], KIND_COLOURS[kind]
            axes.plot(x, [p.rate for p in known], marker=MARKERS[kind], color=colour, label=KINDS[kind], clip_on=False)
            axes.fill_between(x, [p.low for p in known], [p.high for p in known], color=colour, alpha=0.09, linewidth=0)
            axes.plot(x, [p.chance for p in known], color=colour, linestyle=":", linewidth=1.2)
        axes.set_xlabel("Chains per problem" if cost == "chains" else "Generated tokens per problem")
        axes.xaxis.set_major_locator(MaxNLocator(8 if cost == "chains" else 5, integer=True))
        axes.grid(axis="y")
    panels[0].plot([], [], color=GREY, linestyle=":", label="Chance")
    panels[0].set(ylabel="Stratum recovered", ylim=(0, None))
    as_percent(panels[0].yaxis)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def pass_at_k(found: PassAtK, gap: GreedyGap | None) -> Figure:
    measured, beyond = found.measured, found.extrapolated
    figure, axes = style.subplots(3)
    ks, colour = [p.k for p in measured], KIND_COLOURS["resample"]
    axes.plot(ks, [p.value for p in measured], marker="s", color=colour, label="Measured", clip_on=False)
    axes.fill_between(ks, [p.low for p in measured], [p.high for p in measured], color=colour, alpha=0.12, linewidth=0)
    if beyond:
        line, label = [measured[-1], *beyond], "Extrapolated (beta-binomial)"
        axes.plot([p.k for p in line], [p.value for p in line], "--", color=colour, label=label)
    if gap:
        axes.plot(1, gap.greedy, "D", color=INK, label="Greedy", clip_on=False)
    axes.set_xscale("log", base=2)
    ticks = sorted({k for k in ks if k <= 4 or not k & (k - 1)} | {ks[-1], *(p.k for p in beyond)})
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set(xlabel="Samples (k)", ylabel="pass@k", ylim=(0, 1))
    axes.minorticks_off()
    axes.grid(axis="y")
    as_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def by_group(rows: Sequence[Breakdown]) -> Figure:
    """The stratum's share and its recovery, for subjects, levels or runs."""
    labels = [wrapped(row.group) for row in rows]
    lines = max(label.count("\n") for label in labels) + 1
    figure, (left, right) = style.subplots(1.2 + max(0.38, 0.19 * lines) * len(rows), 1, 2, sharey=True)
    forest(left, [row.stratum_share for row in rows], color=INK)
    for offset, kind in zip((-0.22, 0, 0.22), KINDS, strict=True):
        if any(estimates := [by_kind(row)[kind] for row in rows]):
            forest(right, estimates, offset, color=KIND_COLOURS[kind], marker=MARKERS[kind], label=KINDS[kind])
    left.set_yticks(range(len(rows)), labels)
    left.set(xlabel="Problems in the stratum", xlim=(0, 1))
    right.set(xlabel="Stratum recovered", xlim=(0, None))
    if right.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper right", ncols=3)
    else:
        right.remove()
    return figure
