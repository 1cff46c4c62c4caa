"""Whether grafts reach problems that many samples never do."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from graft.analyses.data import RunData
from graft.analyses.table import Table
from graft.arms.base import Arm
from graft.arms.design import GRAFTS, RESAMPLE, Design
from graft.arms.needs import Group, Need
from graft.arms.sample import samples
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.bootstrap import Interval
from graft.stats.proportions import ALPHA, share, share_difference
from graft.stats.result import Result

_DRAWS = 20_000
GAP = 0.2  # between the two shares, for the size that an answer needs


class Rarity(Result):
    depth: int
    n: int
    reached: Estimate | None  # by the deep samples, of the problems that get them whatever their retries did
    rare: dict[str, Estimate | None]  # by kind of retry: the share of its recoveries that those never reach
    p: float | None  # one-sided, that it is higher for grafts than for resamples
    blind_spot: bool
    stratum_needed: int | None  # for 80% power at a gap of 20 points
    difference: Interval | None = None  # the grafts' share less the resamples'


def _retries(design: Design) -> dict[str, Sequence[Arm]]:
    return {kind: arms[: design.chains] for kind, arms in design.ladders.items() if arms and not arms[0].told}


def rarity(stratum: Table, design: Design, seed: int = 0) -> Rarity | None:
    if not design.study.depth:
        return None
    ladders = _retries(design)
    pair = [arm for kind in (GRAFTS, RESAMPLE) for arm in ladders.get(kind, ())]
    deep = deep_samples(design)
    # `--sequential` draws no deep samples of a problem that no retry recovers, since neither share counts it.
    spared = ~stratum.unconditional(deep) & ~stratum.solved([arm for arms in ladders.values() for arm in arms])
    rows = stratum.rows(stratum.complete(pair) & (stratum.decided(deep) | spared))
    rare = ~rows.solved(deep)
    shares = {kind: share(rare[rows.complete(arms) & rows.solved(arms)]) for kind, arms in ladders.items()}
    p = needed = difference = None
    if len(rows) and {GRAFTS, RESAMPLE} <= ladders.keys():
        grafts, resamples = rows.solved(ladders[GRAFTS]), rows.solved(ladders[RESAMPLE])
        p, needed = _swapped(grafts, resamples, rare, seed), _needed(grafts, resamples, rare)
        difference = share_difference(rare, grafts, resamples)
    return Rarity(
        depth=design.study.depth,
        n=len(rows),
        reached=share(~rare[rows.unconditional(deep)]),
        rare=shares,
        p=p,
        blind_spot=p is not None and p < ALPHA,
        stratum_needed=needed,
        difference=difference,
    )


def _swapped(grafts: Mask, resamples: Mask, rare: Mask, seed: int) -> float | None:
    """If grafts are only more samples, a problem that just one kind recovers is as likely to be either's."""
    if not grafts.any() or not resamples.any():
        return None

    def counts(which: Mask) -> NDArray[np.int_]:
        return np.array([(which & rare).sum(), (which & ~rare).sum()])

    both, either = counts(grafts & resamples), counts(grafts ^ resamples)
    ours = np.vstack([counts(grafts & ~resamples), np.random.default_rng(seed).binomial(either, 0.5, (_DRAWS, 2))])
    first, second = (side[:, 0] / np.maximum(side.sum(1), 1) for side in (both + ours, both + either - ours))
    return float(np.mean(first - second >= first[0] - second[0] - 1e-12))


def _needed(grafts: Mask, resamples: Mask, rare: Mask) -> int:
    """From the spread of a difference of two shares, with rates smoothed as if one more problem went each way."""
    usual = min(max(((resamples & rare).sum() + 1) / (resamples.sum() + 2), GAP / 2), 1 - GAP)
    variance = sum(
        rate * (1 - rate) * (len(rare) + 2) / (side.sum() + 1)
        for rate, side in ((usual + GAP, grafts), (usual, resamples))
    )
    return math.ceil(variance * (float(ndtri(1 - ALPHA) + ndtri(0.8)) / GAP) ** 2)


def deep_samples(design: Design) -> list[Arm]:
    """Gives the test's samples. They are apart from the resamples, whose recoveries they judge."""
    return samples(design.study.depth, start=2 * design.k)


def needs(design: Design) -> Iterator[Need]:
    yield Need(Group.DEEP, deep_samples(design))


class RarityResults(Result):
    rarity: Rarity | None = None


def compute(run: RunData) -> RarityResults:
    return RarityResults(rarity(run.stratum, run.counted, run.seed))
