"""Several runs as tables."""

from collections.abc import Sequence

from graft.analyses.comparison.results import ComparedFragility, ComparedRun, RunComparison, RunPair
from graft.analyses.fragility import rewording
from graft.analyses.sampling.numbers import ListedTries, Tries
from graft.report import words
from graft.report.section import Rows

LEGEND = (
    "The stratum is the problems that all of a run's samples miss, and a graft is one edit of the model's hidden "
    "state. Brackets hold 95% intervals. Tests are exact McNemar, with Holm's correction across a table's rows."
)


def tables(comparison: RunComparison) -> dict[str, Rows]:
    """Gives each table that has something in it, by its title."""
    runs = comparison.runs
    counted = [
        [run.name, str(run.recovery.chains), ", ".join(run.recovery.arms)] for run in runs if run.recovery.grafts
    ]
    tries = [(run.name, run.first_success) for run in runs if run.first_success]
    found = {
        "Who solves what": _pairs_table(comparison.pairs),
        "Stratum / recovered by grafts": _grid(runs),
        "Each run's stratum, and what retries recover of it": _runs_table(runs),
        "The arms that count as grafts' tries": [["Run", "Tries of each kind", "Arms"], *counted],
        "Tries to the first success (>N: none in N)": _tries_table(tries),
        **_twin_tables([(run.name, run.fragility) for run in runs if run.fragility]),
    }
    return {title: rows for title, rows in found.items() if len(rows) > 1}


def _pairs_table(pairs: Sequence[RunPair]) -> Rows:
    rows = [["First and second", "Problems", "Both", "Only the first", "Only the second", "Gap in points", "Test"]]
    for pair in pairs:
        counts = (pair.n, pair.first_solves - pair.only_second, pair.only_second, pair.only_first)
        gap = f"{100 * pair.gap.value:+.1f} ({100 * pair.gap.low:+.1f} to {100 * pair.gap.high:+.1f})"
        rows.append([f"{pair.first} and {pair.second}", *map(words.number, counts), gap, words.p_value(pair.p_holm)])
    return rows


def _grid(runs: Sequence[ComparedRun]) -> Rows:
    """Sets model against benchmark. With one benchmark, that would only repeat the table of runs."""
    benchmarks = list(dict.fromkeys(run.benchmark for run in runs))
    if len(benchmarks) == 1:
        return []
    cells = {
        (run.label, run.benchmark): f"{words.bare(run.stratum_share)} / {words.bare(run.recovery.grafts)}"
        for run in runs
    }
    labels = dict.fromkeys(run.label for run in runs)
    rows = [[label, *(cells.get((label, name), "not run") for name in benchmarks)] for label in labels]
    return [["Model", *benchmarks], *rows]


def _runs_table(runs: Sequence[ComparedRun]) -> Rows:
    """A kind of retry that no run tried has no column."""
    kinds = dict.fromkeys(
        kind for run in runs for kind, found in run.recovery.by_kind.items() if found or kind in run.unavailable
    )
    columns = {
        "Run": [run.name for run in runs],
        "Problems": [f"{run.problems:,}" for run in runs],
        "Stratum": [words.cell(run.stratum_share) for run in runs],
    }
    for kind in kinds:
        columns[words.kind_name(kind)] = [
            "unavailable" if kind in run.unavailable else words.cell(run.recovery.by_kind.get(kind)) for run in runs
        ]
    if any(run.p_holm is not None for run in runs):
        columns["Grafts against samples"] = [words.p_value(run.p_holm) for run in runs]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _tries_table(runs: list[tuple[str, Tries]]) -> Rows:
    listed = [found.problems if isinstance(found, ListedTries) else [] for _, found in runs]
    names = list(dict.fromkeys(p.id for problems in listed for p in problems))[:12]
    rows = [["Run", "Median", "Never solved", *names, "Wrong chains stated as final"]]
    for (run, found), problems in zip(runs, listed, strict=True):
        own = {p.id: ">" * p.censored + str(p.tries) for p in problems}
        median = str(found.median or f">{len(found.solved_by_try)}")
        cells = [median, f"{found.censored:,} of {found.n:,}", *(own.get(name, "–") for name in names)]
        rows.append([run, *cells, words.cell(found.wrong_stated_as_final)])
    return rows


def _twin_tables(runs: list[tuple[str, ComparedFragility]]) -> dict[str, Rows]:
    rates = [["Run", "Solvable", "Beyond a re-roll (points)", "CCD", "Fragile"]]
    changes = [["Run", "Rewrite", *rewording.ENDPOINTS.values()]]
    for name, found in runs:
        rates.append(
            [
                name,
                f"{found.solvable:,}",
                rewording.gap(found.beyond_reroll),
                words.cell(found.ccd),
                words.cell(found.fragile),
            ]
        )
        if found.withheld:  # a warning says why, and each cell would be M
            continue
        cells = {(row.rewrite, row.endpoint): rewording.change(row) for row in found.invariance}
        for rewrite in dict.fromkeys(rewrite for rewrite, _ in cells):
            changes.append([name, rewrite, *(cells[rewrite, endpoint] for endpoint in rewording.ENDPOINTS)])
    return {"Fragility": rates, "Metric invariance, in points or tokens (M: unavailable; NM: not measurable)": changes}
