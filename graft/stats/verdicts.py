"""What each problem's chains say about it."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.registry import kinds
from graft.stats.proportions import ALPHA
from graft.stats.rates import sample_counts
from graft.stats.table import Table

Verdict = Literal["solved", "recovered", "unsolved", "incomplete"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def verdicts(table: Table, design: Design, asked: Sequence[Arm] | None = None) -> NDArray[np.str_]:
    """A problem is unsolved once all the arms that were `asked` for are wrong. Those are the design's, by default."""
    solved = table.solved(design.samples)
    recovered = table.failed(design.samples) & table.solved(table.tries)
    unsolved = table.failed(asked or design.arms)
    return np.select([solved, recovered, unsolved], VERDICTS[:3], VERDICTS[3])


def success_bound(table: Table) -> NDArray[np.float64]:
    """The exact one-sided 95% upper bound on each problem's sampling success rate, from deep samples too."""
    right, drawn = sample_counts(table)
    misses = drawn - right
    return np.asarray(np.where(misses > 0, betaincinv(right + 1, np.maximum(misses, 1), 1 - ALPHA), 1.0))


def recovered_by(table: Table, design: Design) -> dict[str, int]:
    """Each recovered problem once: under greedy if that solves it, else under the kinds of arm that do."""
    tried = {type(arm) for arm in table.tries if arm != GREEDY}
    shown = [kind for kind in kinds() if kind.in_headline or kind in tried]
    hits = {kind.look.key: table.solved([arm for arm in table.tries if isinstance(arm, kind)]) for kind in shown}
    in_stratum, greedy, how_many = table.failed(design.samples), table.solved([GREEDY]), sum(hits.values())
    groups = {
        "greedy": greedy,
        **{name: hit & ~greedy & (how_many == 1) for name, hit in hits.items()},
        "several": ~greedy & (how_many > 1),
    }
    return {name: int((group & in_stratum).sum()) for name, group in groups.items()}
