"""Rank correlation, and predictions that never saw their own target."""

import warnings
from collections.abc import Iterator

import numpy as np
import scipy
from numpy.typing import NDArray

from graft.stats.arrays import Floats
from graft.stats.bootstrap import DRAWS, Interval

FOLDS = 5
_RANKED_AT_ONCE = 100_000  # values: each call to scipy has a fixed cost


def pearson(a: Floats, b: Floats) -> Floats:
    """Along the last axis; NaN where either side is constant."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scipy.stats.DegenerateDataWarning)
        correlation = scipy.stats.pearsonr(a, b, axis=-1).statistic
    spread = a.std(-1) * b.std(-1) * a.shape[-1]
    return np.where(spread > 1e-12, correlation, np.nan)  # rounding alone can make a constant vary


def spearman(scores: Floats, target: Floats, seed: int = 0) -> Interval | None:
    """On the problems that have both. `scores` may hold a row for each seed, whose correlations are averaged."""
    scores = np.atleast_2d(scores)
    known = np.isfinite(scores).all(0) & np.isfinite(target)
    scores, target, n = scores[:, known], target[known], int(known.sum())

    def statistic(rows: NDArray[np.int_]) -> Floats:
        ranks = scipy.stats.rankdata(target[rows], axis=-1)
        by_seed = [pearson(scipy.stats.rankdata(row[rows], axis=-1), ranks) for row in scores]
        return np.asarray(np.mean(by_seed, axis=0))

    if n < 4 or np.isnan(value := float(statistic(np.arange(n)[None])[0])):
        return None
    rng = np.random.default_rng(seed)
    draws = 20 * min(max(200_000 // n, 10), DRAWS // 20)  # fewer for many problems
    at_once = max(_RANKED_AT_ONCE // n, 20)
    sizes = [min(at_once, draws - start) for start in range(0, draws, at_once)]
    drawn = np.concatenate([statistic(rng.integers(n, size=(size, n))) for size in sizes])
    return Interval(value, *np.nanquantile(drawn, [0.025, 0.975]).tolist())


def folds(groups: NDArray[np.int_], seed: int) -> Iterator[tuple[NDArray[np.int_], NDArray[np.int_]]]:
    """(training rows, held-out rows), with each of `groups`, numbered from 0, on one side."""
    from sklearn.model_selection import PredefinedSplit

    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
    yield from PredefinedSplit(fold).split()


def linear_fit(features: Floats, target: Floats, train: NDArray[np.int_]) -> Floats:
    """Every row's predicted departure from the training mean. An unknown feature counts as average."""
    known = np.isfinite(features)
    means = np.where(known, features, 0)[train].sum(0) / np.maximum(known[train].sum(0), 1)
    centred = np.where(known, features - means, 0)
    return np.asarray(centred @ np.linalg.lstsq(centred[train], target[train] - target[train].mean())[0])


def comparable(departures: Floats) -> Floats:
    """One fold's predicted departures from its training mean, fit to be ranked with other folds'.

    A fold's training mean is low just where its own targets are high, and its model is boldest where its own targets
    disagree. Either would give a negative correlation where there is no signal.
    """
    return np.asarray(departures / (np.sqrt((departures**2).mean()) or 1))


def cross_fitted(features: Floats, target: Floats, seed: int, for_ranking: bool = False) -> Floats:
    """A linear model's held-out predictions."""
    predicted = np.empty(len(target))
    for train, held in folds(np.arange(len(target)), seed):
        departures = linear_fit(features, target, train)[held]
        predicted[held] = comparable(departures) if for_ranking else departures + target[train].mean()
    return predicted
