"""Steering's null and sampled grafts, on tables whose truth is known."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from graft.analyses.base import design_for
from graft.analyses.sampled_grafts.numbers import sampled_grafts
from graft.analyses.steering.numbers import steering
from graft.analyses.verdicts import verdicts
from graft.stats.sign_flip import sign_flip_p
from tests.support.designs import design_of
from tests.support.planted import table_of

DOSES = ("add:v*0.5", "add:v", "clamp:v*2")
DESIGN = design_of(1, (4, 8), DOSES, ())


def steered(rng, design=DESIGN, lift=0.0, problems=40):
    """Each direction has an effect of its own, as real ones do. The vector's is greater by `lift`."""
    difficulty = rng.normal(-2, 1, problems)
    effects = {}
    results = {"sample:0": np.zeros(problems)}
    for arm in [*design.retries, *design.measures]:
        vector = arm.edit.vector if arm.edit else ""
        effect = effects.setdefault(vector, rng.normal(0, 0.7) + lift * (vector == "v"))
        results[arm.name] = rng.logistic(size=problems) < difficulty + effect
    return table_of(results, design)


def judged(table, design=DESIGN, fitted=None):
    fitted = np.zeros(len(table), bool) if fitted is None else fitted
    (result,) = steering(table, design, table.failed(design.samples) & ~fitted, fitted).vectors
    return result


def test_a_vector_with_no_effect_is_claimed_at_most_one_time_in_twenty():
    rng = np.random.default_rng(0)
    assert np.mean([judged(steered(rng)).beats_nulls for _ in range(400)]) <= 0.05


def test_a_planted_vector_is_claimed_but_never_with_too_few_nulls():
    rng = np.random.default_rng(1)
    found = judged(steered(rng, lift=5))
    assert (found.p, found.beats_nulls, len(found.doses), len(found.null_best_hits)) == (0.05, True, 6, 19)
    few = design_of(1, (4, 8), DOSES, (), nulls=18)
    assert not judged(steered(rng, few, lift=5), few).beats_nulls


def test_each_direction_is_taken_at_its_own_best_dose_on_the_problems_that_are_left():
    design = design_of(1, (4,), ("add:v", "ablate:v"), (), nulls=2)
    results = {
        "sample:0": [0, 0, 0, 0, 0],
        "greedy": [0, 0, 0, 0, 0],
        "add:v@4": [1, 1, 0, 1, 1],
        "ablate:v@4": [1, 0, 0, 1, 1],
        "add:null-0:v@4": [0, 0, 0, 0, -1],
        "ablate:null-0:v@4": [0, 1, 1, 0, 0],
        "add:null-1:v@4": [0, 0, 1, 0, 0],
        "ablate:null-1:v@4": [0, 1, 0, 0, 0],
    }
    table = table_of(results, design)
    table.tokens[:] = np.arange(5)[:, None]
    table.loop[0, table.columns(design.steering_arms[:1])] = True
    found = judged(table, design, fitted=np.arange(5) == 3)
    assert (found.n, found.fitted, found.incomplete, found.best) == (3, 1, 1, "add:v@4")
    assert (found.null_best_hits, found.p) == ([2, 1], 2 / 3)
    first = found.doses[0]
    assert (first.accuracy.hits, first.mean_tokens, first.loop, first.null_hits) == (2, 1, 1 / 3, [0, 1])
    assert verdicts(table, design)[2] == "unsolved"  # which only nulls solve


def test_the_sign_flip_test_equals_enumeration_and_mcnemar():
    rng = np.random.default_rng(2)
    signs = np.array(list(product((-1, 1), repeat=8)))
    for differences in rng.integers(-3, 4, (30, 8)):
        assert sign_flip_p(differences) == pytest.approx(np.mean(abs(signs @ differences) >= abs(differences.sum())))
    assert sign_flip_p(np.array([1] * 9 + [-1] * 2 + [0] * 5)) == pytest.approx(binomtest(9, 11).pvalue)


def test_sampled_grafts_claim_nothing_when_a_graft_helps_some_problems_and_harms_as_many():
    design, rng = design_of(2, (4,), ("zero",), (), graft_samples=8), np.random.default_rng(3)

    def p(lift):
        shift = rng.choice([-0.3, 0.3], 40) + lift
        results = {arm.name: rng.random(40) < 0.4 + shift * bool(arm.edit) for arm in design.every_arm}
        (found,) = sampled_grafts(table_of(results, design), design)
        return found.p_holm

    assert np.mean([p(0) < 0.05 for _ in range(200)]) <= 0.05
    assert p(0.3) < 0.05


def test_a_sampled_graft_is_a_try_only_where_its_partner_is():
    design = design_of(2, (4,), ("zero",), (), graft_samples=3)
    assert {arm.name for arm in design.retries} == {"greedy", "zero@4", "zero@4#0", "zero@4#1", "sample:2", "sample:3"}
    assert {arm.name for arm in design.measures} == {"zero@4#2", "sample:4"}
    served = design_for(design.study, samples_are_served=True)
    assert [arm.name for arm in served.partners] == ["identity@4#0", "identity@4#1", "identity@4#2"]
    assert {arm.name for arm in served.retries} == {"greedy", "zero@4"}
