"""Thinking is never graded as the answer."""

import pytest

from graft.grading import grade
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.records import Problem

MARKERS = [
    ("<think>", "</think>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("[THINK]", "[/THINK]"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
GUESS = "That gives \\boxed{7}.\nNow the other case."


@pytest.mark.parametrize(("opens", "closes"), [*MARKERS, ("analysis", "assistantfinal")])
def test_only_the_reply_is_graded(opens, closes):
    assert grade(f"{opens}{GUESS}{closes}She has 8 pens.", "7", stop="eos").answer == "8"
    for stop in (None, "length"):
        assert grade(opens + GUESS, "7", stop=stop).outcome == "no_answer"


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_a_prompt_may_open_the_block(opens, closes):
    prompt = f"user\nHow many?\nassistant\n{opens}\n"
    for stop in (None, "length"):
        assert grade(GUESS, "7", stop=stop, prompt=prompt).outcome == "no_answer"
        assert grade(closes + GUESS, "7", stop=stop, prompt=prompt).correct
        assert grade(GUESS, "7", stop=stop, prompt=prompt + closes).correct
    assert grade(GUESS, "7", stop="eos", prompt=prompt).correct


def test_a_question_that_mentions_the_tag_opens_nothing():
    assert grade(GUESS, "7", stop="length", prompt="user\nStart with <think>\nassistant\n").correct


@pytest.mark.parametrize(
    "source",
    [
        {"prompt": "How many?<｜Assistant｜><think>\n"},
        {"messages": ({"role": "user", "content": "How many?"}, {"role": "assistant", "content": "<think>\nSo"})},
    ],
)
def test_a_run_reads_the_sources_prompt(source):
    assert awaited(Rules().begin(Problem("p", "How many?", "7", **source), GUESS, "length")).outcome == "no_answer"
    assert awaited(Rules().begin(Problem("p", "How many?", "7"), GUESS, "length")).correct


@pytest.mark.parametrize(
    "text",
    [
        "Okay, so I need to count. That gives \\boxed{7}. For the second row we",
        "We count rows. The answer is 7.\nWait, the last row is",
        "We get \\boxed{7}. Let me double-check by",
    ],
)
def test_unmarked_thinking_is_known_by_its_manner(text):
    for stop in (None, "length"):
        assert grade(text, "7", stop=stop).outcome == "no_answer"
