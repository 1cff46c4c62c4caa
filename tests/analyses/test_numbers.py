"""Each analysis against scipy, a closed form, brute force or planted data."""

from itertools import combinations, permutations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from graft.analyses.health.numbers import arm_health
from graft.analyses.label_free.numbers import distinct_answers, label_free
from graft.analyses.overlap.numbers import fix_sets, independent_jaccard
from graft.analyses.overview.numbers import recovered_by
from graft.analyses.rates.numbers import success_bound
from graft.analyses.recovery import curves as recovery
from graft.analyses.recovery.headline import headline
from graft.analyses.recovery.numbers import curves
from graft.analyses.sampling.numbers import greedy_gap, pass_at_k, pass_chances
from graft.analyses.substitution.numbers import substitution
from graft.analyses.verdicts import verdicts
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.stats.proportions import holm
from graft.stats.ranking import expected_hits
from tests.support.designs import design_of
from tests.support.planted import DESIGN, simulated, table_of

SMALL = design_of(2, (1,), ("zero", "avg"))


@pytest.fixture
def table():
    return simulated(np.random.default_rng(0), 400, advantage=0.03)


@given(st.integers(1, 60), st.data())
def test_pass_chances(samples, data):
    k = data.draw(st.integers(1, samples))
    want = [1 - comb(samples - right, k) / comb(samples, k) for right in range(samples + 1)]
    assert pass_chances(np.arange(samples + 1), samples, k) == pytest.approx(want)


def test_pass_at_k_uses_only_samples_that_every_problem_has(table):
    assert pass_at_k(table, DESIGN).samples == 12
    table.result[np.ix_(table.solved(DESIGN.samples), table.columns(DESIGN.resamples))] = -1
    found = pass_at_k(table, DESIGN)
    assert found.samples == 6 and found.measured[-1].value == pytest.approx(table.solved(DESIGN.samples).mean())


def test_greedy_gap_is_paired_and_needs_greedy_outside_the_stratum():
    results = {"sample:0": [1, 1, 0, 0], "sample:1": [1, 0, 0, 0], "greedy": [1, 1, 1, -1]}
    gap = greedy_gap(table_of(results, SMALL), SMALL)
    assert (gap.n, gap.greedy, gap.sample, gap.difference.value) == (3, 1, 0.5, pytest.approx(0.5))
    assert greedy_gap(table_of({**results, "greedy": [-1, -1, 1, 0]}, SMALL), SMALL) is None


def test_a_missing_chain_is_left_out_and_counted():
    results = {"sample:0": [0] * 4, "sample:1": [0, 0, 0, -1], "greedy": [1, 0, 0, 1], "zero@1": [-1, 1, 0, 1]}
    table = table_of(results, SMALL)
    rated = table.failed(SMALL.samples)
    summary = headline(table, SMALL, rated)
    first, second = curves(table.rows(rated), SMALL, table.gold)["grafts"]
    assert (summary.stratum, summary.undecided) == (3, 1)
    assert [(p.hits, p.n, p.incomplete) for p in (first, second)] == [(1, 3, 0), (1, 2, 1)]


def test_the_range_over_choices_of_grafts(table):
    stratum, ladder = table.rows(table.failed(DESIGN.samples)), DESIGN.ladders["grafts"]
    rates = [stratum.solved([GREEDY, *five]).mean() for five in combinations(ladder[1:], 5)]
    found = recovery.order_range(stratum, ladder, 6)
    assert (found.choices, found.low, found.high) == (21, pytest.approx(min(rates)), pytest.approx(max(rates)))


def test_six_guesses_among_ten_options_hit_47_percent():
    rng = np.random.default_rng(0)
    table = simulated(rng, 20_000)
    table.gold[:], table.answer[:] = rng.integers(10, size=len(table)), rng.integers(10, size=table.answer.shape)
    assert recovery.chance(table, DESIGN.resamples, table.gold) == pytest.approx(1 - 0.9**6, abs=0.005)


def test_chance_against_brute_force():
    rng = np.random.default_rng(1)
    table = simulated(rng, 30)
    table.gold[:], table.answer[:] = rng.integers(6, size=30), rng.integers(-1, 9, size=table.answer.shape)
    answers = table.answer[:, table.columns(DESIGN.ladders["branch"])]
    want = np.mean([table.gold[j] in answers[i] for i in range(10) for j in range(30) if i != j])
    assert recovery.chance(table.rows(np.arange(10)), DESIGN.ladders["branch"], table.gold) == pytest.approx(want)


