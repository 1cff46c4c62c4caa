"""Twins beside their originals: what every fragility analysis reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from graft.analyses.table import Table
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm, samples
from graft.records import BASELINES
from graft.stats.arrays import Floats, Mask


@dataclass(frozen=True)
class Twins:
    originals: Table
    table: Table  # a row a twin, each original's in the order that they were dealt
    parent: NDArray[np.int_]  # its original's row
    rewrite: NDArray[np.str_]
    by_text: bool = False  # whether each problem's text alone decided which twins it has

    @cached_property
    def label(self) -> Arm:
        """The one chain that says whether a text is solved: greedy, or a sample where twins came without it."""
        sampled = self.table.complete([SampleArm(0)]).any()
        return SampleArm(0) if sampled and not self.table.complete([GREEDY]).any() else GREEDY

    @cached_property
    def samples(self) -> list[Arm]:
        """Those that most sampled twins have."""
        table, sampled = self.table, self.table.complete([SampleArm(0)])
        return list(takewhile(lambda arm: 2 * table.complete([arm])[sampled].sum() > sampled.sum(), table.samples))

    @cached_property
    def solvable(self) -> Mask:
        return self.originals.solved([self.label])

    @cached_property
    def dealt(self) -> Mask:
        """All but the baselines."""
        return ~np.isin(self.rewrite, BASELINES)

    @cached_property
    def rewrites(self) -> list[str]:
        return sorted(dict.fromkeys(self.rewrite.tolist()), key=lambda name: (name in BASELINES, name))

    def paired(self, arms: Sequence[Arm]) -> Mask:
        """The twins that, like their original, are known to be right or wrong in all of `arms`."""
        return self.table.complete(arms) & self.originals.measured(arms)[self.parent]

    def counts(self, keep: Mask) -> NDArray[np.int_]:
        return np.bincount(self.parent[keep], minlength=len(self.originals))

    def means(self, values: NDArray[np.float64] | Mask, keep: Mask) -> Floats:
        """For each original, the mean of `values` over its twins in `keep`; NaN if it has none."""
        counts = self.counts(keep)
        sums = np.bincount(self.parent[keep], values[keep], len(self.originals))
        return np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0)

    def centred(self, values: Floats, keep: Mask) -> Floats:
        """`values` as if every rewrite were as harsh, since the mix of rewrites differs between problems."""
        kinds = np.unique(self.rewrite, return_inverse=True)[1]
        sums, counts = (np.bincount(kinds[keep], weights, kinds.max() + 1) for weights in (values[keep], None))
        return np.asarray(values - (sums / np.maximum(counts, 1))[kinds] + sums.sum() / max(counts.sum(), 1))

    def places(self, keep: Mask, order: Floats | None = None) -> NDArray[np.int_]:
        """Each twin's number, from 0, among its original's twins in `keep`; -1 for the others."""
        rows = np.flatnonzero(keep)
        rows = rows[np.lexsort((rows if order is None else order[rows], self.parent[rows]))]
        places = np.full(len(keep), -1)
        places[rows] = np.arange(len(rows)) - np.searchsorted(self.parent[rows], self.parent[rows])
        return places

    def of(self, rows: NDArray[np.int_]) -> "Twins":
        """Only the originals at `rows`."""
        new = np.full(len(self.originals), -1)
        new[rows] = np.arange(len(rows))
        keep = new[self.parent] >= 0
        tables = self.originals.rows(rows), self.table.rows(keep)
        return Twins(*tables, new[self.parent][keep], self.rewrite[keep], self.by_text)


def wording_arms(design: Design) -> list[Arm]:
    """Gives the arms on which a twin and its original are compared."""
    return [GREEDY, *samples(design.study.twin_samples)]
