"""Several runs side by side, paired on the problems that they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graft.analyses.comparison.differences import setting_warnings
from graft.analyses.comparison.naming import benchmarks, run_names
from graft.analyses.comparison.pairs import corrected, pair_of
from graft.analyses.comparison.results import ComparedFragility, ComparedRun, RunComparison, RunPair
from graft.analyses.comparison.words import conclusion
from graft.analyses.contents import Contents
from graft.analyses.fragility import ccd, invariance
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.fragility.rewording import WITHHELD
from graft.analyses.recovery.headline import headline
from graft.analyses.sampling.numbers import ListedTries, ProblemTries, Tries, first_success, tries
from graft.analyses.source.numbers import disputed, source_grades_of
from graft.errors import GraftError
from graft.report.words import count, listed, verb
from graft.stats.proportions import holm

_LISTED = 12  # problems, up to which each one's tries are given
_MOST_NAMED = 3  # pairs, in a warning


def open_runs(paths: Sequence[Path]) -> dict[str, Contents]:
    """Gives each run once, by the name that the comparison calls it."""
    if not paths:
        raise GraftError("There is nothing to compare. Give at least one run.")
    runs = [Contents(path) for path in {path.resolve(): path for path in paths}.values()]
    return {name: run for run, name in run_names(runs).items()}


def compare(runs: Mapping[str, Contents]) -> RunComparison:
    names = {run: name for name, run in runs.items()}
    warnings = list(setting_warnings(names))
    rows = {}
    for benchmark in benchmarks(list(names)):
        for run, label in benchmark.labels.items():
            rows[run] = _row(run, names[run], label, benchmark.name, _at(run, benchmark.shared))
            warnings += (f"{names[run]}: {warning}" for warning in _run_warnings(run, rows[run]))
    pairs, apart = [], []
    for first, second in combinations(names, 2):
        benchmark_name = " + ".join(dict.fromkeys([rows[first].benchmark, rows[second].benchmark]))
        if first.rows.keys().isdisjoint(second.rows):
            apart.append((names[first], names[second]))
        elif pair := pair_of(first, second, names, benchmark_name):
            pairs.append(pair)
            warnings += _pair_warnings(pair)
        else:
            warnings.append(
                f"{names[first]} and {names[second]} have finished none of their shared problems with the same kind "
                "of chain, so they are not paired."
            )
    warnings += _apart_warnings(apart)
    pairs = corrected(pairs)
    ps = holm([row.grafts_vs_resample.p if row.grafts_vs_resample else None for row in rows.values()])
    compared = [replace(row, p_holm=p) for row, p in zip(rows.values(), ps, strict=True)]
    any_shared = len(apart) < comb(len(runs), 2)
    return RunComparison(conclusion(len(runs), pairs, any_shared), compared, pairs, warnings)


def _run_warnings(run: Contents, row: ComparedRun) -> Iterator[str]:
    if dropped := len(run.problems) - row.problems:
        lacked = f"{count(dropped, 'problem')} that another run lacks {verb(dropped, 'is', 'are')}"
        yield f"{lacked} left out of its own rates. Each pair uses all that its two runs share."
    if row.fragility and row.fragility.withheld:
        yield WITHHELD[row.fragility.withheld]
    if (grades := disputed(run.ledger, source_grades_of(run))) and grades.most:
        yield "graft and the source disagree on most grades. See its report."
    if run.unmatched and row.recovery.resample:
        yield "the imported samples' settings are unknown, so resampling is unmatched."


def _pair_warnings(pair: RunPair) -> Iterator[str]:
    both = f"{pair.first} and {pair.second}"
    if "golds" in pair.differences:
        yield f"{both} give different golds for some shared problems."
    if pair.unfinished:
        left = f"{count(pair.unfinished, 'shared problem')} {verb(pair.unfinished, 'is', 'are')}"
        yield f"{both}: {left} left out, for lack of a chain or a grade."


def _apart_warnings(apart: Sequence[tuple[str, str]]) -> Iterator[str]:
    if len(apart) > _MOST_NAMED:
        yield f"{len(apart):,} pairs of runs share no problem, so they are not tested against each other."
    elif apart:
        named = listed([f"{first} with {second}" for first, second in apart])
        yield f"These share no problem, so they are not tested against each other: {named}."


def _at(run: Contents, shared: Sequence[str]) -> NDArray[np.int_]:
    return np.array([run.rows[key] for key in shared], int)


def _row(run: Contents, name: str, label: str, benchmark: str, at: NDArray[np.int_]) -> ComparedRun:
    return ComparedRun(
        **vars(headline(run.table.rows(at), run.counted, run.rated[at])),
        name=name,
        path=str(run.path),
        model=run.header.model_name,
        label=label,
        benchmark=benchmark,
        unavailable=run.unavailable,
        fragility=_fragility(run, at),
        first_success=_first_success(run, at),
    )


def _first_success(run: Contents, at: NDArray[np.int_]) -> Tries | None:
    if not (found := tries(run.table.rows(at))) or len(at) > _LISTED:
        return found
    taken, solved = first_success(run.table)
    listed = [ProblemTries(run.problems[i].id, int(taken[i]), censored=not solved[i]) for i in sorted(at)]
    return ListedTries(**vars(found), problems=listed)


def _fragility(run: Contents, at: NDArray[np.int_]) -> ComparedFragility | None:
    own = fragility_of(run)
    if not own or not len((twins := own.twins.of(at)).table):
        return None
    found = ccd.headline(twins, run.design, own.threshold, run.seed)
    sources = invariance.sources(twins, np.array(run.categories)[at].tolist())
    changes = invariance.invariance(twins, run.counted, run.seed)
    return ComparedFragility(**vars(found), invariance=changes, sources=sources)
