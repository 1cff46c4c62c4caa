"""The plan's one rule: some stratum problems get every arm, and the others stop at their first right one."""

from dataclasses import replace

import pytest

from graft.arms.needs import Task
from graft.arms.registry import parse_arm
from graft.pipeline.plan import Effort, Plan
from graft.records import Problem
from tests.support.designs import design_of

PROBLEM = Problem("p", "What is 2 + 2?", "4")
DESIGN = design_of(2, [1], grafts=["zero"], controls=["resample"], depth=1)
MISSED = {"sample:0": False, "sample:1": False, "greedy": False}
RETRIES = ["zero@1", "sample:2", "sample:3"]
DEEP_SAMPLE = "sample:4"
EARLY_STOP = Effort(whole=frozenset(), order=[parse_arm(name) for name in RETRIES])


def lacking(effort, results, unfinished=()):
    task = Task(PROBLEM, results, set(unfinished))
    return {arm.name for arm in Plan(DESIGN, effort=effort).lacking(task)}


@pytest.mark.parametrize("effort", [Effort(), EARLY_STOP])
def test_only_the_stratum_is_retried(effort):
    assert lacking(effort, {}) == {"sample:0", "sample:1", "greedy"}
    assert lacking(effort, {"sample:0": False, "greedy": False}) == {"sample:1"}
    assert lacking(effort, MISSED | {"sample:1": True}) == set()
    assert lacking(effort, MISSED | {"sample:1": None}) == set()  # an unknown grade is no miss


@pytest.mark.parametrize("effort", [Effort(), replace(EARLY_STOP, whole=frozenset({PROBLEM.key}))])
def test_a_problem_that_feeds_the_rates_gets_every_arm_whatever_is_right(effort):
    assert lacking(effort, MISSED) == {*RETRIES, DEEP_SAMPLE}
    assert lacking(effort, MISSED | {"zero@1": True}) == {"sample:2", "sample:3", DEEP_SAMPLE}


def test_any_other_tries_one_arm_at_a_time_until_one_is_right():
    assert lacking(EARLY_STOP, MISSED) == {"zero@1"}
    assert lacking(EARLY_STOP, MISSED | {"zero@1": False}) == {"sample:2"}
    assert lacking(EARLY_STOP, MISSED | {"zero@1": False, "sample:2": True}) == set()
    assert lacking(EARLY_STOP, MISSED | dict.fromkeys(RETRIES, False)) == set()


def test_a_right_answer_after_a_hint_does_not_stop_the_tries():
    assert lacking(EARLY_STOP, MISSED | {"hint:0.5": True}) == {"zero@1"}


def test_the_arms_that_a_budget_passed_over_can_be_filled_in():
    results = MISSED | {"sample:2": True}
    filling = replace(EARLY_STOP, fills_gaps=True)
    assert lacking(EARLY_STOP, results) == set()
    assert lacking(filling, results) == {"zero@1"}
    assert lacking(filling, results | {"zero@1": False}) == set()


def test_a_problem_whose_samples_were_cut_off_can_be_passed_over():
    skipping = replace(EARLY_STOP, skips_unfinished=True)
    assert lacking(skipping, MISSED) == {"zero@1"}
    assert lacking(skipping, MISSED, unfinished=["sample:0"]) == set()
    assert lacking(EARLY_STOP, MISSED, unfinished=["sample:0"]) == {"zero@1"}
