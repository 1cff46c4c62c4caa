"""The fit of rates, against planted rates and samples that it has not seen."""

import numpy as np
import pytest
from scipy import stats

from analysis.rates import OTHERS, PILED, judge
from graft.analyses.sampling.numbers import extrapolate
from graft.stats.extrapolation import pass_at_k_range
from graft.stats.rate_prior import fit_prior


@pytest.mark.parametrize("name", PILED)
def test_piled_rates_are_found_nearly_as_well_as_by_the_true_prior(name):
    scores = judge(PILED[name], 3000, 2)
    assert scores.fit < 1.07
    assert scores.covered == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("name", OTHERS)
def test_other_rates_are_found_as_well_as_by_a_beta_binomial(name):
    scores = judge(OTHERS[name], 3000, 2)
    assert scores.fit < scores.beta_binomial + 0.005
    assert scores.covered == pytest.approx(0.95, abs=0.025)


def test_intervals_cover_with_few_problems():
    assert judge(OTHERS["Beta(2, 5)"], 20, 40).covered == pytest.approx(0.95, abs=0.03)


def test_a_planted_beta_gives_its_closed_forms():
    right = stats.betabinom.rvs(6, 0.5, 2, size=100_000, random_state=0)
    prior = fit_prior(right, np.full(len(right), 6))
    hits = np.arange(1, 6)
    found = prior.posterior(hits, np.full(5, 6))
    exact = stats.beta(0.5 + hits, 2 + 6 - hits)
    assert np.array(found) == pytest.approx(np.array([exact.mean(), *exact.interval(0.95)]), abs=0.006)
    assert extrapolate(right, 6, 48, prior).value == pytest.approx(1 - stats.betabinom.pmf(0, 48, 0.5, 2), abs=0.006)


@pytest.mark.parametrize("samples", [2, 8, 1024])
@pytest.mark.parametrize("rates", [[0], [1], [0, 1], [0.5], [0, 0.01, 0.9]])
@pytest.mark.parametrize("problems", [1, 100_000])
def test_no_interval_collapses(samples, rates, problems):
    rng = np.random.default_rng(0)
    right = rng.binomial(samples, rng.choice(rates, problems))
    drawn = np.full(problems, samples)
    rate, low, high = fit_prior(right, drawn).posterior(right, drawn)
    assert ((low >= 0) & (low <= rate) & (rate <= high) & (high <= 1)).all()
    assert (high - low).min() > 0.02 / samples
    assert (np.diff(rate[np.argsort(right)]) >= 0).all()


def test_the_order_of_problems_changes_nothing():
    right = np.random.default_rng(0).integers(0, 5, 50)
    drawn = right + np.arange(50) % 4
    assert (fit_prior(right, drawn).weights == fit_prior(right[::-1], drawn[::-1]).weights).all()


def test_the_range_of_pass_at_k_holds_both_of_two_sets_that_the_samples_cannot_tell_apart():
    rng = np.random.default_rng(0)
    for hardest in (0, 0.004):
        rates = np.where(np.arange(2000) < 800, hardest, rng.random(2000))
        low, high = pass_at_k_range(rng.binomial(8, rates), 8, 128)
        assert 0.5 < low < 0.595
        assert high > 0.595 + 0.4 * (1 - 0.996**128)


def test_counts_that_independent_samples_cannot_give_bound_nothing_from_above():
    assert pass_at_k_range(np.ones(500, int), 4, 8) == (pytest.approx(0.99, abs=0.005), 1)
