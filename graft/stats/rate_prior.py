"""How success rates are spread over problems, estimated from each problem's count of right samples.

The prior lies on a grid. Its body is a beta density, reshaped by smooth bumps, and it has peaks near 0 and 1.
Peaks and bumps count as far as the evidence is for them, so where one beta fits, the prior is that beta.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaincinv, gammaln, log_expit, ndtri, softmax

from graft.stats.arrays import Floats

Counts = NDArray[np.int_]

# The grid is even in the inverse sinh of the log odds: fine in the middle, with room for a beta's longest tails.
_EDGES = np.linspace(-5.5, 5.5, 222)
_PLACES = (_EDGES[1:] + _EDGES[:-1]) / 2
_LOG_WIDTHS = np.log(np.diff(np.sinh(_EDGES)))
_LOG_HIT = log_expit(np.sinh(_PLACES))
_LOG_MISS = log_expit(-np.sinh(_PLACES))
RATES = np.exp(_LOG_HIT)

# The body's log density is a weighted sum of these. The outer bumps stay level beyond rates of 0.25% and 99.75%.
_CENTRES, _SPACING = np.linspace(-2.5, 2.5, 13, retstep=True)
_BUMPS = np.exp(-0.5 * ((_PLACES.clip(-2.5, 2.5)[:, None] - _CENTRES) / _SPACING) ** 2)
_FEATURES = np.column_stack([_LOG_HIT, _LOG_MISS, _BUMPS])

# Each end has two peaks, both betas: of problems that hardly ever go the other way, and of those that seldom do.
_PEAK_BETAS = np.array([(0.1, 1000), (1, 40), (40, 1), (1000, 0.1)])
_PEAKS = softmax(np.maximum(_PEAK_BETAS @ [_LOG_HIT, _LOG_MISS] + _LOG_WIDTHS, -200), axis=1)

# A fit's parameters are log alpha and log beta, the bumps' heights, and each peak's log weight against the body's.
_BETA = slice(0, 2)
_BODY = slice(0, _FEATURES.shape[1])
_PEAK = slice(_BODY.stop, None)


class _Family(NamedTuple):
    """A kind of prior, with normal beliefs about its parameters."""

    chance: float  # before any count is seen
    bump_sd: float
    peak_mean: float
    peak_sd: float

    @property
    def means(self) -> list[float]:
        return [0.0] * _BODY.stop + [self.peak_mean] * len(_PEAKS)

    @property
    def sds(self) -> list[float]:
        beta_sd = 1.5  # only a handful of problems cannot outweigh it
        return [beta_sd] * 2 + [self.bump_sd] * len(_CENTRES) + [self.peak_sd] * len(_PEAKS)


_FAMILIES = (
    _Family(chance=0.8, bump_sd=0, peak_mean=-50, peak_sd=0),
    _Family(chance=0.18, bump_sd=0, peak_mean=-1.5, peak_sd=1.5),
    _Family(chance=0.01, bump_sd=2, peak_mean=-50, peak_sd=0),
    _Family(chance=0.01, bump_sd=2, peak_mean=-2, peak_sd=2),
)
_ENOUGH_REPEATED = 20  # problems with several samples, where most have one
_AS_WELL = 5.0  # in log likelihood: about what four more parameters gain by luck one time in twenty
_REFITS = 64
_MOST_STEPS = 60
_TOLERANCE = 0.01  # of the log posterior


class Posterior(NamedTuple):
    """Each problem's mean rate, and its 95% interval."""

    rate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class RatePrior:
    weights: Floats  # the share of problems at each of `RATES`

    def count_chances(self, samples: int) -> Floats:
        """Gives the chance of each number of right ones among `samples`."""
        return np.asarray(binomial_chances(np.arange(samples + 1), samples) @ self.weights)

    def solved_after_misses(self, misses: int, more: int) -> float:
        """Gives the chance that `more` samples solve a problem whose first `misses` were wrong."""
        return float(chances_after_misses(self.weights, misses, more))

    def posterior(self, right: Counts, drawn: Counts) -> Posterior:
        hits, samples, kind = _kinds(right, drawn)
        chances = _likelihoods(hits, samples) * self.weights
        chances /= chances.sum(1, keepdims=True)
        rate = chances @ RATES

        # With no right sample, nothing rules out a rate of 0, so the whole 5% lies above the interval. Likewise at 1.
        low_tail = np.select([hits == 0, hits == samples], [0.0, 0.05], 0.025)
        low = np.where(hits == 0, 0.0, _quantiles(chances, low_tail))
        high = np.where(hits == samples, 1.0, _quantiles(chances, low_tail + 0.95))

        # A tall peak at an end must not hide the rates that would look the same in 19 cases of 20.
        unseen = 1 - 0.95 ** (1 / np.maximum(samples, 1))
        low = np.minimum(low, np.minimum(rate, 1 - unseen))
        high = np.maximum(high, np.maximum(rate, unseen))
        return Posterior(rate[kind], low[kind], high[kind])


