"""Seeded properties: text, qualifiers, echoes and order."""

import operator
import random
from string import ascii_lowercase, ascii_uppercase

import pytest

from graft.grading import grade
from graft.grading.grader import awaited, begin
from graft.grading.rules import Rules
from graft.records import Grade, Problem

FRAMES = [r"So $\boxed{@}$.", r"\boxed{\text{@}}", "The answer is @.", '{"answer": "@"}', "<answer>@</answer>"]
QUALIFIERS = ["red", "blue", "June", "May", "apples", "hours", "north", "boys", "girls", "km", "gyms", "larger"]
OPERATIONS = [("+", "plus", operator.add), ("-", "minus", operator.sub), ("*", "times", operator.mul)]
CALCULATIONS = ["What is @?", "Compute @.", "@ = ?", "Work out @, and box the result.", "Please calculate: @"]
ORDERS = ["Sort @.", "Put @ in ascending order.", "List @ from smallest to largest.", "Rank @, lowest first."]


@pytest.fixture
def draws():
    return random.Random(0)


def plain_grade(draws, answer, gold, question=""):
    """The grade of an answer in a random frame, which must be decided without algebra."""
    begun = begin(draws.choice(FRAMES).replace("@", answer), [gold], None, "eos", False, question)
    assert isinstance(begun, Grade), (answer, gold)
    return begun


def shuffled(draws, items):
    while (other := draws.sample(items, len(items))) == list(items):
        pass
    return other


@pytest.mark.parametrize("alphabet", [ascii_lowercase, "bcdfghkmpqrtvwxyz", "abcde", ascii_uppercase[10:], ")]>(["])
def test_no_anagram_is_right(draws, alphabet):
    for _ in range(200):
        letters = draws.sample(alphabet, draws.randint(2, 5))
        gold = "".join(letters)
        assert plain_grade(draws, gold, gold).correct, gold
        assert plain_grade(draws, "".join(shuffled(draws, letters)), gold).correct is False, gold


def test_a_qualifier_may_be_left_out_but_not_swapped(draws):
    for _ in range(400):
        value, (ours, theirs) = draws.randint(2, 30), draws.sample(QUALIFIERS, 2)
        gold = f"{value} {theirs}"
        assert plain_grade(draws, f"{value} {ours}", gold).correct is False, (ours, gold)
        assert plain_grade(draws, gold, gold).correct
        assert plain_grade(draws, str(value), gold).correct
        assert plain_grade(draws, gold, str(value)).correct


def test_an_echo_is_no_answer(draws):
    for _ in range(400):
        a, b = draws.randint(2, 999), draws.randint(2, 999)
        sign, word, apply = draws.choice(OPERATIONS)
        frame = draws.choice(CALCULATIONS)
        question = frame.replace("@", f"{a} {sign if '=' in frame else draws.choice([sign, word])} {b}")
        gold = str(apply(a, b))
        assert plain_grade(draws, f"{a} {sign} {b}", gold, question).outcome == "no_answer", question
        assert plain_grade(draws, f"{a} {sign} {b} = {gold}", gold, question).correct, question


def test_a_value_in_the_question_is_still_an_answer(draws):
    for _ in range(200):
        n = draws.randint(1, 99)
        value, gold = draws.choice([(f"{n}", f"{n}.0"), (f"{n}.5", f"{2 * n + 1}/2"), (f"-{n}", f"-{n}.00")])
        question = draws.choice(CALCULATIONS).replace("@", draws.choice([f"{value} * 1", f"0 + {value}", value]))
        assert plain_grade(draws, value, gold, question).correct, question


def test_order_counts_where_it_is_asked_for(draws):
    for _ in range(200):
        items = [str(n) for n in sorted(draws.sample(range(99), draws.randint(2, 5)))]
        gold, other = ", ".join(items), ", ".join(shuffled(draws, items))
        question = draws.choice(ORDERS).replace("@", other)
        assert plain_grade(draws, other, gold, question).outcome == "wrong", question
        assert plain_grade(draws, gold, gold, question).correct
        assert plain_grade(draws, other, gold, "Find all the roots.").correct


@pytest.mark.parametrize(
    "source",
    [
        {"messages": ({"role": "user", "content": "1 + 1?\nA) 2\nB) 3\nA\n\nWhat is 2 + 2?\nA) 5\nB) 4"},)},
        {"prompt": "<|im_start|>user\nWhat is 2 + 2? A) 5 B) 4<|im_end|>\n<|im_start|>assistant\n"},
    ],
)
def test_a_source_prompt_may_print_the_options(source):
    problem = Problem("p", "What is 2 + 2?", "B", **source)
    assert awaited(Rules().begin(problem, r"\boxed{4}", "eos")) == Grade("correct", "B", "box")


@pytest.mark.parametrize(
    ("answer", "outcome"), [("x+1", "correct"), ("1+y", "correct"), ("oak", "correct"), ("x+2", "wrong")]
)
def test_any_accepted_form_is_right(answer, outcome):
    problem = Problem("p", "Which?", "1+x", other_golds=("y+1", "oak"))
    response = rf"\boxed{{{answer}}}"
    assert awaited(Rules().begin(problem, response, "eos")).outcome == outcome
    assert grade(response, ["1+x", "y+1", "oak"]).outcome == outcome
