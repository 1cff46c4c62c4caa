"""The paper's statistics of agreement between chains: majority vote, routing, and the overlap of errors."""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from math import comb

import numpy as np
from numpy.typing import NDArray

from graft.analyses.agreement.voting import with_equal_answers
from graft.analyses.data import RunData, once_per_run
from graft.analyses.overlap.numbers import jaccard
from graft.analyses.table import NONE, Table
from graft.arms.base import Arm
from graft.arms.design import GRAFTS, Design
from graft.arms.greedy import GREEDY
from graft.stats import bootstrap
from graft.stats.arrays import Floats
from graft.stats.bootstrap import Interval
from graft.stats.result import Result

VOTERS, MIXED = 4, 3  # the paper routes on four samples, and swaps three for greedy and two grafts
_MOST_SUBSETS = 20


class Policy(Result):
    """A way to choose one answer without the gold."""

    name: str
    n: int
    accuracy: float
    against: str  # the vote that it is compared with
    difference: Interval
    routed: float | None = None  # the share of problems left to greedy


class ErrorOverlap(Result):
    """Mean Jaccard of the sets of problems that two chains get wrong. Two samples are the null."""

    n: int
    samples: float | None
    sample_and_greedy: float | None
    sample_and_graft: float | None
    grafts: float | None


class Agreement(Result):
    n: int
    majority_vote: Interval  # the accuracy of the k samples' commonest answer
    policies: list[Policy]
    errors: ErrorOverlap


def votes(table: Table, arms: Sequence[Arm]) -> NDArray[np.int_]:
    """[problems, arms]: how many of `arms` give each one's answer; 0 for no answer. All right answers are one."""
    answers = table.answer[:, table.columns(arms)].astype(np.int64)
    top = int(answers.max(initial=0)) + 1
    classes = np.where(table.right(arms), top, answers)
    _, inverse, counts = np.unique(
        np.arange(len(table))[:, None] * (top + 2) + classes + 1, return_inverse=True, return_counts=True
    )
    return np.where(classes == NONE, 0, counts[inverse].reshape(classes.shape))


def vote(table: Table, arms: Sequence[Arm]) -> Floats:
    """Each problem's chance that the commonest answer is right, with ties broken at random."""
    counts = votes(table, arms)
    leading = (counts == counts.max(1, keepdims=True)) & (counts > 0)
    return np.asarray((leading & table.right(arms)).sum(1) / np.maximum(leading.sum(1), 1))


def agreement(table: Table, design: Design, seed: int = 0) -> Agreement | None:
    samples, decided = design.samples, table.complete(design.samples)
    if design.k < 2 or not decided.any() or NONE in table.gold:
        return None

    def having(arms: Sequence[Arm]) -> Table | None:
        usable = decided & table.complete(arms)
        return table.rows(usable) if table.represents(usable, samples) else None

    def policy(name: str, chances: Floats, rows: Table, voters: Sequence[Arm], routed: float | None = None) -> Policy:
        gap = bootstrap.mean(chances - vote(rows, voters), seed)
        return Policy(name, len(rows), float(chances.mean()), f"vote of {len(voters)}", gap, routed)

    policies, fixed, voters = [], design.ladders[GRAFTS][:MIXED], samples[:VOTERS]
    if with_greedy := having([GREEDY]):
        greedy = with_greedy.solved([GREEDY]).astype(float)
        policies.append(policy("greedy", greedy, with_greedy, samples))
        for least in (VOTERS, VOTERS - 1) if len(voters) == VOTERS else ():
            agreed = votes(with_greedy, voters).max(1) >= least
            chances, name = np.where(agreed, vote(with_greedy, voters), greedy), f"{least} of {VOTERS} agree, or greedy"
            policies.append(policy(name, chances, with_greedy, voters, float(1 - agreed.mean())))
    with_grafts = having(fixed) if len(fixed) == MIXED else None
    if with_grafts and design.k > MIXED:
        chances = np.mean([vote(with_grafts, [*kept, *fixed]) for kept in _subsets(samples, design.k - MIXED)], 0)
        policies.append(policy(f"vote of {design.k - MIXED}, greedy and 2 grafts", chances, with_grafts, samples))

    rows, grafts = with_grafts or with_greedy or table.rows(decided), fixed[1:] if with_grafts else []
    errors = ErrorOverlap(
        len(rows),
        _overlap(rows, combinations(voters, 2)),
        _overlap(rows, product(voters, [GREEDY] if with_greedy else [])),
        _overlap(rows, product(voters, grafts)),
        _overlap(rows, combinations(grafts, 2)),
    )
    return Agreement(int(decided.sum()), bootstrap.mean(vote(table.rows(decided), samples), seed), policies, errors)


def _subsets(samples: Sequence[Arm], size: int) -> Iterable[Sequence[Arm]]:
    """Samples are alike, so a few windows stand for too many subsets."""
    if comb(len(samples), size) <= _MOST_SUBSETS:
        return combinations(samples, size)
    return ([*samples[start:], *samples[:start]][:size] for start in range(min(len(samples), 4)))


def _overlap(rows: Table, pairs: Iterable[Sequence[Arm]]) -> float | None:
    values = [value for pair in pairs if (value := jaccard(*~rows.right(pair).T)) is not None]
    return float(np.mean(values)) if values else None


@once_per_run
def voting_table(run: RunData) -> Table:
    """Gives the table in which answers that the grader calls equal are one answer."""
    voters = [*run.design.samples, GREEDY, *run.counted.ladders[GRAFTS][1:MIXED]]
    return with_equal_answers(run.table, voters, run.problems, run.ledger)


class AgreementResults(Result):
    agreement: Agreement | None = None


def compute(run: RunData) -> AgreementResults:
    return AgreementResults(agreement(voting_table(run).rows(run.fully_sampled), run.counted, run.seed))
