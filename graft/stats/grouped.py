"""Folds and shuffles for rows that come in groups, whose labels may go together."""

import numpy as np
from numpy.typing import NDArray

from graft.stats.arrays import Mask
from graft.stats.correlation import FOLDS


def even_folds(groups: NDArray[np.int_], seed: int) -> NDArray[np.int_]:
    """Gives each row's fold, with each group whole. No label is read, so the same folds serve every shuffle."""
    from sklearn.model_selection import GroupKFold

    # GroupKFold evens out the folds' sizes only if it does not shuffle, so the groups get seeded numbers instead.
    renumbered = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
    folds = np.empty(len(groups), int)
    for fold, (_, held) in enumerate(GroupKFold(FOLDS).split(groups, groups=renumbered)):
        folds[held] = fold
    return folds


def shuffled_labels(labels: Mask, groups: NDArray[np.int_], count: int, seed: int) -> Mask:
    """Gives [count, rows], in which groups of one size have traded their labels, each in a new order.

    Shuffling single rows would break up groups that share a label, and chance would then look smaller than it is.
    """
    rng = np.random.default_rng(seed).spawn(1)[0]  # apart from the folds, which have the same seed
    sizes = np.bincount(groups)[groups]
    by_group = np.argsort(groups, kind="stable")
    shuffled = np.empty((count, len(labels)), bool)
    for size in np.unique(sizes):
        rows = by_group[sizes[by_group] == size].reshape(-1, size)
        traded = rng.permuted(np.tile(np.arange(len(rows)), (count, 1)), axis=1)
        shuffled[:, rows] = rng.permuted(labels[rows][traded], axis=2)
    return shuffled
