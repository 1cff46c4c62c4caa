"""Where the chance of a right answer falls along a wrong chain, and whether luck would give such a fall."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from math import comb

from graft.records import Estimate
from graft.stats.proportions import ALPHA
from graft.stats.result import Result


class Boundary(Result):
    step: int  # tokens before it
    text: str  # from here to the next
    success: Estimate | None  # of the samples from here; None if none could be graded
    cut_off: int


class Fall(Result):
    start: int  # steps
    end: int
    text: str
    before: Estimate
    after: Estimate | None  # None at the chain's end, which is known to be wrong
    size: float
    p: float  # of so large a fall at any of the boundaries, had the rate fallen at none
    beyond_chance: bool


class Turn(Result):
    """One graft where the fall starts, decoded greedily."""

    layer: int
    graft: str
    correct: bool | None
    answer: str | None


class Turning(Result):
    ungrafted: bool | None  # whether greedy from there is right with no graft
    samples: Estimate | None  # fresh ones, since those that chose the place are biased upward
    grafts: list[Turn]
    blocks: list[int]  # at which a graft is right where greedy from there is wrong


class Located(Result):
    problem: str
    arm: str
    answer: str | None
    gold: str
    tokens: int
    sentences: int
    boundaries: list[Boundary]
    fall: Fall | None  # None if no sample is right
    turning: Turning | None
    warnings: list[str]

    def rate_at(self, boundary: Boundary) -> Estimate | None:
        """Gives a step's one rate. At the fall it is the fresh samples', since a high draw chose that step."""
        if self.fall and self.turning and self.turning.samples and boundary.step == self.fall.start:
            return self.turning.samples
        return boundary.success


def largest_fall(boundaries: Sequence[Boundary], length: int) -> Fall | None:
    """Between neighbours, the earliest on a tie. The chain's end counts as one more boundary, where all are wrong."""
    known = [(b.step, b.success) for b in boundaries if b.success]
    if not any(success.hits for _, success in known):
        return None
    counts = [(success.hits, success.n) for _, success in known]
    index, size, p = largest_of([*counts, (0, counts[-1][1])])
    (start, before), (end, after) = known[index], [*known, (length, None)][index + 1]
    text = "".join(b.text for b in boundaries if start <= b.step < end)
    return Fall(start, end, text, before, after, size, p, p < ALPHA)


def largest_of(counts: Sequence[tuple[int, int]]) -> tuple[int, float, float]:
    """From (right, n) at each place: the place before the largest fall, its size and its p.

    Each pair's chance of such a fall is exact, given how many of its samples are right, as in Fisher's test. Their sum
    allows for taking the largest. Unlike a shuffle of the whole curve, it holds however the rate differs elsewhere.
    """
    pairs = list(pairwise(counts))
    falls = [Fraction(*before) - Fraction(*after) for before, after in pairs]
    size, p = max(falls), 0.0
    for (a, m), (b, n) in pairs:
        right = a + b
        shares = (x for x in range(min(m, right) + 1) if Fraction(x * n - (right - x) * m, m * n) >= size)
        p += sum(comb(m, x) * comb(n, right - x) for x in shares) / comb(m + n, right)
    return falls.index(size), float(size), min(p, 1.0)
