"""What became of the early zeros: the problems with no right sample at their first visit."""

import numpy as np

from graft.analyses.data import RunData
from graft.analyses.history.visits import Visits, visits_of
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.changes import BLOCK
from graft.stats.proportions import wilson
from graft.stats.rate_prior import chances_after_misses, plausible_priors, shows_spread
from graft.stats.result import Result

_REPLAYS = 64  # of the next visit, under each refit of the prior


class Frozen(Result):
    """How many early zeros a model that had not changed would solve at their next visit."""

    expected: float
    low: int  # the count lies between these 19 times in 20
    high: int


class VisitPoint(Result):
    """All problems at their own first visit, or second, and so on."""

    visit: int  # from 1
    problems: int  # those that have this visit
    zeros: int  # the early zeros among them
    zeros_solved: int  # the early zeros that were solved at this visit or before
    zeros_accuracy: float | None
    others_accuracy: float | None


class Training(Result):
    steps: int
    first_step: int
    last_step: int
    visits: int
    problems: int
    zero_at_first: int
    solved_later: Estimate | None  # this and the next two are of the early zeros that were visited again
    solved_at_next_visit: Estimate | None
    solved_at_last_visit: Estimate | None
    frozen: Frozen | None  # None if too few first visits have two samples
    tested: int  # the problems with enough visits to be called improved or forgotten
    improved: int
    forgotten: int
    by_visit: list[VisitPoint]


def frozen_model(visits: Visits, next_visits: Mask, seed: int) -> Frozen | None:
    """Foretells the early zeros' `next_visits` from first visits alone, under each prior that fits those."""
    after = np.flatnonzero(next_visits)
    if not len(after):
        return None
    # A problem that was first seen after all of these met a model that had been trained for longer.
    first = (visits.number == 0) & (visits.step <= visits.step[after - 1].max())
    if not shows_spread(visits.samples[first]):
        return None
    refits = plausible_priors(visits.right[first], visits.samples[first])
    sizes, problems = np.unique([visits.samples[after - 1], visits.samples[after]], axis=1, return_counts=True)
    chances = np.array([chances_after_misses(refits, misses, more) for misses, more in sizes.T]).T.clip(0, 1)
    solved = np.random.default_rng(seed).binomial(problems, chances, (_REPLAYS, *chances.shape)).sum(-1)
    low, high = np.quantile(solved, [0.025, 0.975], method="inverted_cdf")
    return Frozen(float((chances @ problems).mean()), int(low), int(high))


def by_visit(visits: Visits, of_zero: Mask) -> list[VisitPoint]:
    """`of_zero` marks the visits of early zeros."""
    most = int(visits.counts.max())
    accuracy = visits.right / visits.samples

    def count(chosen: Mask) -> list[int]:
        return list(np.bincount(visits.number[chosen], minlength=most).tolist())

    def mean_accuracy(chosen: Mask) -> list[float | None]:
        totals = np.bincount(visits.number[chosen], accuracy[chosen], most).tolist()
        return [total / n if n else None for total, n in zip(totals, count(chosen), strict=True)]

    solved = np.cumsum(count(of_zero & visits.first_where(visits.right > 0))).tolist()
    problems = np.bincount(visits.number).tolist()
    columns = (problems, count(of_zero), solved, mean_accuracy(of_zero), mean_accuracy(~of_zero))
    return list(map(VisitPoint, range(1, most + 1), *columns))


def training(visits: Visits, seed: int = 0) -> Training | None:
    if not len(visits.row):
        return None
    is_zero = visits.accuracy(visits.number == 0) == 0
    of_zero = is_zero[visits.row]
    next_visits = of_zero & (visits.number == 1)
    solving = of_zero & (visits.right > 0)

    def share_solved(chosen: Mask) -> Estimate | None:
        return wilson(int((solving & chosen).sum()), int(next_visits.sum()))

    return Training(
        steps=len(np.unique(visits.step)),
        first_step=int(visits.step.min()),
        last_step=int(visits.step.max()),
        visits=len(visits.row),
        problems=int((visits.counts > 0).sum()),
        zero_at_first=int(is_zero.sum()),
        solved_later=share_solved(visits.first_where(solving)),
        solved_at_next_visit=share_solved(next_visits),
        solved_at_last_visit=share_solved(visits.from_last == 0),
        frozen=frozen_model(visits, next_visits, seed),
        tested=int((visits.counts >= 2 * BLOCK).sum()),
        improved=int(visits.improved.sum()),
        forgotten=int(visits.forgotten.sum()),
        by_visit=by_visit(visits, of_zero),
    )


class HistoryResults(Result):
    history: Training | None = None


def compute(run: RunData) -> HistoryResults:
    visits = visits_of(run)
    return HistoryResults(training(visits, run.seed) if visits else None)
