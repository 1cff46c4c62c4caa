import random

import pytest

from graft.problems.duplicates import duplicate_of, found_in
from graft.records import Problem

STORY = "Mara has 12 apples and 7 pears in her basket. She gives 3 apples to her brother at the market. "
ASKED = STORY + "How many apples does Mara have left?"
GOLDS = [("9", "9"), ("9", ""), ("9", "4")]


def alike(one, other, golds=("9", "9"), options=(None, None)):
    first, second = (Problem(*parts) for parts in zip("ab", (one, other), golds, options, strict=True))
    forward = duplicate_of([first, second]) == [None, "a"]
    assert forward == found_in([second], [first])[0]
    return forward


@pytest.mark.parametrize("golds", GOLDS)
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ASKED, ASKED.upper().replace(" ", "  ")),
        (ASKED, ASKED.replace("12", "twelve").replace("3", "3.0")),
        (ASKED, ASKED.replace("How many", "Then how many")),
        (ASKED, ASKED + ' Let\'s think step by step and output the final answer after "####".'),
        (ASKED, f"Solve the following math problem step by step.\n\n{ASKED}\n\nPut your answer in \\boxed{{}}."),
        (ASKED, f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{ASKED}<|im_end|>\n<|im_start|>assistant"),
        (ASKED, f"Q: What is 2+2?\nA: 4\n\nQ: {ASKED}\nA:"),
        (r"Compute $\dfrac{1}{2} \times 1,000$.", r"Compute \(\frac12 \cdot 1000\)"),
        ("What is x² + ½?", "What is $x^{2} + 1/2$?"),
    ],
)
def test_spelling_and_wrapping_make_no_other_problem_whatever_the_golds(one, other, golds):
    assert alike(one, other, golds)


@pytest.mark.parametrize("golds", GOLDS[:2])
@pytest.mark.parametrize(
    "other",
    [
        ASKED.replace("Mara", "Lucy"),
        ASKED.replace("gives", "hands").replace("basket", "bag"),
        ASKED.replace("apples does", "aplpes does").replace("brother", "brther"),
        f"Greetings from the quiz club! You have 2 attempts.\n\n{ASKED}\n\nUse at most 200 words. Good luck!",
    ],
)
def test_a_rewording_is_found_unless_the_golds_differ(other, golds):
    assert alike(ASKED, other, golds)


@pytest.mark.parametrize("golds", GOLDS)
@pytest.mark.parametrize(
    ("one", "other"),
    [
        *((ASKED, ASKED.replace("12", number)) for number in ("13", "thirteen", "-12", "1.2", "1/2", "12%", "120")),
        (ASKED, ASKED.replace("12", "12 dozen")),
        (ASKED, ASKED.replace("12 apples and 7", "7 apples and 12")),
        (ASKED, ASKED.replace("12 apples and 7 pears", "12 pears and 7 apples")),
        (ASKED.replace("3", "half of the"), ASKED.replace("3", "a third of the")),
        (ASKED, ASKED.replace("many apples", "many pears")),
        (ASKED, STORY + "How many apples does her brother have?"),
        (ASKED, ASKED + " Then she eats 2. How many are left?"),
        (ASKED, "Her sister takes 2 apples first. " + ASKED),
        (ASKED, ASKED.replace("gives", "never gives")),
        (STORY + "How many more apples than pears are there?", STORY + "How many more pears than apples are there?"),
        ("A bus drives 60 km in 3 hours. How fast is it?", "A bus drives 60 km in 3 minutes. How fast is it?"),
        ("Find the area of a square with side 4.", "Find the perimeter of a square with side 4."),
        ("What is (2+3)*4?", "What is 2+3*4?"),
        ("What is 5!?", "What is 5?"),
        ("What is 5-3?", "What is 3-5?"),
        ("Simplify $x^2+y$.", "Simplify $y^2+x$."),
        ("Simplify $x^{2+a}$.", "Simplify $x^2+a$."),
        ("What is 2³?", "What is 23?"),
        ("What is the capital of France?", "What is the capital of Spain?"),
        ('Join the last 2 letters of the words in "Dan Clark".', 'Join the last 2 letters of the words in "Ian Park".'),
        ("", ""),
    ],
)
def test_other_numbers_or_another_question_make_another_problem_whatever_the_golds(one, other, golds):
    assert not alike(one, other, golds)


def test_options_count_in_any_order_and_also_where_a_prompt_prints_them():
    question, options = "Which of these is a metal?", ("iron", "wood", "glass")
    assert alike(question, question, "AC", (options, options[::-1]))
    assert not alike(question, question, "AA", (options, ("iron", "wood", "clay")))
    printed = f"{question}\n\nOptions (answer with one letter):\nA. iron\nB. wood\nC. glass\n\nThink step by step."
    assert alike(question, printed, "AA", (options, None))


def test_a_chat_whose_problem_is_in_an_earlier_turn_is_told_by_that():
    def chat(name, story):
        turns = ({"role": "system", "content": story}, {"role": "user", "content": "How many now?"})
        return Problem(name, "How many now?", "", messages=turns)

    assert duplicate_of([chat("a", STORY), chat("b", STORY.replace("12", "8")), chat("c", STORY)]) == [None, None, "a"]


def test_copies_are_found_among_many_problems_of_one_template_with_the_same_numbers():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfgklmnprtvz", k=7)) for _ in range(3000)]
    texts = [f"A box holds 3 things. Its label reads {' '.join(words[n::500])}. What is it called?" for n in range(500)]
    problems = [Problem(str(n), text, words[n]) for n, text in enumerate(texts)]
    copies = [Problem(f"c{n}", texts[n].replace("holds", "contains"), words[n]) for n in range(0, 500, 10)]
    assert duplicate_of(problems + copies) == [None] * 500 + [str(n) for n in range(0, 500, 10)]
