"""Each row is `answer | response`; "-" is no answer and ¶ a line break."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graft.errors import GraftError
from graft.grading import canonical, grade

BOXES = r"""
6 | Put it in \boxed{}. We find \boxed{6}. Format: \boxed{your answer}
6 | The final answer is 2. No, that dropped a case: $\boxed{6}$
6 | \boxed{6}, not \boxed{2}.
6 | \boxed{6}¶¶The answer is approximately 6.1.
6 | Each has \boxed{3} legs, so the pair has \boxed{6}.
6 | \boxed{2}, or rather \boxed{6}.
6 | $\boxed 6$
6 | First:¶\[ \boxed{2} \]¶Second, after doubling twice:¶\[ \boxed{6} \]
1/2 | \boxed{\frac12} or \boxed{0.5}
2, 6 | $x = \boxed{2}$ or $x = \boxed{6}$
2, 6 | It may be \boxed{2}. It could also be \boxed{6}.
2, 6 | It is $\boxed{2}$ or 6.
1, 2, 6 | \boxed{1}, \boxed{2}, and \boxed{6}
6 | \boxed{6}<|im_end|>¶<|im_start|>user¶And now? \boxed{2}
6 | \boxed{6}¶¶### Problem 2¶Find y.¶\boxed{2}
6 | <|im_end|>ilda We have \boxed{6}.
6 | Hmm, \boxed{2}?</think>It is \boxed{6}.
6 | <|channel|>analysis<|message|>\boxed{2}<|end|><|start|>assistant<|channel|>final<|message|>\boxed{6}
"""

STATED = r"""
6 | I had \boxed{2}, but on reflection the answer is 6.
6 | **Answer:** 6
6 | **Answer: 6**
6 | **Final Answer**¶¶6
6 | ## Final Answer¶6 boats
6 | FINAL ANSWER: 6
6 | <answer>6</answer>
6 | The answer is:¶\[¶6¶\]
6 | The answer is $6$, since $2 \cdot 3$ is less than $7$.
6 | The answer is 6 (2 rows of 3).
6 | The answer is 6 (2 * 3).
6 | The answer is six.
6 | The answer to the question is 6 boats in 2 days.
6 | The answer is 2 * 3 = 6.
6 | The answer is x = 6.
6 | The answer is 6 m.
6 | The answer is 6. If the answer is 7, one is left over.
6 | The answer is 6. The answer is not 7.
6 | The answer is 6. This answer is 2 more than 4.
6 | The answer is 6.¶¶Check: 6 + 4 = 10.
60 | The answer is 60!
6! | The answer is 6!
2/3 | The answer is two-thirds.
2/7 | The answer is two sevenths.
6 | The answer is 6 = 3 + 4.
105 | The answer is a hundred and five.
1250 | The answer is twelve hundred fifty.
3/4 | The answer is three quarters of the cake.
3 | The answer is three quarters.
2 | The answer is two sixth graders.
52_8 | The answer is 52 in base eight.
6 | Final answer: Mia keeps 6 shells after 2 trips.
6 | Final Answer: The final answer is $6$. I hope it is correct.
6 | Question: What is 2 * 3?¶Answer: 6¶¶Q: What is 1 + 1?¶A: 2
6 | Mia has 2 bags.¶Question: how many shells?¶The answer is 6.
6 | The answer is 6.¶¶Bo has 4 pens and loses 2. How many remain?¶The answer is 2.
6 | #### 1. Count¶There are 2 rows.¶#### 6
-6 | The answer is negative 6.
-6 | The answer is –$6.
6500 | The answer is 6 500.
6500000 | The answer is $6.5 million.
13/2 | The answer is 6 1/2 cups.
13/2 | The answer is 6½.
13/2 | The answer is 6 and 1/2.
1/2 | The answer is 1/2, or 50%.
2, 6 | The answer is either 2 or 6.
2, 6 | The answers are 2 and 6.
2, 6 | The answer is 2 hours and 6 minutes.
2, 6 | The answer is 2, or maybe 6.
6^2 | The answer is 6^2.
6\pi | The answer is 6 pi.
6\pi | The answer is 6 π.
6\sqrt{2} | The answer is 6 sqrt(2).
6\sqrt{2} | The answer is 6$\sqrt{2}$.
6x+1 | The answer is 6x + 1.
x+y | The answer is x + y.
n | The answer is $n$.
(2,6) | The answer is (2, 6).
2x=6 | The answer is 2x = 6.
6:15pm | The answer is 6:15 p.m. That is after dinner.
north | The answer is north.
6 | Answer - 6
6 | The answer is 6; 2 are red.
6 | The answer is 6. Question: What is 1 + 1? Answer: 2
6 | The answer is 6.¶¶What is 1 + 1?¶¶The answer is 2.
6 | The answer is 6.¶user¶1 + 1?¶assistant¶The answer is 2.
6 | So 1 + 2 = 3.¶¶What is 3 * 2?¶The answer is 6.
90 | The answer is 90 minutes (or 1.5 hours).
2, 6 | The answer is 2 (or 6).
2, 6 | The answer is 2 or the answer is 6.
6.5 | The answer is 6 point 5.
6_8 | The answer is 6 base 8.
6\sqrt{2} | The answer is 6 root 2.
6 plus x | The answer is 6 plus x.
"""

JSON = r"""
6 | {"reasoning": "the answer is 2, no", "answer": "6"}
6 | {"answer": 6, "confidence": 0.9}
6 | {"final_answer": "6 boats"}
6 | {"answer": "6", "reasoning": "At first the answer is 2, but no."}
1/6 | {"answer": "\\frac{1}{6}"}
1/6 | {"answer": "\frac{1}{6}"}
"""

LAST_SENTENCES = r"""
6 | Therefore, 6 = 3 + 4.
1/6 | So the chance of rolling a 6 = 1/6.
6 | Therefore, Mia has 6 shells left after 2 trips.
6 | After 2 trips, Mia has 6 shells.
6 | So 2 + 4 = 6 shells.
6 | She has 2 shells + 4 shells = 6 shells.
6 | She has 2 x 3 = <<2*3=6>>6 shells in 2 bags.
6 | So the cost of 3 pens is $6.
6 | So, 3 pens cost $6.
6 | It takes 6 hours to paint 2 walls.
6 | Each of the 4 friends gets 6.
6 | Since x = 3, the total is 6.
6 | There are 6 pairs that satisfy $a + b = 7$.
6 | The number of ways in which 3 cats can sit is 6.
6 | The number of pupils who did not come is 6.
6 | He buys 2 red and 4 blue, for a total of 6 pens.
6 | He makes a profit of $6 on 2 sales.
6 | He will finish in 6 days.
6 | Mia has 6 more shells than Bo.
6 | With 2 bags and 3 boxes she packs **6** toys and 1 hat.
6 | Mia has 6 shells.¶¶I hope this helps! Let me know if you have 1 more question.
6 | Thus the total is:¶\[¶2 \times 3 = 6¶\]
6 | Step 4: So Mia has six shells.
6 | 4. Mia has 6 shells.
6 | Answer: 2 bags are needed first. They hold 3 each. So she has 6 shells.
6 | So she has 6 shells.¶¶Question: What is 1 + 1?¶The answer is 2.
6 | The answer is 2. Wait, that is wrong. She has 6 shells.
6 | So Mia is 6 years old in 2031.
6 | So the 10-year-old has 6 shells.
6 | So she spends $6.00, leaving nothing.
6 | The answer is 2. Wait, no. It is 6.
6 | The answer is 2, but actually it is 6.
6 | After she gives 3 away she has 9 - 3 = 6 shells.
6 | She has 9 and gives 3 so 9 - 3 = 6 are left.
2, 6 | So x = 2 or x = 6.
6 | 6
"""

NO_ANSWER = r"""
- | <think>\boxed{6}
- | <think>The answer is 6.</think>
- | The answer is not 6.
- | Is the answer 6?
- | The answer is 6. Or maybe 7.
- | The answer is 6 if n is odd and 7 otherwise.
- | Some would say the answer is 6.
- | So Mia never has 6 shells.
- | So there is no solution for n = 6.
- | So it is a multiple of 6.
- | I can't solve this.¶¶Question: What is 2 * 3?¶Answer: 6
- | 5. Add them.¶6.
- | If the answer is 6, we are done.
- | The answer is 6. No, that is wrong.
- | So it is not 6.
- | So n = 6 does not work.
- | Let's try 6.
- | We need to find the cost of 6 pens.
- | I cannot determine how many of the 6 remain.
- | Mia has no shells left after 6 days.
- | Mia has 2 shells, Bo has 6 shells.
- | Mia has 6. Mia has 6. Mia has 6. Mia has 6.
- | She starts with 6 shells and then
- | 2 * 3 = 6
- | So 2 + 6 =¶
- | \boxed{6}. Hmm, again: \boxed{2
- | {"reasoning": "so 6.", "answer": "6
- | {"reasoning": "There are 6.", "answer": ""}
- | The answer is more than 6.
- | So it is less than 6.
- | So x > 6 and so on, and
"""

CUT_OFF = r"""
- | So Mia has 6 shells.
- | The answer is 6
- | The answer is 6.
- | The answer is 6 mill
- | The answer is $\frac{6}{
- | #### 6
- | \boxed{6
- | \boxed{2}. Oh, the answer is 6
- | The answer is 2. Let me redo it. The answer is 6
6 | The answer is 6.¶Now let me explain how
6 | The answer is $6$
6 | The answer is 6 shells.
6 | \boxed{6} and then and then and
61 | The answer is 61. The answer is 61. The answer is 6
61 | \boxed{61}¶\boxed{61}¶\boxed{6
"""

OPTIONS = ["oak", "ash", "elm", "12.5 m", "fir and yew", "B cells", "pine", "red pine", "lime", "teak"]
CHOICES = r"""
C | The answer is C
C | The answer is **C**.
C | **Answer:** C) elm
C | The answer is (c).
C | The correct option is C.
C | The answer is option C, since ash (B) is taller.
C | $\boxed{\textbf{(C)}\ \text{elm}}$
C | \boxed{C. elm}
C | \boxed{\text{elm}}
C | {"answer": "C"}
C | The answer is an elm.
C | The answer is (C), not (B).
C | The answer is not (B). It is (C).
C | The answer is A tall tree, that is (C).
C | The answer is I think (C).
C | Answer:¶A. oak is too slow¶B. ash is too tall¶C. elm fits¶So the answer is C.
C | Option C is correct. Option B is wrong.
C | C
C | C. elm
C | The tree in the picture is elm.
C | The answer is (C). I hope that helps. A good guess is B.
A | The answer is A.
A | The answer is A because it has acorns.
A | Answer: A oak
I | The answer is I.
D | \boxed{12.50}
E | The answer is fir and yew.
F | The answer is B cells.
H | The answer is red pine.
B, C | The answer is B or C.
B, C | The answer is (B) ash or (C) elm.
B, C | \boxed{B} or \boxed{C}
B, C | \boxed{B, C}
B, C | The answer is B/C.
B, C | The answer is both B and C.
- | I am not sure.
- | Answer: I cannot tell.
- | The answer is a mystery.
- | The answer is Cedar.
- | The answer is (K).
- | The answer is oak or ash.
- | The answer is oak, ash.
- | The answer is -12.5.
C | The answer is (C) vitamins A and D.
- | The answer is not (C).
- | The answer is not elm.
- | So (C) is incorrect.
- | We can rule out option C.
- | The options are:¶A. oak¶B. ash¶C. elm.
- | The answer is (C). On reflection the answer is none of the above.
- | The answer is C++ code.
- | It is rich in vitamin C.
"""


def rows(table):
    pairs = (line.split(" | ", 1) for line in table.strip().splitlines())
    return [(None if answer == "-" else answer, response.replace("¶", "\n")) for answer, response in pairs]


def read(response, **settings):
    result = grade(response, "0", **settings)
    assert (result.outcome == "no_answer") == (result.answer is None)
    return result.answer and canonical(result.answer), result.source


SOURCES = {"box": BOXES, "stated": STATED, "json": JSON, "last_sentence": LAST_SENTENCES, None: NO_ANSWER}


@pytest.mark.parametrize(
    ("source", "answer", "response"), [(name, *row) for name, table in SOURCES.items() for row in rows(table)]
)
def test_answer_and_source(source, answer, response):
    expected = (answer and canonical(answer), source)
    assert read(response) == expected
    assert read(response, strict=True) == ((None, None) if source == "last_sentence" else expected)


@pytest.mark.parametrize(("answer", "response"), rows(CUT_OFF))
def test_cut_off(answer, response):
    assert read(response, stop="length")[0] == answer


def spell(n, link):
    for size, name in ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if n >= size:
            head, rest = divmod(n, size)
            return f"{spell(head, link)} {name}" + (f"{link if rest < 100 else ' '}{spell(rest, link)}" if rest else "")
    small = "- one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    ones = f"{small} seventeen eighteen nineteen".split()
    tens = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
    return ones[n] if n < 20 else tens[n // 10 - 2] + (f"-{ones[n % 10]}" if n % 10 else "")


@given(st.integers(2, 999), st.integers(0, 3), st.integers(0, 10**6), st.sampled_from([" ", " and "]))
def test_a_spelled_number_is_read_whole(head, power, rest, link):
    n = head * 1000**power + rest % 1000**power
    response = f"So Mia has {spell(n, link)} shells."
    assert grade(response, str(n)).correct
    assert n < 100 or not grade(response, str(n % 100)).correct


def test_a_spelled_list_is_not_added_up():
    assert not grade("The answer is two thousand and three thousand.", "5000").correct


def test_a_finished_chain_needs_no_full_stop():
    assert read("So Mia has 2 * 3 = 6", stop="eos") == ("6", "last_sentence")


@pytest.mark.parametrize(("answer", "response"), rows(CHOICES))
def test_choices(answer, response):
    result = grade(response, "C", OPTIONS)
    assert result.answer == answer
    assert result.correct == (answer == "C")


@pytest.mark.parametrize("gold", ["C", "(C)", r"\text{(C)}"])
def test_a_letter_gold_needs_no_options(gold):
    assert grade("So the answer is (C) elm.", gold).correct
    assert grade("So the answer is B.", gold).outcome == "wrong"


def test_a_cut_letter_may_be_a_word():
    assert grade("The answer is B", "B", OPTIONS, stop="length").outcome == "no_answer"
    assert grade("The answer is (B)", "B", OPTIONS, stop="length").correct


def test_the_gold_must_name_an_option():
    assert grade("The answer is C.", "elm", OPTIONS).correct
    with pytest.raises(GraftError, match="A to B"):
        grade("The answer is C.", "C", OPTIONS[:2])


PIECES = [
    *r"\boxed{ \frac \sqrt \text{ \( \) \pm \\ { } ( ) [ ] $ ** = , . ^ _ / - + < % : ? # ²".split(),  # noqa: SIM905
    *["The answer is ", "Answer:", '"answer": "', "####", "</think>", " or ", " and ", " ", " ", "\n"],
    *["0", "7", "100", "x", "A", "(B)", " cm", " million", "so "],
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from([None, "eos", "length"]))
def test_any_text_is_graded_and_the_gold_never_steers_extraction(text, stop):
    canonical(text)
    assert grade(text, "7", stop=stop).answer == grade(text, "100", stop=stop).answer
    assert grade(text, "A", OPTIONS, stop=stop).answer == grade(text, "B", OPTIONS, stop=stop).answer


@pytest.mark.parametrize("piece", [r"\boxed{", "{", "9", " ", "$", r"\[", "The answer is ", "\nQ:", "<think>"])
def test_a_megabyte_of_looping_has_no_answer(piece):
    text = "So " + piece * (2**20 // len(piece))
    assert grade(text, "7").outcome == "no_answer"
    assert grade(text, "A", OPTIONS).outcome == "no_answer"


@pytest.mark.parametrize("response", [response for _, response in rows(CUT_OFF) + rows(STATED)])
def test_a_loop_is_graded_as_a_cut(response):
    assert read(response, stop="loop") == read(response, stop="length")
