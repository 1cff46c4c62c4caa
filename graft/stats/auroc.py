"""Cross-validated AUROC. Only rows of one fold are compared, since two folds' models have different scales."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval

# Held-out scores are not independent: with nothing to learn, each pair counts twice, as each trains the other's model.
_WIDER = 2**0.5


def wins(scores: Floats, labels: Mask) -> Floats:
    """Counts the pairs in which the positive has the higher score, along the last axis. A tie is a half."""
    positives = labels.sum(-1)
    ranks = scipy.stats.rankdata(scores, axis=-1)
    return np.asarray((ranks * labels).sum(-1) - positives * (positives + 1) / 2)


def pairs(labels: Mask) -> Floats:
    return np.asarray(labels.sum(-1) * (~labels).sum(-1), float)


def share_won(won: Floats, compared: Floats) -> Floats:
    """Gives the AUROC, which is a half where nothing was compared."""
    return np.where(compared > 0, won / np.maximum(compared, 1), 0.5)


@dataclass(frozen=True)
class Auroc:
    """An AUROC with each group's influence on it: DeLong's method, for rows that come in groups."""

    value: float
    influence: Floats

    @staticmethod
    def of(scores: Floats, labels: Mask, folds: NDArray[np.int_], groups: NDArray[np.int_]) -> "Auroc":
        won = np.zeros(len(labels))  # of the pairs that each row is in
        compared = np.zeros(len(labels))
        for fold in np.unique(folds):
            positive = np.flatnonzero((folds == fold) & labels)
            negative = np.flatnonzero((folds == fold) & ~labels)
            won[positive] = _below(scores[positive], scores[negative])
            won[negative] = len(positive) - _below(scores[negative], scores[positive])
            compared[positive] = len(negative)
            compared[negative] = len(positive)
        total = compared[labels].sum()
        value = float(share_won(won[labels].sum(), total))
        group_numbers = np.unique(groups, return_inverse=True)[1]
        return Auroc(value, np.bincount(group_numbers, won - value * compared) / max(total, 1))

    def interval(self) -> Interval:
        return _interval(self.value, self.influence, 0)

    def lead_over(self, other: "Auroc") -> Interval:
        """Gives the paired difference from another ranking of the same rows."""
        return _interval(self.value - other.value, self.influence - other.influence, -1)


def _below(scores: Floats, others: Floats) -> Floats:
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2


def _interval(value: float, influence: Floats, least: float) -> Interval:
    groups = len(influence)
    error = np.sqrt((influence**2).sum() * groups / (groups - 1))
    margin = float(_WIDER * scipy.stats.t.ppf(0.975, groups - 1) * error)
    return Interval(value, max(value - margin, least), min(value + margin, 1))
