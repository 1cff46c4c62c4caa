"""`graft grade` on a file of responses."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graft.errors import GraftError, log
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.problems.columns import Columns
from graft.problems.golds import texts_of
from graft.problems.layouts import is_empty, to_problem
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.rollouts.faults import detokenised
from graft.rollouts.fields import content_of, decoded, stop_of
from graft.tables import read_rows

_NEEDED = "Each row needs a gold and a response."


def grade_file(
    path: Path,
    strict: bool = False,
    checker: str | None = None,
    encoding: str | None = None,
    gold_is: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Every row is checked before the first result is given."""
    rules = Rules.given(strict, checker)
    rows = list(read_rows(path, is_header=lambda cells: "response" in _lowered(cells), encoding=encoding))
    try:
        columns = Columns(needs_gold=not rules.checker, gold_is=gold_is)
        columns = surveyed([_gold_fields(_by_name(fields)) for _, fields in rows], columns, str(path))
    except GraftError as error:
        raise GraftError(f"{path}: {error}") from None
    pending = []
    undecoded = 0
    for index, (where, fields) in enumerate(rows):
        row = _by_name(fields)
        try:
            if row.get("response") is None:
                raise GraftError(f"there is no response. {_NEEDED}")
            problem = _problem(fields, str(row.get("id", index)), columns)
            logged = content_of(row["response"])
            text = detokenised(logged)
            if text != logged:
                undecoded += 1
            begun = rules.begin(problem, text, stop_of(row.get("stop")))
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        pending.append((row.get("id", index), begun))
    if not pending:
        raise GraftError(f"{path} holds no rows. Write one a line, with id, gold and response.")
    if undecoded:
        log.warning("Decoded %d responses that held a tokenizer's marks, such as Ġ, Ċ or ▁.", undecoded)
    for name, begun in pending:
        grade = awaited(begun)
        result = {
            "id": name,
            "answer": grade.answer,
            "correct": grade.correct,
            "outcome": grade.outcome,
            "answer_source": grade.source,
        }
        if grade.error:
            result["error"] = grade.error
        yield result
    if unknown := sum(awaited(begun).correct is None for _, begun in pending):
        log.warning("The grader timed out or failed on %d rows; their `correct` is null.", unknown)


def _problem(fields: Mapping[str, Any], name: str, columns: Columns) -> Problem:
    row = _by_name(fields)
    problem = to_problem(_gold_fields(row), name, columns)
    if problem is None:
        raise GraftError(f"there is no gold. {_NEEDED}")
    question = "" if is_empty(row.get("question")) else problem.question
    other_golds = (*(problem.other_golds or ()), *texts_of(decoded(row.get("other_golds"))))
    return replace(problem, question=question, other_golds=other_golds or None, columns=fields)


def _gold_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a row that is read as a file of problems would be. Such a file needs a question, and this none."""
    gold = "gold" if is_empty(row.get("accepted_answers")) else "accepted_answers"
    question = "?" if is_empty(row.get("question")) else row["question"]
    return {"question": question, gold: row.get(gold), "options": row.get("options")}


def _by_name(fields: Mapping[str, Any]) -> dict[str, Any]:
    return dict(zip(_lowered(fields), fields.values(), strict=True))


def _lowered(names: Iterable[Any]) -> list[str]:
    return [str(name).strip().lower() for name in names]
