"""The figures of the page that compares runs."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from graft.analyses.breakdowns.figures import by_group
from graft.analyses.breakdowns.numbers import Breakdown
from graft.analyses.comparison.results import RunComparison, RunPair
from graft.analyses.fragility.figures import invariance, radar
from graft.analyses.fragility.rewording import MARKS
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, encoded, styled

_MOST_PAIRS = 30


def figures(comparison: RunComparison) -> dict[str, dict[str, bytes]]:
    """Files by caption and kind."""
    runs = {run.name: run for run in comparison.runs}
    twinned = {label: run.fragility for label, run in runs.items() if run.fragility}
    groups = [Breakdown(name, run.problems, run.stratum_share, run.recovery.by_kind) for name, run in runs.items()]
    with styled():
        drawn = {}
        if comparison.pairs:
            drawn["How many more of their shared problems one run solves than the other."] = gaps(comparison.pairs)
        drawn["Each run's stratum, and what each kind of retry gets right of it."] = by_group(groups)
        if twinned:
            if changes := {label: found.invariance for label, found in twinned.items() if not found.withheld}:
                drawn[f"What each rewrite does to each metric. {MARKS}"] = invariance(changes)
            pairs = {
                label: {row.category: sum(row.pairs.values()) for row in found.sources}
                for label, found in twinned.items()
            }
            if len(spokes := sorted(set().union(*pairs.values()))) >= 3:
                lines = {label: [counts.get(name, 0) for name in spokes] for label, counts in pairs.items()}
                drawn["Where the pairs come from."] = radar(spokes, lines, by_rewrite=False)
    return {caption: encoded(figure) for caption, figure in drawn.items()}


def gaps(pairs: Sequence[RunPair]) -> Figure:
    shown = sorted(pairs, key=lambda pair: pair.p)[:_MOST_PAIRS]
    labels = [f"{style.wrapped(f'{pair.first} minus {pair.second}', 30)}\nn = {pair.n:,}" for pair in shown]
    figure, axes = style.subplots(1.3 + style.row_inches(labels) * len(shown))
    for beyond, colour, marker, label in (
        (True, GRAFT_COLOUR, "D", "Beyond chance"),
        (False, INK, "o", "Could be chance"),
    ):
        if any(found := [pair.gap if pair.beyond_chance == beyond else None for pair in shown]):
            style.forest(axes, found, color=colour, marker=marker, label=label)
    axes.axvline(0, color=GREY, linestyle="--", linewidth=1, label="No gap")
    reach = 1.08 * max(max(-pair.gap.low, pair.gap.high) for pair in shown)
    axes.set_yticks(range(len(shown)), labels)
    axes.set(xlabel="Gap in the share of problems solved", xlim=(-reach, reach))
    note = "Lines are 95% intervals, each for its pair alone."
    if len(shown) < len(pairs):
        note += f" These are the {len(shown)} clearest of {len(pairs):,} pairs."
    style.add_key(figure, note)
    return figure
