"""Intervals and tests for shares."""

import math
from collections.abc import Sequence

from scipy.special import bdtr, ndtri

from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.bootstrap import Interval
from graft.stats.result import Result

Z = float(ndtri(0.975))
ALPHA = 0.05


class Rate(Result):
    """A mean of problems' own shares, with its 95% interval."""

    n: int
    rate: float
    low: float
    high: float


def wilson(hits: int, n: int) -> Estimate | None:
    """None when there is nothing to estimate from."""
    if not n:
        return None
    centre = (hits + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(hits * (n - hits) / n + Z**2 / 4) / (n + Z**2)
    return Estimate(hits, n, hits / n, centre - half if hits else 0.0, centre + half if hits < n else 1.0)


def share(hits: Mask) -> Estimate | None:
    return wilson(int(hits.sum()), len(hits))


def known_share(hits: Mask) -> Estimate:
    """Of `hits` that are known not to be empty."""
    found = share(hits)
    assert found
    return found


def share_difference(hits: Mask, first: Mask, second: Mask) -> Interval | None:
    """The share of `hits` among the cases in `first`, less that among those in `second`. The groups may overlap.

    It joins the two Wilson intervals as Newcombe does, with the correlation that the shared cases give.
    """
    a, b = share(hits[first]), share(hits[second])
    if not a or not b:
        return None
    shared = hits[first & second]
    spread = math.sqrt(a.rate * (1 - a.rate) * b.rate * (1 - b.rate))
    products = float(((shared - a.rate) * (shared - b.rate)).sum())
    # Two more cases a group shrink it, or a few cases that are all shared would leave the interval no width.
    correlation = products / spread / math.sqrt((a.n + 2) * (b.n + 2)) if spread else 0.0

    def joined(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    gap = a.rate - b.rate
    return Interval(gap, gap - joined(a.rate - a.low, b.high - b.rate), gap + joined(a.high - a.rate, b.rate - b.low))


class McNemar(Result):
    """Two outcomes of the same cases, set against each other."""

    n: int
    only_first: int
    only_second: int
    p: float  # exact two-sided McNemar


def mcnemar(first: Mask, second: Mask) -> McNemar | None:
    if not len(first):
        return None
    wins = int((first & ~second).sum())
    losses = int((second & ~first).sum())
    p = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins != losses else 1.0
    return McNemar(len(first), wins, losses, p)


def pairs_needed(disagreements: int, n: int, difference: float = 0.05, power: float = 0.8) -> int:
    """The number of pairs at which McNemar's test finds `difference`, given the disagreements among `n` pairs."""
    # Smoothed, since a few pairs may hold no disagreement at all.
    discordant = max((disagreements + 1) / (n + 2), difference)
    spread = Z * math.sqrt(discordant) + float(ndtri(power)) * math.sqrt(discordant - difference**2)
    # The second term allows for the exact test's caution, as a continuity correction does.
    return math.ceil((spread / difference) ** 2 + 2 / difference)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction over the tests that were made."""
    ranked = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    corrected, highest = list(ps), 0.0
    for rank, (p, index) in enumerate(ranked):
        corrected[index] = highest = max(highest, min(1.0, p * (len(ranked) - rank)))
    return corrected
