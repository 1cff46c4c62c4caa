"""Several runs as tables."""

from graft.analyses.comparison.results import ComparedFragility, RunComparison
from graft.analyses.fragility import rewording
from graft.analyses.sampling.numbers import ListedTries, Tries
from graft.report import words
from graft.report.section import Rows

LEGEND = (
    "Runs of one benchmark are compared on the problems that they share. Brackets hold 95% intervals. "
    "Tests are exact McNemar, with Holm's correction across the rows of a table."
)


def tables(comparison: RunComparison) -> dict[str, Rows]:
    runs = [(f"{run.label} on {run.benchmark}", run) for run in comparison.runs]
    benchmarks, cells, detail = list(dict.fromkeys(run.benchmark for _, run in runs)), {}, []
    for name, run in runs:
        cells[run.label, run.benchmark] = " / ".join(map(words.bare, (run.stratum_share, run.recovery.grafts)))
        kinds = ["unavailable" if k in run.unavailable else words.cell(e) for k, e in run.recovery.by_kind.items()]
        detail.append([name, f"{run.problems:,}", words.cell(run.stratum_share), *kinds, words.p_value(run.p_holm)])
    labels = dict.fromkeys(run.label for _, run in runs)
    grid = [[label, *(cells.get((label, b), "not run") for b in benchmarks)] for label in labels]
    pairs = [
        [
            f"{p.first} and {p.second} on {p.benchmark}",
            *map(words.number, (p.n, p.both, p.only_first, p.only_second)),
            words.p_value(p.p_holm),
        ]
        for p in comparison.pairs
    ]
    tries = [(name, run.first_success) for name, run in runs if run.first_success]
    counted = [
        [name, str(run.recovery.chains), ", ".join(run.recovery.arms)] for name, run in runs if run.recovery.grafts
    ]
    found = {
        "Stratum / recovered by grafts": [["Model", *benchmarks], *grid],
        "Each run": [
            [
                "Run",
                "Problems",
                "Stratum",
                *map(words.kind_name, comparison.runs[0].recovery.by_kind),
                "Grafts against samples",
            ],
            *detail,
        ],
        "The arms that count as grafts' tries": [["Run", "Tries of each kind", "Arms"], *counted],
        "Who misses what": [
            ["Pair", "Problems", "Both miss", "The first, not the second", "The second, not the first", "Test"],
            *pairs,
        ],
        "Tries to the first success (>N: none in N)": _tries_table(tries),
        **_twin_tables([(name, run.fragility) for name, run in runs if run.fragility]),
    }
    return {title: rows for title, rows in found.items() if len(rows) > 1}


def _tries_table(runs: list[tuple[str, Tries]]) -> Rows:
    listed = [found.problems if isinstance(found, ListedTries) else [] for _, found in runs]
    names = list(dict.fromkeys(p.id for problems in listed for p in problems))[:12]
    rows = [["Run", "Median", "Censored", *names, "Wrong chains stated as final"]]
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
        cells = {(row.rewrite, row.endpoint): rewording.change(row) for row in found.invariance}
        for rewrite in dict.fromkeys(rewrite for rewrite, _ in cells):
            changes.append([name, rewrite, *(cells[rewrite, endpoint] for endpoint in rewording.ENDPOINTS)])
    return {"Fragility": rates, "Metric invariance, in points or tokens (M: unavailable; NM: not measurable)": changes}
