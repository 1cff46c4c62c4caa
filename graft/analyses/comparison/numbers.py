"""Several runs side by side, paired on the problems that they share."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graft.analyses.comparison.results import ComparedFragility, ComparedRun, RunComparison, RunPair
from graft.analyses.contents import Contents
from graft.analyses.fragility import ccd, invariance
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.fragility.rewording import WITHHELD
from graft.analyses.recovery.headline import headline
from graft.analyses.repeating import shown_settings
from graft.analyses.sampling.numbers import ListedTries, ProblemTries, Tries, first_success, tries
from graft.analyses.source.numbers import disputed, source_grades_of
from graft.errors import GraftError
from graft.report.words import count, listed, verb
from graft.stats.proportions import holm, mcnemar
from graft.study import Role, Study

_LISTED = 12  # problems, up to which each one's tries are given


def compare(paths: Sequence[Path]) -> RunComparison:
    if not paths:
        raise GraftError("There is nothing to compare. Give at least one run.")
    runs = [Contents(path) for path in {path.resolve(): path for path in paths}.values()]
    names = _folder_names(runs)
    rows, pairs, warnings = [], [], list(_unlike(names))
    for benchmark, group, shared in _benchmarks(names):
        for run, label in group.items():
            rows.append(_row(run, label, benchmark, _at(run, shared)))
            if dropped := len(run.problems) - len(shared):
                lacked = f"{count(dropped, 'problem')} that other runs of {benchmark} lack"
                warnings.append(f"{names[run]}: {lacked} {verb(dropped, 'is', 'are')} left out.")
            if (found := rows[-1].fragility) and found.withheld:
                warnings.append(f"{names[run]}: {WITHHELD[found.withheld]}")
            if (found_grades := disputed(run.ledger, source_grades_of(run))) and found_grades.most:
                warnings.append(f"{names[run]}: graft and the source disagree on most grades. See its report.")
            if run.unmatched:
                warnings.append(
                    f"{names[run]}: the imported samples' settings are unknown, so resampling is unmatched."
                )
        if any(len({run.problems[run.rows[key]].gold for run in group}) > 1 for key in shared):
            warnings.append(f"The runs of {benchmark} give different golds for some shared problems.")
        pairs += [pair for a, b in combinations(group, 2) if (pair := _pair(a, b, group, benchmark, shared))]
    ps = holm([row.grafts_vs_resample.p if row.grafts_vs_resample else None for row in rows])
    rows = [replace(row, p_holm=p) for row, p in zip(rows, ps, strict=True)]
    pairs = [replace(pair, p_holm=p) for pair, p in zip(pairs, holm([pair.p for pair in pairs]), strict=True)]
    return RunComparison(rows, pairs, warnings)


def _folder_names(runs: Sequence[Contents]) -> dict[Contents, str]:
    """Each run's folder by its name alone, since the page gets passed on. Namesakes are numbered in the order given."""
    names = {run: run.path.resolve().name for run in runs}
    uses = Counter(names.values())
    return {run: name if uses[name] == 1 else f"{name} #{n}" for n, (run, name) in enumerate(names.items(), 1)}


def _at(run: Contents, shared: Sequence[str]) -> NDArray[np.int_]:
    return np.array([run.rows[key] for key in shared])


def _row(run: Contents, label: str, benchmark: str, at: NDArray[np.int_]) -> ComparedRun:
    return ComparedRun(
        **vars(headline(run.table.rows(at), run.counted, run.rated[at])),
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


def _benchmarks(names: Mapping[Contents, str]) -> Iterator[tuple[str, dict[Contents, str], list[str]]]:
    """A name for the runs that have problems in common, those runs with their labels, and those problems."""
    groups: list[tuple[list[Contents], set[str]]] = []
    for run in names:
        for group, shared in groups:
            if not shared.isdisjoint(run.rows):
                group.append(run)
                shared.intersection_update(run.rows)
                break
        else:
            groups.append(([run], set(run.rows)))
    used: Counter[str] = Counter()
    for group, shared in groups:
        name = group[0].data_name
        used[name] += 1
        labels = {run: _label(run, group, names[run]) for run in group}
        yield name if used[name] == 1 else f"{name} ({used[name]})", labels, sorted(shared)


def _label(run: Contents, group: Sequence[Contents], folder: str) -> str:
    if sum(other.model_name == run.model_name for other in group) == 1:
        return run.model_name
    return f"{run.model_name} ({folder})"


def _pair(a: Contents, b: Contents, labels: dict[Contents, str], benchmark: str, shared: list[str]) -> RunPair | None:
    both = np.logical_and(*(run.table.decided(run.design.samples)[_at(run, shared)] for run in (a, b)))
    first, second = (run.table.failed(run.design.samples)[_at(run, shared)][both] for run in (a, b))
    if not (test := mcnemar(first, second)):
        return None
    missed = int((first & second).sum())
    return RunPair(benchmark, labels[a], labels[b], test.n, missed, test.only_first, test.only_second, test.p)


def _unlike(names: Mapping[Contents, str]) -> Iterator[str]:
    if len({run.header.rules.checker_id for run in names}) > 1:
        yield "The runs are not all graded by the same checker."
    settings = {run: run.header.settings_json() for run in names}
    shown = {run: shown_settings(run.header) for run in names}
    for setting in Study.named(Role.FIXED, Role.COMPARED):
        alike: dict[str, list[Contents]] = {}
        for run in names:
            alike.setdefault(_in_words(settings[run][setting]), []).append(run)
        if len(alike) > 1:
            where = [
                f"{_in_words(shown[runs[0]][setting])} in {listed([names[run] for run in runs])}"
                for runs in alike.values()
            ]
            yield f"{setting} differs between the runs: it is {'; '.join(where)}."


def _in_words(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "on", False: "off"}[value]
    if isinstance(value, dict):
        return listed([f"{key} set to {_in_words(item)}" for key, item in sorted(value.items())]) or "empty"
    if isinstance(value, list):
        return listed([item if isinstance(item, str) else _in_words(item) for item in value]) or "empty"
    return f"“{value.replace(chr(10), ' ↵ ')}”" if isinstance(value, str) else str(value)
