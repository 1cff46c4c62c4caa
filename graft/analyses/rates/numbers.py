"""Each problem's chance of a right sample, from a beta-binomial fitted to all of them."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow modules on first use
from numpy.typing import NDArray
from scipy.special import betaincinv, betaln, chdtrc, gammaln

from graft.analyses.data import RunData, once_per_run
from graft.analyses.table import Table, sample_counts
from graft.arms.design import Design
from graft.stats.arrays import Floats, Mask
from graft.stats.proportions import ALPHA
from graft.stats.result import Result

_PRIOR_SD = 1.5  # of log alpha and log beta, which only a handful of problems cannot outweigh
_POOR_P, _POOR_SHARE = 0.01, 0.02
_ENOUGH_REPEATED = 20  # problems with several samples, where most have one


class RateFit(Result):
    alpha: float
    beta: float
    problems: int
    observed: list[int]  # problems by how many of their k samples are right
    expected: list[float]
    p: float | None  # chi-squared; None with too few counts to test
    misplaced: float  # the share of problems that would have to move for the two to agree
    poor: bool


class Posterior(NamedTuple):
    """[problems]; NaN for one with fewer than two graded samples, unless it stopped at a right one."""

    rate: Floats
    low: Floats
    high: Floats


def _stopped_at_success(table: Table) -> Mask:
    """The problems that would have had another sample, had theirs all been wrong."""
    tries = [arm for arm in table.samples if arm not in table.measures]
    return table.solved(tries) & ~table.unconditional(tries)


def fit_rates(table: Table, design: Design) -> RateFit | None:
    """None with one sample a problem: only a second shows how rates are spread, so the prior alone would decide.

    A problem that stopped at a right sample has the likelihood of the samples that it drew.
    """
    right, drawn = sample_counts(table)
    repeated = int((drawn > 1).sum())
    single = int(((drawn == 1) & ~_stopped_at_success(table)).sum())
    if not repeated or repeated < min(single, _ENOUGH_REPEATED):
        return None
    (hits, n), weights = np.unique([right, drawn], axis=1, return_counts=True)

    def loss(logs: Floats) -> float:
        alpha, beta = np.exp(logs)
        likelihood = weights @ (betaln(alpha + hits, beta + n - hits) - betaln(alpha, beta))
        return float(logs @ logs / (2 * _PRIOR_SD**2) - likelihood)

    alpha, beta = np.exp(scipy.optimize.minimize(loss, np.zeros(2), method="Nelder-Mead").x).tolist()
    k, j = design.k, np.arange(design.k + 1)
    observed = np.bincount(table.right(design.samples)[table.measured(design.samples)].sum(1), minlength=k + 1)
    ways = gammaln(k + 1) - gammaln(j + 1) - gammaln(k - j + 1)
    expected = observed.sum() * np.exp(ways + betaln(alpha + j, beta + k - j) - betaln(alpha, beta))
    p, misplaced = (
        _chi_squared(observed, expected),
        float(np.abs(observed - expected).sum() / 2 / max(observed.sum(), 1)),
    )
    poor = p is not None and p < _POOR_P and misplaced > _POOR_SHARE
    return RateFit(alpha, beta, int((drawn > 0).sum()), observed.tolist(), expected.tolist(), p, misplaced, poor)


def _chi_squared(observed: NDArray[np.int_], expected: Floats) -> float | None:
    """Neighbouring counts are pooled until each expects five."""
    cells = [np.zeros(2)]
    for cell in np.stack([observed, expected], 1):
        cells = [*cells, cell] if cells[-1][1] >= 5 else [*cells[:-1], cells[-1] + cell]
    seen, due = np.array(cells if cells[-1][1] >= 5 else [*cells[:-2], sum(cells[-2:])]).T
    return float(chdtrc(len(due) - 3, ((seen - due) ** 2 / due).sum())) if len(due) > 3 else None


def posterior(table: Table, fit: RateFit | None) -> Posterior:
    if not fit:
        return Posterior(*np.full((3, len(table)), np.nan))
    (hits, n), kind = np.unique(sample_counts(table), axis=1, return_inverse=True)
    a, b = fit.alpha + hits, fit.beta + n - hits
    values = np.array([a / (a + b), betaincinv(a, b, 0.025), betaincinv(a, b, 0.975)])[:, kind.ravel()]
    has_rate = (n > 1)[kind.ravel()] | _stopped_at_success(table)
    return Posterior(*np.where(has_rate, values, np.nan))


def success_bound(table: Table) -> NDArray[np.float64]:
    """The exact one-sided 95% upper bound on each problem's sampling success rate, from deep samples too."""
    right, drawn = sample_counts(table)
    misses = drawn - right
    return np.asarray(np.where(misses > 0, betaincinv(right + 1, np.maximum(misses, 1), 1 - ALPHA), 1.0))


class RateResults(Result):
    rates: RateFit | None = None


@once_per_run
def compute(run: RunData) -> RateResults:
    return RateResults(fit_rates(run.table, run.design))


@once_per_run
def _posterior(run: RunData) -> Posterior:
    return posterior(run.table, compute(run).rates)


def rate_columns(run: RunData, row: int) -> dict[str, float | None]:
    """Gives one problem's rate and its interval, or None for each if it has too few samples."""
    found = _posterior(run)
    columns = {"rate": found.rate[row], "rate_low": found.low[row], "rate_high": found.high[row]}
    return {name: None if np.isnan(value) else float(value) for name, value in columns.items()}