def shows_spread(drawn: Counts) -> bool:
    """Whether enough problems have a second sample. One each says nothing of how rates are spread."""
    repeated = int((drawn > 1).sum())
    single = int((drawn == 1).sum())
    return repeated > 0 and repeated >= min(single, _ENOUGH_REPEATED)


def fit_prior(right: Counts, drawn: Counts) -> RatePrior:
    """Fits the prior to each problem's `right` samples of `drawn`. Equal counts, in any order, give an equal fit.

    Each family is weighed by its evidence. The prior is the mean of refits to reweighted problems (the weighted
    likelihood bootstrap), so that a fit to few problems is no surer than they allow.
    """
    fits, modes = _fit_families(right, drawn)
    shares = softmax(fits.log_evidence(modes) + np.log([family.chance for family in _FAMILIES]))
    return RatePrior(_refit(fits, modes, shares).mean(0))


def plausible_priors(right: Counts, drawn: Counts) -> Floats:
    """Gives [refits, grid], in equal numbers from each family that fits the counts about as well as the best.

    Families that agree on the counts can disagree on further samples, so a test against a forecast must allow for each.
    """
    fits, modes = _fit_families(right, drawn)
    log_likelihoods = fits.log_likelihood(modes)
    is_plausible = log_likelihoods >= log_likelihoods.max() - _AS_WELL
    return _refit(fits, modes, is_plausible / is_plausible.sum())


def chances_after_misses(weights: Floats, misses: int, more: int) -> Floats:
    """Gives the chance of a right one in `more` samples after `misses` wrong ones, under each prior [..., grid]."""
    missed = softmax(np.log(weights) + misses * _LOG_MISS, axis=-1)
    return np.asarray(missed @ -np.expm1(more * _LOG_MISS))


def binomial_chances(right: Counts, samples: int) -> Floats:
    """Gives [counts, grid]: the chance of each count in `right` at each of `RATES`."""
    log_ways = gammaln(samples + 1) - gammaln(right + 1) - gammaln(samples - right + 1)
    return np.asarray(np.exp(log_ways[:, None] + np.outer(right, _LOG_HIT) + np.outer(samples - right, _LOG_MISS)))


class _Mixture(NamedTuple):
    body: Floats  # [fits, grid], which sums to 1
    shares: Floats  # [fits, 1 + peaks], with the body's first
    weights: Floats  # [fits, grid] of the whole


