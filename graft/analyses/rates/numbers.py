"""Each problem's chance of a right sample, from one prior that is fitted to all of them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from graft.analyses.data import RunData, once_per_run
from graft.analyses.table import Table, sample_counts
from graft.arms.design import Design
from graft.stats.arrays import Mask
from graft.stats.proportions import ALPHA
from graft.stats.rate_prior import Posterior, RatePrior, fit_prior, shows_spread
from graft.stats.result import Result


class RateFit(Result):
    problems: int
    observed: list[int]  # problems by how many of their k samples are right
    expected: list[float]
    misplaced: float  # the share of problems that would have to move for the two to agree
    stratum_rate: float | None = None  # the mean rate of problems whose k samples are all wrong


def _stopped_at_success(table: Table) -> Mask:
    """The problems that would have had another sample, had theirs all been wrong."""
    tries = [arm for arm in table.samples if arm not in table.measures]
    return table.solved(tries) & ~table.unconditional(tries)


def fit_rates(table: Table) -> RatePrior | None:
    """A problem that stopped at a right sample has the likelihood of the samples that it drew."""
    right, drawn = sample_counts(table)
    stopped_at_first = (drawn == 1) & _stopped_at_success(table)
    return fit_prior(right, drawn) if shows_spread(drawn[~stopped_at_first]) else None


def describe_fit(table: Table, design: Design, prior: RatePrior) -> RateFit:
    right = table.right(design.samples)[table.measured(design.samples)].sum(1)
    observed = np.bincount(right, minlength=design.k + 1)
    expected = len(right) * prior.count_chances(design.k)
    _, drawn = sample_counts(table)
    return RateFit(
        problems=int((drawn > 0).sum()),
        observed=observed.tolist(),
        expected=expected.tolist(),
        misplaced=float(np.abs(observed - expected).sum() / 2 / max(len(right), 1)),
        stratum_rate=prior.solved_after_misses(design.k, 1),
    )


def posterior(table: Table, prior: RatePrior | None) -> Posterior:
    """It is NaN for a problem with fewer than two graded samples, unless that one stopped at a right sample."""
    if not prior:
        return Posterior(*np.full((3, len(table)), np.nan))
    right, drawn = sample_counts(table)
    has_rate = (drawn > 1) | _stopped_at_success(table)
    return Posterior(*np.where(has_rate, prior.posterior(right, drawn), np.nan))


def success_bound(table: Table) -> NDArray[np.float64]:
    """The exact one-sided 95% upper bound on each problem's sampling success rate, from deep samples too."""
    right, drawn = sample_counts(table)
    misses = drawn - right
    return np.asarray(np.where(misses > 0, betaincinv(right + 1, np.maximum(misses, 1), 1 - ALPHA), 1.0))


class RateResults(Result):
    rates: RateFit | None = None


@once_per_run
def prior_of(run: RunData) -> RatePrior | None:
    """Gives the run's one fit, which both `rate` and pass@k use."""
    return fit_rates(run.table)


def compute(run: RunData) -> RateResults:
    prior = prior_of(run)
    return RateResults(describe_fit(run.table, run.design, prior) if prior else None)


@once_per_run
def _posterior(run: RunData) -> Posterior:
    return posterior(run.table, prior_of(run))


def rate_columns(run: RunData, row: int) -> dict[str, float | None]:
    """Gives one problem's rate and its interval, or None for each if it has too few samples."""
    found = _posterior(run)
    columns = {"rate": found.rate[row], "rate_low": found.low[row], "rate_high": found.high[row]}
    return {name: None if np.isnan(value) else float(value) for name, value in columns.items()}
