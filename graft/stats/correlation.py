"""Rank correlation, and predictions that never saw their own target."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from graft.stats.bootstrap import DRAWS, Floats, Interval

FOLDS = 5


def pearson(a: Floats, b: Floats) -> Floats:
    """Along the last axis; NaN where either side is constant."""
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    spread = np.sqrt((a * a).sum(-1) * (b * b).sum(-1))
    return np.asarray((a * b).sum(-1) / np.where(spread > 1e-12, spread, np.nan))


def spearman(scores: Floats, target: Floats, seed: int = 0) -> Interval | None:
    """On the problems that have both. `scores` may hold a row for each seed, whose correlations are averaged."""
    scores = np.atleast_2d(scores)
    known = np.isfinite(scores).all(0) & np.isfinite(target)
    scores, target, n = scores[:, known], target[known], int(known.sum())

    against, *levels = (np.unique(values, return_inverse=True)[1] for values in (target, *scores))

    def statistic(rows: NDArray[np.int_]) -> Floats:
        ranks = _ranks(against[rows])
        return np.asarray(np.mean([pearson(_ranks(level[rows]), ranks) for level in levels], axis=0))

    if n < 4 or np.isnan(value := float(statistic(np.arange(n)[None])[0])):
        return None
    rng, batches = np.random.default_rng(seed), min(max(200_000 // n, 10), DRAWS // 20)
    drawn = np.concatenate([statistic(rng.integers(n, size=(20, n))) for _ in range(batches)])
    return Interval(value, *np.nanquantile(drawn, [0.025, 0.975]).tolist())


def _ranks(levels: NDArray[np.int_]) -> Floats:
    """Each row's ranks, with ties averaged. They are counted, since sorting each draw is not linear."""
    ranks = np.empty(levels.shape)
    for row, level in zip(ranks, levels, strict=True):
        counts = np.bincount(level)
        row[:] = (counts.cumsum() - (counts - 1) / 2)[level]
    return ranks


def folds(groups: NDArray[np.int_], seed: int) -> Iterator[tuple[NDArray[np.int_], NDArray[np.int_]]]:
    """(training rows, held-out rows), with each of `groups`, numbered from 0, on one side."""
    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
    for held in np.unique(fold):
        yield np.flatnonzero(fold != held), np.flatnonzero(fold == held)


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
