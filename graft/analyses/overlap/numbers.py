"""Which stratum problems each arm solves, and how those sets overlap."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import gammaln

from graft.analyses.data import RunData
from graft.analyses.table import Table
from graft.arms.base import Arm
from graft.arms.design import GRAFTS
from graft.stats.arrays import Mask
from graft.stats.result import Result


class Intersection(Result):
    arms: list[str]
    problems: int


class FixSets(Result):
    n: int
    arms: list[str]
    sizes: list[int]
    alone: list[int]  # solved by this arm and by none of the others listed
    jaccard: list[list[float | None]]
    independent: list[list[float | None]]  # expected of random sets of the same sizes
    resample: float | None  # the mean over pairs of resample seeds
    intersections: list[Intersection]  # each problem counts once


def jaccard(a: Mask, b: Mask) -> float | None:
    union = int((a | b).sum())
    return int((a & b).sum()) / union if union else None


def independent_jaccard(a: int, b: int, n: int) -> float | None:
    """The expectation for uniformly random sets of `a` and `b` problems among `n`."""
    if not a + b:
        return None
    shared = np.arange(max(0, a + b - n), min(a, b) + 1)
    # The hypergeometric weights, up to a constant.
    logs = -sum(gammaln(cell + 1) for cell in (shared, a - shared, b - shared, n - a - b + shared))
    return float(np.average(shared / (a + b - shared), weights=np.exp(logs - np.max(logs))))


def fix_sets(stratum: Table, arms: Sequence[Arm], resamples: Sequence[Arm]) -> FixSets | None:
    complete = stratum.complete(arms)
    if len(arms) < 2 or not complete.any():
        return None
    sets, n = stratum.right(arms)[complete], int(complete.sum())
    names, sizes = [arm.name for arm in arms], sets.sum(0).tolist()
    seeds = stratum.right(resamples)[complete & stratum.complete(resamples)].T
    between_seeds = [value for pair in combinations(seeds, 2) if (value := jaccard(*pair)) is not None]
    patterns, counts = np.unique(sets[sets.any(1)], axis=0, return_counts=True)
    return FixSets(
        n=n,
        arms=names,
        sizes=sizes,
        alone=sets[sets.sum(1) == 1].sum(0).tolist(),
        jaccard=[[jaccard(a, b) for b in sets.T] for a in sets.T],
        independent=[[independent_jaccard(a, b, n) for b in sizes] for a in sizes],
        resample=float(np.mean(between_seeds)) if between_seeds else None,
        intersections=[
            Intersection([names[column] for column in np.flatnonzero(patterns[i])], int(counts[i]))
            for i in np.lexsort((patterns.sum(1), -counts))
        ],
    )


class OverlapResults(Result):
    fix_sets: FixSets | None


def compute(run: RunData) -> OverlapResults:
    return OverlapResults(fix_sets(run.stratum, run.counted.ladders[GRAFTS], run.counted.resamples))
