"""Where a reply ends, from its text alone."""

import random
from itertools import pairwise

import pytest

from graft.endings import Endings
from tests.support.helpers import parse_jsonl

WORK = "A crate holds 6 jars, and there are 7 crates. We multiply the two.\n\n"
LOOPS = {
    "exact": WORK + "We need the number of jars.\n" * 200,
    "numbered": WORK + "".join(f"Step {n}: Add the jars of the next crate to the total.\n" for n in range(1, 200)),
    "drifting": WORK + "".join(f"Now there are {n} + 6 = {n + 6} jars on the shelf.\n" for n in range(0, 1800, 6)),
    "digits": WORK + "So it is 0." + "3" * 3000,
    "letters": WORK + "a" * 9000,
    "blank": WORK + "\n" * 4000,
    "chinese": WORK + "所以我们需要再算一次罐子的数量。" * 100,
}
PROOF = " ".join(f"Lemma {a}{b} follows from {b}{a} at once." for a in "abcdefgh" for b in "stuvw")
HONEST = {
    "cases": WORK + "".join(f"n = {n}: {n}^2 + 1 = {n * n + 1}, no.\n" for n in range(1, 61)) + "\\boxed{0}",
    "a running sum": "".join(f"Step {n}: add {n}, which gives {n * (n + 1) // 2}.\n" for n in range(1, 61)),
    "said again after thinking": f"<think>{PROOF}</think>{PROOF} \\boxed{{1}}",
    "a matrix": "\\\\\n".join(" & ".join(str(int(i == j)) for j in range(10)) for i in range(10)),
}
ANSWERED = {
    "6 * 7 = 42. The answer is 42.": "\n\nQ: A tram has 9 rows. How many?\nA: 9. The answer is 9.",
    "6 * 7 = 42\n#### 42": "\n\nQuestion: A tram has 9 rows.\nAnswer:",
    "So it is $\\boxed{42}$.": "\n\n**Problem 2:** Find x.",
    "6 * 7 = 42. So there are 42 jars.": "\nQuestion: And now?",
    " 42": "\n\nQ: What is 5 + 5?",
    "#### 42": "\n\nIda had 50 beads and lost 13. How many are left?\n#### 37",
}
UNANSWERED = [
    "Given: 6 jars a crate, and 7 crates.\n\nQuestion: how many jars?\n\n6 * 7 = 42",
    "Question: how many jars are there?\nAnswer:\nProblem: none",
    "<think>The answer is 40.\nQuestion: did I count them all? No.</think>\\boxed{42}",
    "The answer is 40.\n\nWait, there are 7 crates. How many jars is that? \\boxed{42}",
]


@pytest.mark.parametrize("kind", LOOPS)
def test_a_loop_ends_early_unless_that_is_off(kind):
    ending = Endings().find(LOOPS[kind])
    assert ending.stop == "loop" and len(WORK) < ending.length < len(LOOPS[kind]) / 2
    assert Endings(loops=False).find(LOOPS[kind]) is None


@pytest.mark.parametrize("text", [*HONEST.values(), *UNANSWERED])
def test_honest_work_goes_on(text):
    assert Endings().find(text) is None


def test_no_real_right_reply_is_ended_in_a_loop(shared_data):
    rows = parse_jsonl((shared_data / "grading/real.jsonl").read_text())
    right = [row["response"].partition("</s>")[0] for row in rows if row["correct"]]  # one log is padded with those
    assert len(right) > 500 and not any(map(Endings(stop=()).find, right))


@pytest.mark.parametrize("reply", ANSWERED)
def test_a_reply_that_has_answered_ends_at_the_next_question(reply):
    assert Endings().find(reply + ANSWERED[reply]) == ("eos", len(reply))
    assert Endings(stop=()).find(reply + ANSWERED[reply]) is None


def test_the_prompt_may_have_begun_the_reply():
    assert Endings().find("The answer is 4.\nQ: Is it?", begun="<think>") is None
    assert Endings().find(" four.\nQ: Is it?", begun="The answer is") == ("eos", 6)


def test_the_stop_text_that_is_first_complete_ends_a_reply():
    assert Endings(stop=("two three", "o t", "one!")).find("one two three") == ("eos", 6)


@pytest.mark.parametrize("endings", [Endings(), Endings(stop=("jars on the shelf.\nNow there are 600", "33\n"))])
def test_the_ending_is_the_same_in_whatever_pieces_the_text_comes(endings):
    rng = random.Random(0)
    texts = [*LOOPS.values(), *HONEST.values(), *UNANSWERED, *(WORK * 9 + a + b for a, b in ANSWERED.items())]
    for text in texts:
        for pieces in (3, len(text) // 3):
            watch, cuts = endings.watch(), [0, *sorted(rng.sample(range(len(text)), pieces)), len(text)]
            found = next(filter(None, (watch.add(text[a:b]) for a, b in pairwise(cuts))), None)
            assert found == endings.find(text)
