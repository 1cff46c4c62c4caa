"""The difference of means and ridge regression, fitted in closed form for many labellings at once."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from graft.stats.arrays import Floats, Mask


def spread_of(features: Floats) -> Floats:
    """Gives each feature's standard deviation; 1 for a constant one, so that rounding is not scaled up."""
    spread = features.std(0)
    return np.where(spread > 1e-6 * np.abs(features).max(0), spread, 1)


class FoldedProbe:
    """A linear probe that can be fitted without any of its folds. Each fold's sums are taken only once."""

    def __init__(self, features: Floats, labels: Mask, folds: NDArray[np.int_], penalty: float | None) -> None:
        """`labels` is [labellings, rows]. With no `penalty`, the weights lie along the difference of the means."""
        self._penalty = penalty
        features = features - features.mean(0)
        if penalty is not None and features.shape[1] > len(features):
            # Ridge sees only inner products, so a root of the Gram matrix gives the same scores with fewer columns.
            values, vectors = np.linalg.eigh(features @ features.T)
            features = vectors * np.sqrt(values.clip(0))
        members = [folds == fold for fold in range(folds.max() + 1)]
        self._features = [features[rows] for rows in members]
        self._positives = [labels[:, rows].sum(1) for rows in members]
        self._sums = [part.sum(0) for part in self._features]
        self._positive_sums = [labels[:, rows] @ part for rows, part in zip(members, self._features, strict=True)]
        self._products = [] if penalty is None else [part.T @ part for part in self._features]

    def held_out_scores(self, held: Sequence[int]) -> list[Floats]:
        """Fits on all other folds, and gives [labellings, rows] for each fold in `held`."""
        training = [fold for fold in range(len(self._features)) if fold not in held]
        count = sum(len(self._features[fold]) for fold in training)
        mean = np.sum([self._sums[fold] for fold in training], 0) / count
        positives = np.sum([self._positives[fold] for fold in training], 0)
        weights = sum(self._positive_sums[fold] for fold in training) - np.outer(positives, mean)
        weights[positives == count] = 0  # one class alone teaches nothing, but rounding would
        if self._penalty is not None:
            scatter = sum(self._products[fold] for fold in training) - count * np.outer(mean, mean)
            scatter[np.diag_indices_from(scatter)] += self._penalty
            factor = scipy.linalg.cho_factor(scatter, overwrite_a=True, check_finite=False)
            weights = scipy.linalg.cho_solve(factor, weights.T, check_finite=False).T
        return [weights @ self._features[fold].T for fold in held]
