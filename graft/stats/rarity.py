"""Whether grafts reach problems that many samples never do, and what every kind of retry gets for its tokens."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.records import Estimate
from graft.stats.proportions import ALPHA, Paired, holm, share
from graft.stats.recounts import stated
from graft.stats.recovery import Point, curve, recovered, versus
from graft.stats.result import Result
from graft.stats.table import Mask, Table

_DRAWS = 20_000
GAP = 0.2  # between the two shares, for the size that an answer needs


class Rarity(Result):
    depth: int
    n: int
    reached: Estimate | None  # by the deep samples
    rare: dict[str, Estimate | None]  # by kind of retry: the share of its recoveries that those never reach
    p: float | None  # one-sided, that it is higher for grafts than for resamples
    blind_spot: bool
    stratum_needed: int | None  # for 80% power at a gap of 20 points


class Rival(Result):
    kind: str  # fork, hot or hint:F
    recovered: Estimate | None  # for a hint, which has seen part of the solution: solved
    curve: list[Point]
    against_grafts: Paired | None
    p_holm: float | None
    stated: Paired | None  # against grafts, with stated answers alone


def _retries(design: Design) -> dict[str, Sequence[Arm]]:
    ladders = design.ladders | design.rivals
    return {kind: arms[: design.chains] for kind, arms in ladders.items() if arms and not arms[0].told}


def rarity(stratum: Table, design: Design, seed: int = 0) -> Rarity | None:
    if not design.study.depth:
        return None
    ladders = _retries(design)
    pair = [arm for kind in ("grafts", "resample") for arm in ladders.get(kind, ())]
    rows = stratum.rows(stratum.complete([*design.deep_samples, *pair]))
    rare = ~rows.solved(design.deep_samples)
    shares = {kind: share(rare[rows.complete(arms) & rows.solved(arms)]) for kind, arms in ladders.items()}
    p = needed = None
    if len(rows) and {"grafts", "resample"} <= ladders.keys():
        grafts, resamples = rows.solved(ladders["grafts"]), rows.solved(ladders["resample"])
        p, needed = _swapped(grafts, resamples, rare, seed), _needed(grafts, resamples, rare)
    return Rarity(design.study.depth, len(rows), share(~rare), shares, p, p is not None and p < ALPHA, needed)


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


def rivals(stratum: Table, design: Design, golds: NDArray[np.int32]) -> list[Rival]:
    ladders = {kind: arms[: design.chains] for kind, arms in design.rivals.items()}
    grafts, strict = design.ladders["grafts"][: design.chains], stated(stratum)
    tests = [versus(stratum, grafts, arms) for arms in ladders.values()]
    return [
        Rival(kind, recovered(stratum, arms), curve(stratum, arms, golds), test, p, versus(strict, grafts, arms))
        for (kind, arms), test, p in zip(ladders.items(), tests, holm([t.p if t else None for t in tests]), strict=True)
    ]
