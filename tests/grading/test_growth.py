"""A model that loops must not stall the grader. The texts are so long that a quadratic cost would be a hang."""

import random

import pytest

from graft.grading import canonical
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder
from graft.grading.find.extract import extract
from graft.grading.find.question import Question
from graft.grading.find.selections import SelectionFinder
from graft.grading.find.values import ValueFinder
from graft.grading.find.words import BracketFinder, TextFinder, VerdictFinder, WordFinder
from tests.support.helpers import hang_guard

UNITS = [
    *r"\, \\ \boxed{ \text{ \frac \pm \in \forall \mathbb{R} { } ( ) [ $ * = , . ^ _ / - < : ? 1 ,000 x A".split(),  # noqa: SIM905
    *[" ", "\n", " or ", " and ", " for all ", "one ", "Yes, ", "A: ", "<answer>", "<think>", "<reasoning>", "f(x)"],
]
FRAMES = ["The final answer is @", r"\boxed{@}", r"\boxed{f(x)=1 @}", "So @.", '{"answer": "@"}', "<answer>@</answer>"]
FINDERS = [
    ValueFinder(),
    VerdictFinder(),
    WordFinder(),
    TextFinder(),
    BracketFinder(),
    ChoiceFinder(["oak", "3"], plainly_equal),
    SelectionFinder((), plainly_equal),
]


def read(text, finder):
    if (found := extract(text, finder, "eos")) and found.answer:
        canonical(found.answer)
        plainly_equal(found.answer, "f(x)=x")


@pytest.mark.parametrize("finder", FINDERS, ids=lambda finder: type(finder).__name__)
def test_repeated_units_take_linear_time(finder):
    draws = random.Random(type(finder).__name__)
    for unit in (r"\,", *("".join(draws.choices(UNITS, k=draws.randint(1, 3))) for _ in range(15))):
        frame = draws.choice(FRAMES)
        # An exponential pattern shows within the windows, and a quadratic one beyond them.
        for length in (60, 600, 300_000):
            with hang_guard((frame, unit, length)):
                read(frame.replace("@", unit * (length // len(unit))), finder)


@pytest.mark.parametrize("unit", ["A) 1 B) 2 ", "what is ", "1 + ", "in ", " ", "\\", "a", "find least "])
def test_a_long_question_takes_linear_time(unit):
    question = Question("Sort 1 + 2. " + unit * (100_000 // len(unit)))
    with hang_guard(unit):
        assert question.asks_for_order and len(question.options) <= 2 and question.is_echo("1 + 2")
