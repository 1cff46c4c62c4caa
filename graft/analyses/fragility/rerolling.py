"""Any change of wording rolls the dice again. What twins lose beyond that is the effect of the wording."""

import numpy as np

from graft.analyses.fragility.twins import Twins, wording_arms
from graft.arms.design import Design
from graft.stats import bootstrap
from graft.stats.arrays import Floats, Mask
from graft.stats.proportions import ALPHA, Rate


def counted(twins: Twins) -> Mask:
    """The twins with a grade and a solvable original."""
    return twins.table.complete([twins.label]) & twins.solvable[twins.parent]


def own_misses(twins: Twins, design: Design) -> Floats:
    """Each original's miss rate, without the sample that called it solvable, or those drawn because others missed."""
    drawn = {*design.samples, *wording_arms(design)}
    arms = [arm for arm in twins.originals.arms if arm in drawn and arm.sampled and arm != twins.label]
    return twins.originals.miss_rate(arms)


def centred_ccd(twins: Twins, less: Floats | None = None) -> Floats:
    """CCD, `less` a rate for each original, with every twin centred on its rewrite's mean."""
    values = twins.table.failed([twins.label]).astype(float) - (0.0 if less is None else less[twins.parent])
    keep = counted(twins) & twins.dealt & np.isfinite(values)
    plain = twins.means(values, keep)
    shift = twins.means(twins.centred(values, keep), keep) - plain
    # In steps of half a twin: noise in the rewrites' means would else rank tied problems by their mix alone.
    steps = 2 * np.maximum(twins.counts(keep), 1)
    return np.asarray((plain + (shift * steps).round() / steps).round(12))


def mean_gap(gaps: Floats, seed: int) -> Rate | None:
    if not len(gaps := gaps[np.isfinite(gaps)].round(12)):
        return None
    found, n = bootstrap.mean(gaps, seed), len(gaps)
    if np.ptp(gaps):
        return Rate(n, found.value, found.low, found.high)
    unseen = 1 - (ALPHA / 2) ** (1 / n)  # this share of problems could differ, and all have been missed
    return Rate(n, found.value, found.value - unseen * (1 + found.value), found.value + unseen * (1 - found.value))
