"""Further tries inside one conversation, against as many that start afresh."""

import numpy as np

from graft.analyses.data import RunData
from graft.analyses.table import WRONG, Table
from graft.arms import turn
from graft.arms.design import Design
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.proportions import mcnemar, share
from graft.stats.result import Result


class ByTry(Result):
    """The shares solved by then."""

    tries: int
    conversation: Estimate | None
    afresh: Estimate | None  # None beyond k


class Conversation(Result):
    n: int
    by_try: list[ByTry]
    tries: int  # of each kind, in the test
    only_conversation: int
    only_afresh: int
    p: float
    unknown: int = 0  # problems left out, since a turn outgrew the context or has no grade


def conversation(table: Table, design: Design) -> Conversation | None:
    arms, samples = turn.conversation(design.study.turns), design.samples
    # Keeping those that are solved and dropping those that go on would flatter it, so all must be over.
    begun = table.rows(table.decided(samples))
    if not design.study.turns or not len(begun) or _waiting(begun, design).any():
        return None
    rows, tries = begun.rows(begun.solved(arms) | begun.complete(arms)), min(len(arms), design.k)
    if not (test := mcnemar(rows.solved(arms[:tries]), rows.solved(samples[:tries]))):
        return None
    by_try = [
        ByTry(n, share(rows.solved(arms[:n])), share(rows.solved(samples[:n])) if n <= design.k else None)
        for n in range(1, len(arms) + 1)
    ]
    return Conversation(len(rows), by_try, tries, test.only_first, test.only_second, test.p, len(begun) - len(rows))


def _waiting(table: Table, design: Design) -> Mask:
    """Problems with a wrong reply that no other follows yet."""
    columns = table.columns(turn.conversation(design.study.turns))
    return np.asarray(((table.result[:, columns[:-1]] == WRONG) & ~table.present[:, columns[1:]]).any(1))


class ConversationResults(Result):
    conversation: Conversation | None = None


def compute(run: RunData) -> ConversationResults:
    return ConversationResults(conversation(run.table, run.design))
