"""The order in which a budget tries arms, from what they did on the problems that got them all."""

from collections.abc import Sequence

import numpy as np

from graft.analyses.table import NONE, Table
from graft.arms.base import Arm
from graft.arms.greedy import GREEDY

_PRIOR = 50  # problems' worth of weight that an arm's kind has beside its own record
_OVERHEAD = 8  # tokens that any chain costs, so that an empty one is not free


def _lengths(table: Table, arms: Sequence[Arm]) -> np.ndarray:
    """Mean tokens of each arm; where those are unknown, of every chain."""
    tokens, known = table.tokens[:, table.columns(arms)], table.tokens[table.tokens != NONE]
    usual, seen = known.mean() if len(known) else 1.0, (tokens != NONE).sum(0)
    return _OVERHEAD + np.where(seen, np.maximum(tokens, 0).sum(0) / np.maximum(seen, 1), usual)


def by_yield(audit: Table, retries: Sequence[Arm]) -> list[Arm]:
    """Greedy, which others start from or repeat, then the most recoveries per token where greedy fails."""
    arms, rows = [arm for arm in retries if arm != GREEDY], audit.rows(~audit.solved([GREEDY]))
    if not arms:
        return [GREEDY]
    kinds, columns = np.array([arm.kind for arm in arms]), rows.columns(arms)
    hits, greedy = rows.right(arms).sum(0), rows.text[:, rows.columns([GREEDY])]
    repeats = (rows.text[:, columns] == greedy) & (greedy != NONE)
    live = (rows.present[:, columns] & ~rows.empty[:, columns] & ~repeats).sum(0)
    pooled = np.array([(hits[kinds == kind].sum() + 0.5) / (live[kinds == kind].sum() + 1) for kind in kinds])
    # Samples differ only by luck, so one's own record says nothing.
    alike = np.array([arm.sampled and not arm.heat for arm in arms])
    rate = np.where(alike, pooled, (hits + _PRIOR * pooled) / (live + _PRIOR))
    lengths = _lengths(rows, arms)
    lengths[alike] = lengths[alike].sum() / max(alike.sum(), 1)
    return [GREEDY, *(arms[i] for i in np.argsort(-rate * live / lengths, kind="stable"))]


def reaches(audit: Table, order: Sequence[Arm], finding: float) -> list[int]:
    """How many of `order` each pass goes through. `finding` is the chains that it takes to meet a stratum problem.

    The first pass goes as far as makes a new problem pay best, and the others widen from there.
    """
    right, lengths = audit.right(order), _lengths(audit, order)
    recovered = np.maximum.accumulate(right, 1).sum(0)
    spent = ((len(audit) - np.append(0, recovered[:-1])) * lengths).cumsum() + finding * len(audit) * lengths[0]
    passes = [1 + int(np.argmax(recovered / np.maximum(spent, 1))) if finding else 1]
    while passes[-1] < len(order):
        passes.append(min(passes[-1] + max(passes[-1] // 2, 1), len(order)))
    return passes
