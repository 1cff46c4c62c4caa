"""The figures of the page that compares runs."""

from graft.analyses.breakdowns.figures import by_group
from graft.analyses.breakdowns.numbers import Breakdown
from graft.analyses.comparison.results import RunComparison
from graft.analyses.fragility.figures import invariance, radar
from graft.analyses.fragility.rewording import MARKS
from graft.report.style import encoded, styled


def figures(comparison: RunComparison) -> dict[str, dict[str, bytes]]:
    """Files by caption and kind."""
    runs = {f"{run.label} · {run.benchmark}": run for run in comparison.runs}
    twinned = {label: run.fragility for label, run in runs.items() if run.fragility}
    groups = [Breakdown(name, run.problems, run.stratum_share, run.recovery.by_kind) for name, run in runs.items()]
    with styled():
        caption = "Each run's stratum, and what each kind of retry recovers of it. Lines are 95% intervals."
        drawn = {caption: by_group(groups)}
        if twinned:
            changes = {label: found.invariance for label, found in twinned.items()}
            drawn[f"What each rewrite does to each metric. {MARKS}"] = invariance(changes)
            pairs = {
                label: {row.category: sum(row.pairs.values()) for row in found.sources}
                for label, found in twinned.items()
            }
            if len(spokes := sorted(set().union(*pairs.values()))) >= 3:
                lines = {label: [counts.get(name, 0) for name in spokes] for label, counts in pairs.items()}
                drawn["Where the pairs come from."] = radar(spokes, lines, by_rewrite=False)
    return {caption: encoded(figure) for caption, figure in drawn.items()}
