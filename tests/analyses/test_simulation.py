"""Whole summaries of simulated runs: intervals cover, chance is not claimed, and a real effect is."""

import numpy as np
import pytest
from scipy import stats

from graft.analyses.recovery.headline import headline
from graft.analyses.recovery.words import contrast
from graft.analyses.sampling.numbers import greedy_gap, pass_at_k
from graft.analyses.substitution.numbers import substitution
from graft.arms.registry import parse_arm
from graft.stats.proportions import mcnemar, pairs_needed
from tests.support.planted import DESIGN, simulated

RUNS = 600


def misses(n):
    """The chance that n draws all miss, under the simulation's spread of success rates."""
    return stats.betabinom.pmf(0, n, 0.5, 1.0)


def runs(count, problems, advantage=0.0):
    rng = np.random.default_rng(0)
    for _ in range(count):
        table = simulated(rng, problems, advantage)
        yield table, headline(table, DESIGN, table.failed(DESIGN.samples))


def claims(summary):
    return contrast(summary.grafts_vs_resample, "resample", None)


def test_intervals_cover_about_95_percent():
    covered = []
    for table, summary in runs(RUNS, 300):
        rated = table.failed(DESIGN.samples)
        truths = [
            (summary.stratum_share, misses(6)),
            *((rate, 1 - misses(12) / misses(6)) for rate in summary.recovery.by_kind.values()),
            (pass_at_k(table, DESIGN).measured[2], 1 - misses(3)),
            (greedy_gap(table, DESIGN).difference, 0),
            (substitution(table, DESIGN, parse_arm("avg@26"), rated).difference, 0),
        ]
        covered.append([interval.low <= truth <= interval.high for interval, truth in truths])
    assert np.mean(covered, 0) == pytest.approx([0.95] * 7, abs=0.035)


@pytest.mark.parametrize("problems", [60, 1500])
def test_no_difference_is_claimed_where_there_is_none(problems):
    claimed = ["than more samples" in claims(summary) for _, summary in runs(RUNS, problems)]
    assert np.mean(claimed) <= 0.06


def test_a_planted_advantage_is_found():
    found = ["Grafts did better than more samples" in claims(summary) for _, summary in runs(50, 1000, advantage=0.05)]
    assert np.mean(found) >= 0.9


def test_the_stated_stratum_size_has_about_80_percent_power():
    n, rng = pairs_needed(2000, 10_000), np.random.default_rng(0)
    draws = (rng.choice(3, n, p=[0.125, 0.075, 0.8]) for _ in range(1000))
    assert np.mean([mcnemar(draw == 0, draw == 1).p < 0.05 for draw in draws]) == pytest.approx(0.8, abs=0.05)
