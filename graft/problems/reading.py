"""Rows to a set of distinct problems, with a count of what was left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice

from graft.errors import GraftError, log
from graft.problems.columns import Columns, detect, listed
from graft.problems.golds import same_gold
from graft.problems.layouts import to_problem
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.tables.values import Row, shown

_SURVEYED = 20_000  # rows


@dataclass(frozen=True)
class Reading:
    """`left_out` counts rows under "duplicates" and "no_gold", and problems under "conflicting_golds"."""

    problems: list[Problem]
    left_out: dict[str, int]


def from_rows(rows: Iterable[Row], source: str, columns: Columns) -> Reading:
    without_gold: list[str] = []
    keys: tuple[str, ...] = ()
    rest = iter(rows)
    head = list(islice(rest, _SURVEYED))
    columns = surveyed([row.fields for row in head], columns, source)

    def problems() -> Iterable[Problem]:
        nonlocal keys
        for index, (where, fields) in enumerate(chain(head, rest)):
            try:
                problem = to_problem(fields, str(index), columns)
            except GraftError as error:
                raise GraftError(f"{source}, {where}: {error}") from None
            if problem:
                yield problem
            else:
                keys = keys or tuple(fields)
                without_gold.append(where)

    reading = distinct(problems(), source)
    if without_gold:
        count = _count(len(without_gold), "row")
        log.warning(
            "%s: left out %s with no gold answer, or only a placeholder (%s).", source, count, _some(without_gold)
        )
    if not reading.problems:
        raise GraftError(f"{source} holds no problems. {_why_empty(reading, keys, columns)}")
    return replace(reading, left_out={**reading.left_out, "no_gold": len(without_gold)})


def distinct(problems: Iterable[Problem], source: str) -> Reading:
    """The first of each problem, under an id of its own, unless its copies disagree on the gold."""
    first: dict[str, Problem] = {}
    repeats: Counter[str] = Counter()
    conflicts: dict[str, str] = {}
    for problem in problems:
        kept = first.setdefault(problem.key, problem)
        if kept is not problem:
            repeats[problem.key] += 1
            if problem.key not in conflicts and not same_gold(kept.gold, problem.gold):
                conflicts[problem.key] = f"id {shown(kept.id)}: {shown(kept.gold)} or {shown(problem.gold)}"
    by_id: dict[str, Problem] = {}
    for key, problem in first.items():
        if key not in conflicts:
            while problem.id in by_id:
                problem = replace(problem, id=f"{problem.id}-{key[:6]}")
            by_id[problem.id] = problem
    duplicates = sum(count for key, count in repeats.items() if key not in conflicts)
    if duplicates:
        log.warning("%s: left out %s.", source, _count(duplicates, "duplicate row"))
    if conflicts:
        count, names = _count(len(conflicts), "problem"), _some(list(conflicts.values()))
        log.warning("%s: left out %s whose copies have conflicting golds (%s).", source, count, names)
    left_out = {"duplicates": duplicates, "no_gold": 0, "conflicting_golds": len(conflicts)}
    return Reading(list(by_id.values()), left_out)


def _why_empty(reading: Reading, keys: tuple[str, ...], columns: Columns) -> str:
    if reading.left_out["conflicting_golds"]:
        return "Each question appears with conflicting golds. Correct them, or check --question-column."
    if not keys:
        return "Each row needs a question and a gold answer."
    golds = [".".join(route) for route in detect(keys, columns).golds]
    cause = f"No row has a gold answer in {listed(golds)}" if golds else "No column holds a gold answer"
    return f"{cause}. Name one with --gold-column, from: {listed(keys)}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _some(names: list[str]) -> str:
    return "; ".join(names[:5]) + ("; ..." if len(names) > 5 else "")
