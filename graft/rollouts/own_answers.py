"""Telling the gold from the model's own answer, which logs also call `answer` or `final_answer`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from graft.errors import GraftError
from graft.grading import last_box
from graft.problems.columns import GOLDS, SOLUTIONS, normal
from graft.problems.golds import same_gold, solution_gold

_EITHER = ("finalanswer", "answer", "answers")
_SURE = ("target", "gt", "expected", "expectedoutput", "reference", "correctoption", "goldlabel")
_RANKS = {name: rank for rank, tier in enumerate(GOLDS) for name in tier}
_VERDICTS = {"true", "false", "0", "1", "correct", "incorrect", "wrong"}


class Logged(NamedTuple):
    fields: Mapping[str, Any]
    text: str  # its first response
    correct: bool | None  # by the source's grader


def own_columns(rows: Sequence[Logged]) -> set[str]:
    """The columns that would be taken for the gold, but follow the responses where another gold differs."""
    names = [name for name in dict.fromkeys(name for row in rows for name in row.fields) if normal(name) in _RANKS]
    names.sort(key=lambda name: (_RANKS[normal(name)], normal(name) not in _EITHER))
    own: set[str] = set()
    for at, name in enumerate(names):
        if normal(name) not in _EITHER or not any(_is_own(rows, name, rival) for rival in names[at + 1 :]):
            break
        own.add(name)
    return own


def _is_own(rows: Sequence[Logged], name: str, rival: str) -> bool:
    pairs = [(row, _value(row, name), gold) for row in rows if (gold := _value(row, rival))]
    differing = [(row, answer, gold) for row, answer, gold in pairs if not same_gold(answer, gold)]
    is_sure = normal(rival) in _SURE
    if not differing:  # later rows may differ, and nothing is lost by taking the surer name
        return is_sure and len(pairs) == len(rows) and all(answer == gold for _, answer, gold in pairs)
    if sum(not row.correct and (not it or _ends_in(row.text, it)) for row, it, _ in differing) < 0.8 * len(differing):
        return False
    # A gold also differs from a rival's spelling now and then, but it does not follow the wrong responses.
    if sum(not it or _ends_in(row.text, it) for row, it, _ in pairs) < 0.8 * len(pairs):
        return False
    if normal(rival) in SOLUTIONS and len(differing) < 0.1 * len(pairs):
        return False
    answers, golds = {it.lower() for _, it, _ in pairs}, {gold.lower() for _, _, gold in pairs}
    if is_sure or any(row.correct is False for row, _, _ in differing):
        return is_sure or not golds <= _VERDICTS or answers <= _VERDICTS
    if not any(it for _, it, _ in differing) or (golds <= _VERDICTS and not answers <= _VERDICTS):
        return False
    if len(differing) <= 0.8 * len(pairs) or normal(rival) in _EITHER:
        return True
    if all(len(gold) == 1 or any(map(str.isdigit, gold)) for gold in golds) and not any(" " in gold for gold in golds):
        raise GraftError(
            f"{name!r} follows the responses and seldom equals {rival!r}, so it may be the model's own answer. "
            "Name the gold with --gold-column."
        )
    return False


def _value(row: Logged, name: str) -> str:
    value = row.fields.get(name)
    value = value[0] if isinstance(value, list) and value else value
    with suppress(GraftError):
        return solution_gold(value, None) or ""
    return ""


def _ends_in(text: str, answer: str) -> bool:
    if box := last_box(text):
        return same_gold(box, answer)
    tail, answer = text[-300:].replace(",", ""), answer[:300].replace(",", "").removesuffix(".0")
    return bool(re.search(rf"(?<![\w.]){re.escape(answer)}(?!\w|\.\d)", tail))
