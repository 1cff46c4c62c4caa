"""Seeded percentile intervals from resampling problems."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from graft.stats.arrays import Floats
from graft.stats.result import Result

DRAWS = 2000


class Interval(Result):
    value: float
    low: float
    high: float


def from_counts(counts: ArrayLike, statistic: Callable[[Floats], Floats], seed: int = 0) -> Interval:
    """`counts` is how many problems are of each kind, and `statistic` maps [draws, kinds] of such to [draws].

    Drawing the counts equals drawing the problems, and costs the same for any number of them.
    """
    observed = np.asarray(counts, float)
    draws = np.random.default_rng(seed).multinomial(int(observed.sum()), observed / observed.sum(), DRAWS)
    low, high = np.quantile(statistic(draws.astype(float)), [0.025, 0.975])
    return Interval(float(statistic(observed[None])[0]), float(low), float(high))


def means(values: Floats, seed: int = 0) -> Floats:
    """[value, low, high] of `mean` for each entry of `values` [problems, ...], on the same draws."""
    rng, n, flat = np.random.default_rng(seed), len(values), values.reshape(len(values), -1)
    drawn = np.concatenate([rng.multinomial(n, np.full(n, 1 / n), 100) @ flat / n for _ in range(DRAWS // 100)])
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0).reshape(2, *values.shape[1:])
    return np.stack([values.mean(0), low, high])


def mean(values: ArrayLike, seed: int = 0) -> Interval:
    kinds, counts = np.unique(values, return_counts=True)
    if len(kinds) > 100:
        return Interval(*means(np.asarray(values, float), seed).tolist())
    return from_counts(counts, lambda drawn: drawn @ kinds / counts.sum(), seed)