def test_fix_sets():
    results = {"greedy": [0] * 5, "zero@1": [1, 1, 1, 0, 0], "avg@1": [0, 0, 1, 1, 0]}
    results |= {"sample:2": [1, 1, 0, 0, 0], "sample:3": [1, 0, 0, 0, 0]}
    sets = fix_sets(table_of(results, SMALL), SMALL.ladders["grafts"], SMALL.resamples)
    assert (sets.sizes, sets.alone, sets.resample) == ([0, 3, 2], [0, 2, 1], 0.5)
    assert sets.jaccard == [[None, 0, 0], [0, 1, 0.25], [0, 0.25, 1]]
    assert [(g.arms, g.problems) for g in sets.intersections] == [
        (["zero@1"], 2),
        (["avg@1"], 1),
        (["zero@1", "avg@1"], 1),
    ]


@given(st.integers(1, 7), st.integers(0, 7))
def test_independent_jaccard_against_every_pair_of_sets(a, b):
    first = set(range(a))
    want = np.mean([len(first & set(other)) / len(first | set(other)) for other in combinations(range(7), b)])
    assert independent_jaccard(a, b, 7) == pytest.approx(want)


def test_substitution_against_dropping_each_sample(table):
    arm, rated = parse_arm("avg@26"), table.failed(DESIGN.samples)
    want = np.mean([table.solved([*kept, arm]).mean() for kept in combinations(DESIGN.samples, 5)])
    right, column = table.right(DESIGN.samples).sum(1), table.columns([arm])[0]
    table.result[right > 1, column] = -1  # as under --scope stratum
    assert substitution(table, DESIGN, arm, rated).substituted == pytest.approx(want)
    table.result[right == 1, column] = -1
    assert substitution(table, DESIGN, arm, rated) is None


def test_each_missing_answer_is_distinct():
    answers = np.array([[4, 4, 4], [4, 7, 4], [-1, -1, 4], [-1, -1, -1], [-1, 4, 4]])
    assert distinct_answers(answers).tolist() == [1, 2, 3, 3, 2]


@pytest.mark.parametrize("budget", range(1, 7))
def test_expected_hits_against_every_way_to_break_ties(budget):
    scores, targets = np.array([3, 3, 3, 1, 1, 1]), np.array([1, 0, 0, 1, 1, 0], bool)
    orders = (sorted(order, key=lambda i: -scores[i]) for order in permutations(range(6)))
    assert expected_hits(scores, targets, budget) == pytest.approx(np.mean([targets[o[:budget]].sum() for o in orders]))


def test_a_planted_label_free_signal():
    easy = np.arange(100) >= 20
    table = table_of({"sample:0": easy, "sample:1": easy, "greedy": easy, "zero@1": np.arange(100) < 10}, SMALL)
    five, _, twenty = label_free(table, SMALL, ~easy).budgets[:3]
    assert (five.precision, five.recall, five.lift, five.stratum_lift) == pytest.approx((0.5, 0.25, 5, 5))
    assert twenty.recall == pytest.approx(1)


def test_arm_health():
    table = table_of({"sample:0": [0, 0, 1], "sample:1": [0, 0, 1], "greedy": [0, 0, 1], "zero@1": [1, 0, -1]}, SMALL)
    greedy, zero = table.columns([GREEDY, parse_arm("zero@1")])
    table.text[:, greedy], table.text[:2, zero], table.tokens[:2, zero] = 0, [1, 0], [10, 20]
    table.fallback[0, zero] = table.cut_off[1, zero] = True
    health = arm_health(table, table.failed(SMALL.samples))[-1]
    assert list(vars(health).values()) == ["zero@1", 2, 0, 1, 1, 1, 1, 1, 15, 0, 0, 0]


def test_verdicts_and_the_bound():
    results = {arm.name: np.zeros(6, int) for arm in DESIGN.arms}
    results["sample:3"][0] = results["sample:7"][1:3] = results["unit@26"][2] = 1
    results["branch:2"][4] = results["sample:0"][5] = -1
    table = table_of(results)
    assert verdicts(table, DESIGN).tolist() == ["solved", *["recovered"] * 2, "unsolved", *["incomplete"] * 2]
    assert recovered_by(table, DESIGN) == {"greedy": 0, "grafts": 0, "resample": 1, "branch": 0, "several": 1}
    assert success_bound(table)[3] == pytest.approx(stats.binomtest(0, 12, alternative="less").proportion_ci().high)
    assert success_bound(table_of({arm.name: [0] for arm in DESIGN.samples}))[0] == pytest.approx(0.39, abs=0.005)


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.6]) == pytest.approx([0.04, None, 0.09, 0.09, 0.6])