@dataclass(frozen=True)
class _Fits:
    """Several fits at once. A point gives each fit's parameters in deviations from their means."""

    likelihoods: Floats  # [kinds, grid]
    problems: Floats  # [fits, kinds]
    means: Floats  # [fits, parameters]
    sds: Floats  # [fits, parameters]

    def only(self, rows: Counts) -> "_Fits":
        return _Fits(self.likelihoods, self.problems[rows], self.means[rows], self.sds[rows])

    def mixture(self, point: Floats) -> _Mixture:
        coefficients = self.means + point * self.sds
        coefficients[:, _BETA] = np.exp(coefficients[:, _BETA])
        logs = coefficients[:, _BODY] @ _FEATURES.T + _LOG_WIDTHS
        body = softmax(np.maximum(logs - logs.max(1, keepdims=True), -200), axis=1)  # no rate is ruled out
        shares = softmax(np.column_stack([np.zeros(len(point)), coefficients[:, _PEAK]]), axis=1)
        return _Mixture(body, shares, shares[:, :1] * body + shares[:, 1:] @ _PEAKS)

    def log_likelihood(self, point: Floats) -> Floats:
        marginals = self.mixture(point).weights @ self.likelihoods.T
        return np.asarray((self.problems * np.log(marginals)).sum(1))

    def log_posterior(self, point: Floats) -> Floats:
        return np.asarray(self.log_likelihood(point) - (point**2).sum(1) / 2)

    def slopes(self, point: Floats) -> tuple[Floats, Floats]:
        """Gives the log posterior's gradient, and the information as the outer product of the scores."""
        body, shares, weights = self.mixture(point)
        marginals = (weights @ self.likelihoods.T)[:, :, None]
        centred = _FEATURES - (body @ _FEATURES)[:, None]
        of_body = self.likelihoods @ ((shares[:, :1] * body)[:, :, None] * centred) / marginals
        of_peaks = shares[:, None, 1:] * (self.likelihoods @ _PEAKS.T / marginals - 1)
        chain_rule = self.sds.copy()
        chain_rule[:, _BETA] *= np.exp(self.means + point * self.sds)[:, _BETA]
        scores = np.concatenate([of_body, of_peaks], axis=2) * chain_rule[:, None]
        weighted = scores * self.problems[:, :, None]
        return weighted.sum(1) - point, weighted.transpose(0, 2, 1) @ scores + np.eye(point.shape[1])

    def log_evidence(self, modes: Floats) -> Floats:
        """Gives Laplace's approximation."""
        _, information = self.slopes(modes)
        return np.asarray(self.log_posterior(modes) - np.linalg.slogdet(information).logabsdet / 2)

    def maximise(self, start: Floats) -> Floats:
        """Gives each fit's mode, by the method of Levenberg and Marquardt."""
        point = start.copy()
        value = self.log_posterior(point)
        damping = np.ones(len(point))
        rows = np.arange(len(point))  # of the fits that have not converged
        for _ in range(_MOST_STEPS):
            fits = self.only(rows)
            gradient, information = fits.slopes(point[rows])
            damped = information + damping[rows, None, None] * np.eye(point.shape[1])
            step = np.linalg.solve(damped, gradient[:, :, None])[:, :, 0]
            promised = (step * gradient).sum(1)
            step /= np.maximum(np.abs(step).max(1, keepdims=True), 1)
            tried = fits.log_posterior(point[rows] + step)
            is_better = tried > value[rows]
            point[rows[is_better]] += step[is_better]
            value[rows[is_better]] = tried[is_better]
            damping[rows] *= np.where(is_better, 0.5, 4)
            rows = rows[promised > _TOLERANCE]
            if not len(rows):
                break
        return point


def _fit_families(right: Counts, drawn: Counts) -> tuple[_Fits, Floats]:
    """Gives a fit for each family, and their modes."""
    hits, samples, kind = _kinds(right[drawn > 0], drawn[drawn > 0])
    means = np.array([family.means for family in _FAMILIES])
    sds = np.array([family.sds for family in _FAMILIES])
    problems = np.tile(np.bincount(kind).astype(float), (len(_FAMILIES), 1))
    fits = _Fits(_likelihoods(hits, samples), problems, means, sds)
    return fits, fits.maximise(np.zeros_like(sds))


def _refit(families: _Fits, modes: Floats, shares: Floats) -> Floats:
    """Gives [refits, grid], with each family's `shares` of them. Each reweights the problems and shifts the means."""
    chosen = np.searchsorted(shares.cumsum(), (np.arange(_REFITS) // 2 * 2 + 1) / _REFITS)
    fits = families.only(chosen)
    reweighted = gammaincinv(fits.problems, _mirrored_uniforms(fits.problems.shape[1], seed=0))
    shifts = ndtri(_mirrored_uniforms(fits.sds.shape[1], seed=1))
    refits = _Fits(fits.likelihoods, reweighted, fits.means + shifts * fits.sds, fits.sds)
    return refits.mixture(refits.maximise(modes[chosen] - shifts)).weights


def _kinds(right: Counts, drawn: Counts) -> tuple[Counts, Counts, Counts]:
    """Gives the distinct pairs of counts, and each problem's index among them."""
    base = int(drawn.max(initial=0)) + 1
    codes, kind = np.unique(drawn.astype(np.int64) * base + right, return_inverse=True)
    return codes % base, codes // base, kind


def _likelihoods(hits: Counts, samples: Counts) -> Floats:
    """Gives [kinds, grid], each row scaled to a peak of 1. The floor keeps products clear of slow subnormal numbers."""
    logs = np.outer(hits, _LOG_HIT) + np.outer(samples - hits, _LOG_MISS)
    return np.asarray(np.exp(np.maximum(logs - logs.max(1, keepdims=True), -400)))


def _quantiles(chances: Floats, levels: Floats) -> Floats:
    below = np.pad(chances.cumsum(1), [(0, 0), (1, 0)])
    places = [np.interp(level, row, _EDGES) for level, row in zip(levels, below, strict=True)]
    return np.asarray(expit(np.sinh(places)))


def _mirrored_uniforms(columns: int, seed: int) -> Floats:
    """Gives [refits, columns]. Each second row mirrors the one before, so that their errors cancel."""
    half = np.random.default_rng(seed).random((_REFITS // 2, columns))
    return np.stack([half, 1 - half], 1).reshape(_REFITS, columns)
