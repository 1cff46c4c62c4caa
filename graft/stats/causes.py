"""Why each stratum problem has no right sample."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from graft.arms.design import Design
from graft.stats.agreement import votes
from graft.stats.headline import Headline, headline
from graft.stats.result import Result
from graft.stats.table import NONE, Mask, Table

Cause = Literal["unreadable_gold", "cut_off", "loop", "no_answer", "suspect_gold", "wrong"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
_FEWEST_AGREEING = 4


class Pile(Result):
    causes: dict[Cause, int]
    recovered: dict[Cause, int]  # of those, by any arm
    only_wrong: Headline  # without the problems that have one of the other causes


def causes(table: Table, design: Design, unreadable: Mask, checked: bool = False) -> NDArray[np.str_]:
    """The first that applies; "" outside the stratum. A checker need not name an answer, and may ignore the gold."""
    columns, k = table.columns(design.samples), design.k
    answerless = table.empty if checked else table.answer == NONE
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


def pile(table: Table, design: Design, rated: Mask, cause: NDArray[np.str_]) -> Pile | None:
    if not (cause != "").any():
        return None
    recovered, sound = table.solved(table.tries), np.isin(cause, ["", "wrong"])
    return Pile(
        {name: int((cause == name).sum()) for name in CAUSES},
        {name: int((recovered & (cause == name)).sum()) for name in CAUSES},
        headline(table.rows(sound), design, rated[sound]),
    )
