"""How much of the stratum each kind of retry recovers, and how much of that could be luck."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from graft.records import Arm, Estimate
from graft.stats.proportions import Paired, mcnemar, share
from graft.stats.result import Result
from graft.stats.table import NONE, Table

_MOST_CHOICES = 20_000


class Point(Estimate, Result):
    """Recovery by the first `chains` arms of a ladder, the last of which is `arm`."""

    chains: int
    arm: str
    tokens: float | None  # generated per problem
    chance: float | None
    incomplete: int  # stratum problems left out for lack of a chain or a grade


def recovered(stratum: Table, arms: Sequence[Arm]) -> Estimate | None:
    return share(stratum.solved(arms)[stratum.complete(arms)]) if arms else None


def chance(stratum: Table, arms: Sequence[Arm], golds: NDArray[np.int32]) -> float | None:
    """Recovery when a problem's answers are scored against each other problem's gold. `golds` is the whole run's."""
    complete = stratum.complete(arms)
    if len(golds) < 2 or NONE in golds or not complete.any():
        return None
    answers = np.sort(stratum.answer[complete][:, stratum.columns(arms)], axis=1)
    distinct = (answers != NONE) & (np.diff(answers, axis=1, prepend=NONE) != 0)
    others = np.bincount(golds, minlength=answers.max() + 1)[answers] - (answers == stratum.gold[complete, None])
    return float((others * distinct).sum(1).mean() / (len(golds) - 1))


def curve(stratum: Table, ladder: Sequence[Arm], golds: NDArray[np.int32]) -> list[Point]:
    points = []
    for chains in range(1, len(ladder) + 1):
        arms = ladder[:chains]
        if estimate := recovered(stratum, arms):
            lengths = stratum.tokens[stratum.complete(arms)][:, stratum.columns(arms)]
            tokens = None if (lengths == NONE).any() else float(lengths.sum(1).mean())
            luck, left_out, last = chance(stratum, arms, golds), len(stratum) - estimate.n, arms[-1].name
            point = Point(**vars(estimate), chains=chains, arm=last, tokens=tokens, chance=luck, incomplete=left_out)
            points.append(point)
    return points


def versus(stratum: Table, grafts: Sequence[Arm], control: Sequence[Arm]) -> Paired | None:
    if not grafts or not control:
        return None
    both = stratum.complete([*grafts, *control])
    return mcnemar(stratum.solved(grafts)[both], stratum.solved(control)[both])


class OrderRange(Result):
    """The headline rate over every choice of which grafts to count."""

    n: int
    choices: int
    low: float
    high: float


def order_range(stratum: Table, ladder: Sequence[Arm], chains: int) -> OrderRange | None:
    complete = stratum.complete(ladder)
    if not ladder or not complete.any() or comb(len(ladder) - 1, chains - 1) > _MOST_CHOICES:
        return None
    patterns, counts = np.unique(stratum.right(ladder)[complete], axis=0, return_counts=True)
    choices = combinations(range(1, len(ladder)), chains - 1)
    rates = [float(patterns[:, [0, *choice]].any(1) @ counts / counts.sum()) for choice in choices]
    return OrderRange(int(counts.sum()), len(rates), min(rates), max(rates))
