"""Rows to a set of distinct problems, with a count of what was left out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from graft.errors import GraftError, log
from graft.problems.columns import Columns, detect, listed, objects_in
from graft.problems.golds import share_a_gold
from graft.problems.layouts import to_problem
from graft.problems.spellings import Spellings
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.tables.values import Row, shown

_HELD = 20_000  # rows of a source with no options, which may be far larger than its distinct problems


@dataclass(frozen=True)
class Reading:
    """`left_out` counts rows under "duplicates" and "no_gold", and problems under "conflicting_golds"."""

    problems: list[Problem]
    left_out: dict[str, int]


def from_rows(rows: Iterable[Row], source: str, columns: Columns) -> Reading:
    without_gold: list[str] = []
    keys: tuple[str, ...] = ()
    rest = iter(rows)
    head = list(islice(rest, _HELD))
    if _has_options(head, replace(columns, objects=objects_in([row.fields for row in head[:100]]))):
        head += rest  # any row may show how the golds name their options
    try:
        columns = surveyed([row.fields for row in head], columns, source)
    except GraftError as error:
        raise GraftError(f"{source}: {error}") from None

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


def _has_options(rows: Sequence[Row], columns: Columns) -> bool:
    with suppress(GraftError):  # the row's own reading reports it
        return any(detect(keys, columns).options for keys in dict.fromkeys(tuple(row.fields) for row in rows))
    return False


def distinct(problems: Iterable[Problem], source: str) -> Reading:
    """The first of each problem, under an id of its own, unless its copies disagree on the gold."""
    first: dict[str, Problem] = {}
    repeats: Counter[str] = Counter()
    conflicts: dict[str, str] = {}
    for problem in map(Spellings().unified, problems):
        kept = first.setdefault(problem.key, problem)
        if kept is not problem:
            repeats[problem.key] += 1
            if problem.key not in conflicts and not share_a_gold(kept, problem):
                conflicts[problem.key] = f"id {shown(kept.id)}: {shown(kept.gold)} or {shown(problem.gold)}"
    by_id: dict[str, Problem] = {}
    shared_ids: list[str] = []
    for key, problem in first.items():
        if key not in conflicts:
            if problem.id in by_id:
                shared_ids.append(shown(problem.id))
            while problem.id in by_id:
                problem = replace(problem, id=f"{problem.id}-{key[:6]}")
            by_id[problem.id] = problem
    duplicates = sum(count for key, count in repeats.items() if key not in conflicts)
    if duplicates:
        log.warning("%s: left out %s.", source, _count(duplicates, "duplicate row"))
    if shared_ids:
        count, names = _count(len(shared_ids), "problem"), _some(shared_ids)
        log.warning("%s: added a suffix to the id of %s whose id another text has (%s).", source, count, names)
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
