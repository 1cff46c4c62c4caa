"""Fragility statistics on tables whose truth is known."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from graft.analyses.fragility import ccd as fragility
from graft.analyses.fragility import robustness
from graft.analyses.fragility.invariance import invariance
from graft.analyses.fragility.rewording import moved
from graft.analyses.fragility.twins import Twins, wording_arms
from graft.records import REWRITES
from graft.stats.correlation import cross_fitted, spearman
from tests.support.designs import design_of
from tests.support.planted import table_of

DESIGN = design_of(10, (26,), twin_samples=10)


def twins_of(rng, base, variant, per=8):
    """Every chain is a draw at its original's rate in `base`, or its twins' in `variant`."""
    parent = np.repeat(np.arange(len(base)), per)
    tables = [
        table_of({arm.name: rng.random(len(rate)) < rate for arm in wording_arms(DESIGN)}, DESIGN)
        for rate in (base, variant[parent])
    ]
    return Twins(*tables, parent, np.resize(REWRITES, len(parent)))


def overall(twins, endpoint="accuracy"):
    return next(row for row in invariance(twins, DESIGN) if (row.endpoint, row.rewrite) == (endpoint, "all"))


def test_a_known_ccd_is_found_and_its_interval_covers():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        twins = twins_of(rng, np.resize([1.0, 1.0, 0.0], 150), 1 - rng.beta(0.6, 1.4, 150))
        found = fragility.headline(twins, DESIGN, 0, 0)
        assert found.solvable == found.ccd.n == 100
        covered.append(found.ccd.low <= 0.3 <= found.ccd.high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_no_effect_is_claimed_where_there_is_none_and_a_planted_one_is():
    rng, claims = np.random.default_rng(1), []
    for _ in range(100):
        rate = rng.beta(1, 1, 60)
        claims.append(moved(overall(twins_of(rng, rate, rate))))
    assert np.mean(claims) <= 0.08
    rate = rng.uniform(0.3, 1, 300)
    planted = overall(twins_of(rng, rate, rate - 0.2))
    assert moved(planted) and planted.difference.low < -0.2 < planted.difference.high


def test_sampling_noise_is_no_excess():
    rng = np.random.default_rng(2)
    rate = rng.beta(1, 1, 500)
    null, planted = (fragility._excess(twins_of(rng, rate, v), 0).difference for v in (rate, rate / 2))
    assert null.low < 0 < null.high and planted.low < 1 / 3 < planted.high


def test_a_missing_twin_drops_its_pair():
    twins = twins_of(np.random.default_rng(0), np.ones(10), np.ones(10))
    twins.table.result[:11] = -1
    found, net = fragility.headline(twins, DESIGN, 0, 0), overall(twins)
    assert (found.solvable, found.missing, found.ccd.n, found.ccd.rate) == (10, 11, 9, 0)
    assert (net.pairs, net.dropped, net.difference.value) == (69, 11, 0) and net.difference.high > 0


def test_marks_are_never_zeros():
    rng = np.random.default_rng(0)
    twins = twins_of(rng, np.resize([1.0, 0.0], 20), np.full(20, 0.5))
    assert [overall(twins, name).mark for name in ("stratum", "length", "cut_off")] == [None, "NM", "NM"]
    twins.table.result[:, twins.table.columns(DESIGN.samples)] = -1
    assert [overall(twins, name).mark for name in ("stratum", "recovery")] == ["M", "M"]
    twins.table.result[twins.parent % 2 == 1] = -1  # only the solvable have twins
    assert (overall(replace(twins)).mark, overall(replace(twins)).difference) == ("M", None)


def test_the_ceiling_is_the_correlation_with_the_truth():
    rng = np.random.default_rng(3)
    truth = rng.beta(2, 4, 3000)
    twins = twins_of(rng, np.ones(3000), 1 - truth)
    assert fragility.ceiling(twins, 0) == pytest.approx(np.corrcoef(truth, fragility.ccd(twins))[0, 1], abs=0.02)


def test_correlation_and_cross_fitting():
    rng = np.random.default_rng(4)
    x, noise = rng.normal(size=(200, 2)), rng.normal(size=200)
    y = (2 * x[:, 0] + noise).round()
    assert spearman(x[:, 0], y).value == pytest.approx(stats.spearmanr(x[:, 0], y).statistic)
    assert spearman(np.ones(200), y) is None
    assert np.corrcoef(fragility.crd(y, x, 0), noise)[0, 1] > 0.9
    changed = y.copy()
    changed[7] += 100
    assert cross_fitted(x, changed, 0)[7] == cross_fitted(x, y, 0)[7]


def test_answer_entropy():
    design = design_of(4, ())
    table = table_of({arm.name: [0, 0, 0] for arm in design.samples}, design)
    table.answer[:, :4] = [[5, 5, 5, 5], [5, 5, 6, 7], [5, 5, -1, -1]]
    assert fragility.hardness(table, design)["answer_entropy"] == pytest.approx([0, *[stats.entropy([2, 1, 1])] * 2])


def test_noise_alone_makes_the_inverted_u_and_the_no_effect_curve_shows_it():
    rng = np.random.default_rng(5)
    rate = np.resize([0.1, 0.5, 0.9], 3000)
    twins = twins_of(rng, rate, rate, per=4)
    broken = robustness.Accuracies.of(twins).drop >= 0.25
    for p in (0.1, 0.5, 0.9):
        right, binomial = np.arange(11), stats.binom(10, p)
        assert broken[rate == p].mean() == pytest.approx(
            binomial.pmf(right) @ (1 - binomial.sf(right - 3) ** 4), abs=0.035
        )
    found = robustness.robustness(twins.of(np.arange(300)))
    assert found.no_effect.p > 0.05 and found.no_effect.non_robust == pytest.approx(broken.mean(), abs=0.03)
    assert robustness._direction(robustness.Accuracies.of(twins), 0).original_rank.value == pytest.approx(0.5, abs=0.02)
    planted = robustness.robustness(twins_of(rng, rate[:90], rate[:90] / 2))
    assert planted.no_effect.p < 0.01 and planted.direction.harder.low > 0.5
    assert planted.classifier.accuracy_only > 0.8


def test_clustering_against_every_permutation():
    variant, parent, kind = np.array([0, 1, 4, 3, 9, 7, 8, 10]), np.repeat(np.arange(4), 2), np.resize([0, 1], 8)
    seen = robustness.Accuracies(10, np.arange(4), np.zeros(4, int), variant, parent, kind)
    a, b = stats.rankdata(variant).reshape(4, 2).T
    exact = [np.var([a, order], axis=0).mean() for order in permutations(b)]
    found = robustness.clustering(seen, np.random.default_rng(0))
    assert found.variance == pytest.approx(exact[0])
    assert found.p == pytest.approx(np.mean(np.array(exact) <= exact[0]), abs=0.01)
