"""What the samples alone say: pass@k and its extrapolation, greedy against one sample, and tries to a success."""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.rates.numbers import prior_of
from graft.analyses.table import NONE, RIGHT, WRONG, Table
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.records import Estimate
from graft.stats import bootstrap
from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval
from graft.stats.extrapolation import pass_at_k_range
from graft.stats.proportions import share
from graft.stats.rate_prior import RatePrior
from graft.stats.result import Result


class PassRate(Result):
    k: int
    value: float


class MeasuredPassRate(PassRate):
    low: float
    high: float


class ExtrapolatedPassRate(PassRate):
    """The value is the fit's. The bounds hold for any spread of rates that the counts allow."""

    low: float = 0.0
    high: float = 1.0


class PassAtK(Result):
    n: int
    samples: int
    measured: list[MeasuredPassRate]
    extrapolated: list[ExtrapolatedPassRate]


def pass_chances(right: NDArray[np.int_], samples: int, k: int) -> Floats:
    """1 - C(samples - right, k) / C(samples, k), for each count in `right`."""
    drawn = np.arange(k)
    by_count = 1 - (np.maximum(samples - np.arange(samples + 1)[:, None] - drawn, 0) / (samples - drawn)).prod(1)
    return np.asarray(by_count[right])


def extrapolate(right: NDArray[np.int_], samples: int, k: int, prior: RatePrior) -> ExtrapolatedPassRate:
    """Adds to the problems that are solved the share of the others that the fit expects further samples to solve."""
    unsolved = float(np.mean(right == 0))
    value = 1 - unsolved * (1 - prior.solved_after_misses(samples, k - samples))
    low, high = pass_at_k_range(right, samples, k)
    return ExtrapolatedPassRate(k, value, min(low, value), max(high, value))


def pass_at_k(table: Table, design: Design, seed: int = 0, prior: RatePrior | None = None) -> PassAtK | None:
    """Uses only the samples that every decided problem has: the stratum's extra ones would pull it down."""
    decided = table.complete(design.samples)
    if not decided.any():
        return None
    arms = list(takewhile(lambda arm: table.measured([arm])[decided].all(), table.samples))
    right, samples = table.right(arms)[decided].sum(1), len(arms)
    ks = sorted({*range(1, min(samples, 16) + 1), *(2**i for i in range(samples.bit_length())), design.k, samples})
    measured = [MeasuredPassRate(k, **vars(bootstrap.mean(pass_chances(right, samples, k), seed))) for k in ks]
    beyond = [extrapolate(right, samples, samples * 2**i, prior) for i in range(1, 5)] if prior else []
    return PassAtK(len(right), samples, measured, beyond)


class GreedyGap(Result):
    n: int
    greedy: float
    sample: float
    difference: Interval


def greedy_gap(table: Table, design: Design, seed: int = 0) -> GreedyGap | None:
    both = table.complete([*design.samples, GREEDY])
    if not table.represents(both, design.samples):
        return None
    greedy, sample = table.solved([GREEDY])[both], table.right(design.samples)[both].mean(1)
    return GreedyGap(len(greedy), float(greedy.mean()), float(sample.mean()), bootstrap.mean(greedy - sample, seed))


class Tries(Result):
    n: int
    solved: int
    censored: int
    median: int | None
    solved_by_try: list[float]
    wrong_stated_as_final: Estimate | None


class ProblemTries(Result):
    id: str
    tries: int
    censored: bool


class ListedTries(Tries):
    problems: list[ProblemTries]


def first_success(table: Table) -> tuple[NDArray[np.int_], Mask]:
    """Each problem's tries, and whether the last succeeded. An unknown sample ends the count, as running out does."""
    results = np.pad(table.result[:, table.columns(table.samples)], [(0, 0), (0, 1)], constant_values=-1)
    misses = (results == WRONG).argmin(1)
    solved = results[np.arange(len(results)), misses] == RIGHT
    return misses + solved, solved


def tries(table: Table) -> Tries | None:
    taken, solved = first_success(table.without_chosen_measures())
    if not taken.any():
        return None
    at_risk = np.bincount(taken)[:0:-1].cumsum()[::-1]
    by_try = 1 - np.cumprod(1 - np.bincount(taken, solved)[1:] / at_risk)  # Kaplan-Meier
    columns = table.columns(table.samples)
    wrong = (table.result[:, columns] == WRONG) & table.unconditional(table.samples)[:, None]
    committed = (table.answer != NONE) & (table.explicit | ~table.stopped)
    median = int(np.argmax(by_try >= 0.5 - 1e-12)) + 1 if by_try[-1] >= 0.5 - 1e-12 else None
    n, hits = int((taken > 0).sum()), int(solved.sum())
    return Tries(n, hits, n - hits, median, by_try.tolist(), share(committed[:, columns][wrong]))


class SamplingResults(Result):
    pass_at_k: PassAtK | None
    first_success: Tries | None
    greedy_vs_sample: GreedyGap | None


def compute(run: RunData) -> SamplingResults:
    fully_sampled = run.table.rows(run.fully_sampled)
    return SamplingResults(
        pass_at_k=pass_at_k(fully_sampled, run.counted, run.seed, prior_of(run)),
        first_success=tries(run.table),
        greedy_vs_sample=greedy_gap(fully_sampled, run.counted, run.seed),
    )


def pass_at_k_records(summary: Summary) -> Records:
    found = summary.of(SamplingResults).pass_at_k
    return records(found.measured if found else None)
