"""Which of a run's problems a direction is fitted on, and on which side each is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graft.analyses.data import RunData
from graft.analyses.direction.results import LabelContrast, side_names
from graft.errors import GraftError
from graft.problems.siblings import sibling_groups
from graft.records import Problem, digest
from graft.stats.arrays import Mask

FEWEST = 10  # problems on each side


@dataclass(frozen=True)
class Sides:
    """Each mask has a row for each of the run's problems."""

    positive: Mask
    negative: Mask
    condition: str | None = None
    against: str | None = None


@dataclass(frozen=True)
class Labelled:
    """The problems of a fit, in an order that depends on their content alone."""

    problems: list[Problem]
    labels: Mask
    groups: NDArray[np.int_]
    contrast: LabelContrast


def labelled(run: RunData, sides: Sides, hold_out: float, unreadable: Sequence[int] = ()) -> Labelled:
    """`hold_out` is the share of the problems to keep out of the fit, and `unreadable` lists rows with no states."""
    ranks = np.argsort([digest("direction", run.seed, problem.key) for problem in run.problems]).argsort()
    groups = _by_first_rank(sibling_groups([*run.problems, *run.twins])[: len(run.problems)], ranks)
    held = _held_out(groups, hold_out, run.seed)
    used = (sides.positive | sides.negative) & ~held
    used[list(unreadable)] = False
    rows = np.flatnonzero(used)
    rows = rows[ranks[rows].argsort()]
    labels = sides.positive[rows]
    contrast = LabelContrast(
        condition=sides.condition,
        against=sides.against,
        positives=int(labels.sum()),
        negatives=int((~labels).sum()),
        groups=len(np.unique(groups[rows])),
        held_out=int(held.sum()),
        held_out_stratum=int((held & run.table.failed(run.design.samples)).sum()),
        unused=int((~used & ~held).sum()),
    )
    _check_sizes(run, contrast)
    return Labelled([run.problems[row] for row in rows], labels, groups[rows], contrast)


def _by_first_rank(groups: NDArray[np.int_], ranks: NDArray[np.int_]) -> NDArray[np.int_]:
    """Numbers the groups from 0, in the order of their first members."""
    first = np.full(groups.max() + 1, len(ranks))
    np.minimum.at(first, groups, ranks)
    return np.asarray(np.unique(first[groups], return_inverse=True)[1])


def _held_out(groups: NDArray[np.int_], share: float, seed: int) -> Mask:
    """Takes whole groups in a seeded order, passing over any that would exceed the share. It reads no outcome."""
    sizes = np.bincount(groups)
    room = round(share * len(groups))
    is_held = np.zeros(len(sizes), bool)
    for group in np.random.default_rng([seed, 1]).permutation(len(sizes)):
        if sizes[group] <= room:
            is_held[group] = True
            room -= sizes[group]
    if share and not is_held.any():
        raise GraftError(
            f"Siblings are held out together, and the smallest group of them has {sizes.min():,} of the "
            f"{len(groups):,} problems, more than --hold-out {share:g}. Raise it, or steer on other --data."
        )
    return is_held[groups]


def _check_sizes(run: RunData, contrast: LabelContrast) -> None:
    if min(contrast.positives, contrast.negatives) >= FEWEST:
        return
    positive, negative = side_names(contrast)
    mend = "Lower --hold-out, or add problems." if contrast.held_out else "Add problems, or give another --contrast."
    if contrast.unused:
        mend = f"Another {contrast.unused:,} are undecided or on neither side. {mend}"
    raise GraftError(
        f"A direction needs at least {FEWEST} problems on each side, and {run.path} has {contrast.positives:,} "
        f"{positive} and {contrast.negatives:,} {negative} to fit on. {mend}"
    )
