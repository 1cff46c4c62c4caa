"""Why each stratum problem has no right sample."""

from dataclasses import field
from functools import cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from graft.analyses.agreement.numbers import votes, voting_table
from graft.analyses.data import RunData, once_per_run
from graft.analyses.recovery.headline import Headline, headline
from graft.analyses.table import NONE, Table
from graft.arms.design import Design
from graft.problems.golds import is_unreadable
from graft.stats.arrays import Mask
from graft.stats.result import Result, json_key

Cause = Literal["unreadable_gold", "cut_off", "loop", "no_answer", "suspect_gold", "wrong"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
_FEWEST_AGREEING = 4


class CauseCounts(Result):
    causes: dict[Cause, int]
    recovered: dict[Cause, int]  # of those, by any arm
    only_wrong: Headline  # without the problems that have one of the other causes


def causes(
    table: Table, design: Design, unreadable: Mask, checked: bool = False, has_texts: bool = True
) -> NDArray[np.str_]:
    """The first that applies; "" outside the stratum. A checker need not name an answer, and may ignore the gold.

    A log of rewards may leave its replies out, and then an empty chain shows nothing.
    """
    columns, k = table.columns(design.samples), design.k
    answerless = table.empty & has_texts if checked else table.answer == NONE
    agreeing = votes(table, design.samples).max(1)
    cut_off, loops = table.cut_off[:, columns].sum(1), table.loop[:, columns].sum(1)
    unfinished = 2 * (cut_off + loops) >= k
    cases = [
        ~table.failed(design.samples),
        unreadable,
        unfinished & (cut_off > loops),  # a tie goes to the loops, whose advice costs no tokens
        unfinished,
        2 * answerless[:, columns].sum(1) >= k,
        ~table.solved(table.tries) & (5 * agreeing >= 4 * k) & (agreeing >= _FEWEST_AGREEING) & (not checked),
    ]
    return np.select(cases, ["", *CAUSES[:-1]], CAUSES[-1])


def majority_sample(table: Table, design: Design) -> NDArray[np.int_]:
    """The first sample that gives the commonest answer, or NONE if no answer occurs twice."""
    counts = votes(table, design.samples)
    return np.where(counts.max(1) > 1, counts.argmax(1), NONE)


def count_causes(table: Table, design: Design, rated: Mask, cause: NDArray[np.str_]) -> CauseCounts | None:
    if not (cause != "").any():
        return None
    recovered, sound = table.solved(table.tries), np.isin(cause, ["", "wrong"])
    return CauseCounts(
        {name: int((cause == name).sum()) for name in CAUSES},
        {name: int((recovered & (cause == name)).sum()) for name in CAUSES},
        headline(table.rows(sound), design, rated[sound]),
    )


@once_per_run
def causes_of(run: RunData) -> NDArray[np.str_]:
    checked = bool(run.ledger.rules.checker_id)
    unreadable = np.zeros(len(run.problems), bool)
    if not checked:
        judge = cache(is_unreadable)
        for row in np.flatnonzero(run.table.failed(run.design.samples)):
            unreadable[row] = judge(run.problems[row].gold, run.problems[row].options)
    return causes(voting_table(run), run.design, unreadable, checked, not run.header.has_source_grades)


@once_per_run
def _majority_samples(run: RunData) -> NDArray[np.int_]:
    return majority_sample(voting_table(run), run.design)


def cause_columns(run: RunData, row: int) -> dict[str, Any]:
    """Gives one problem's cause, and the answer that its samples agree on."""
    cause = str(causes_of(run)[row])
    sample = _majority_samples(run)[row]
    grade = None
    if cause and sample != NONE:
        key = run.problems[row].key
        grade = run.ledger.grade(key, run.ledger.entries[key][run.design.samples[sample].name])
    return {"cause": cause or None, "majority_answer": grade.answer if grade else None}


class CauseResults(Result):
    causes: CauseCounts | None = field(default=None, metadata=json_key("pile"))


def compute(run: RunData) -> CauseResults:
    return CauseResults(count_causes(run.table, run.counted, run.rated, causes_of(run)))
