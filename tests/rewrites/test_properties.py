"""What holds of every twin. The checks use none of the package's own patterns."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graft
from graft.records import Problem
from graft.rewrites import BASELINES, DISTRACTOR, REWRITES, make_twins, protected
from graft.rewrites.names import FRESH, GENDER
from graft.rewrites.ordinary import ORDINARY
from graft.rewrites.typos import misspellings
from tests.support.helpers import hang_guard

SPANS = [
    r"$x + 2y = 14$",
    r"$\text{each friend would have } 3$",
    r"\(n^2 - 7n\)",
    r"\[\frac{x}{3} + \sqrt{y} = \max(x, 12)\]",
    r"$$a + b = 2a - 0.5$$",
    "\\begin{align*}\nx &= 4. \\\\\ny &= 9\n\\end{align*}",
    r"\frac{11}{13}",
    '[asy]\nlabel("Alice would have 5 apples. Then", (0,1));\n[/asy]',
]
SENTENCES = [
    "Alice has 12 apples.",
    "Brian has twenty-five apples.",
    "Dr. Okoye pays $1,250.75 for the tickets and $3 for the popcorn.",
    "She gives half of them to James' sister.",
    "The shop sells 2.5 kg of sugar at 9 a.m. for 40% off.",
    *(f"Suppose that {span} holds for their friends." for span in SPANS),
]
QUESTIONS = ["How many apples does Alice have?", "What would the result be?", "Find the total."]
problems = st.builds(
    lambda premises, question: Problem("p", " ".join([*premises, question]), "7"),
    st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=5, unique=True),
    st.sampled_from(QUESTIONS),
)
anything = st.lists(
    st.sampled_from([*SENTENCES, *QUESTIONS, *"$\\{}\"'`|()\n", "$$", "\\[", "[asy]", "é", "\ue000"])
    | st.text(max_size=4)
).map("".join)


def numbers(text):
    words = "one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred|half|twice|third|dozen"
    return Counter(re.findall(rf"\d+(?:[.,]\d+)*|\b(?:{words})\b", text.lower()))


def renaming(old, new):
    """The one-to-one map of letters that turns `old` into `new`, leaving commands and text as they are."""
    before, after = (re.findall(r"\\(?:text|begin|end)\{.*?\}|\\[A-Za-z]+|.", text, re.S) for text in (old, new))
    pairs = set(zip(before, after, strict=True))
    assert len(pairs) == len(set(before)) == len(set(after))
    changed = {a: b for a, b in pairs if a != b}
    assert all(re.fullmatch("[a-z]{2}", a + b) for a, b in changed.items())
    return changed


def check(problem, twins):
    assert len({problem.question, *(twin.question for twin in twins)}) == len(twins) + 1
    assert len({twin.id for twin in twins}) == len(twins)
    for twin in twins:
        assert (twin.gold, twin.options, twin.twin_of) == (problem.gold, problem.options, problem.id)
        before, after = numbers(problem.question), numbers(twin.question)
        assert not before - after
        if twin.rewrite == "reorder":
            assert sorted(twin.question) == sorted(problem.question)
        if twin.rewrite == "neutral":
            assert "".join(twin.question.split()).rstrip(".?") == "".join(problem.question.split()).rstrip(".?")
        assert (after - before).total() == (twin.rewrite in ("inject", DISTRACTOR))


@given(problems, st.integers(0, 99))
def test_numbers_and_spans_survive(problem, seed):
    twins = make_twins(problem, seed=seed).twins
    check(problem, twins)
    for twin in twins:
        if twin.rewrite == "rename":
            old, new = (re.findall(r"Suppose that (.*?) holds", p.question, re.S) for p in (problem, twin))
            renaming("".join(old), "".join(new))
        else:
            assert all(span in twin.question for span in SPANS if span in problem.question)


@given(anything)
def test_any_text_gives_twins_or_reasons(text):
    dealt = make_twins(Problem("p", text, "1"))
    assert {twin.rewrite for twin in dealt.twins} ^ set(dealt.declined) == {*REWRITES, *BASELINES}
    protected(text)


@given(problems, st.integers(0, 12), st.lists(st.sampled_from([*REWRITES, *BASELINES])))
def test_a_twin_depends_on_neither_count_nor_company(problem, count, rewrites):
    every = set(make_twins(problem, 50).twins)
    assert set(make_twins(problem, count, rewrites=rewrites).twins) <= every
    assert set(make_twins(problem, count).twins) <= set(make_twins(problem, count + 1).twins)


@given(problems)
def test_the_seed_decides_and_the_id_does_not(problem):
    def texts(problem, seed):
        return [twin.question for twin in make_twins(problem, seed=seed).twins]

    assert texts(problem, 1) == texts(replace(problem, id="other", columns={"level": 3}), 1) != texts(problem, 2)


def test_the_hash_seed_does_not_matter():
    questions = [" ".join([*SENTENCES[:5], QUESTIONS[0]]), " ".join([*SENTENCES[:2], *SENTENCES[5:10], QUESTIONS[1]])]
    code = (
        "import json, sys; from graft.records import Problem; from graft.rewrites import make_twins;"
        "print(json.dumps([[t.question for t in make_twins(Problem('p', q, '7')).twins] for q in sys.argv[1:]]))"
    )
    expected = [[twin.question for twin in make_twins(Problem("p", text, "7")).twins] for text in questions]
    for hash_seed in "12":
        env = {**os.environ, "PYTHONHASHSEED": hash_seed}
        assert json.loads(subprocess.check_output([sys.executable, "-c", code, *questions], env=env)) == expected


@pytest.mark.parametrize("piece", ["Alice has 12 apples. ", "$5 and ", "$x$ ", "\\( ", "\\a{", "“", "(", "1", "a", " "])
def test_a_long_question_takes_linear_time(piece):
    text = f"Alice has the 3 apples that she bought. {piece * (130_000 // len(piece))} How many does she have?"
    with hang_guard(piece):
        make_twins(Problem("p", text, "3"))


def test_the_word_lists_are_sound():
    assert all(GENDER.get(name) == gender and name[-1] != "s" for gender in FRESH for name in FRESH[gender])
    assert not {"May", "Mark", "Penny", "Bill", "Will", "April", "Jan", "Austin", "Jordan", "Max"} & set(GENDER)
    assert not {"each", "more", "less", "than", "many", "never", "hours", "miles", "total", "prime"} & ORDINARY
    assert not any(protected(slip) for word in ORDINARY for slip in (word, *misspellings(word)))


@pytest.mark.parametrize(
    ("name", "share"), [("gsm8k_test", 0.95), ("svamp", 0.95), ("math500", 0), ("mmlu_pro_600", 0)]
)
def test_real_problems(shared_data, name, share):
    problems = list(graft.load_problems(shared_data / "problems" / f"{name}.jsonl"))[::3]
    full = 0
    for problem in problems:
        twins = make_twins(problem).twins
        check(problem, twins)
        full += sum(twin.rewrite not in BASELINES for twin in twins) == 9
        for twin in twins if name == "math500" else ():
            spans = r"\[asy\].*?\[/asy\]|\$\$.*?\$\$|\\\[.*?\\\]|(?<!\\)\$(?:\\.|[^$\\])+\$|\\begin.*?\\end\{.*?\}"
            old, new = (re.findall(spans, p.question, re.S) for p in (problem, twin))
            if twin.rewrite == "rename":
                assert not set(renaming("".join(old), "".join(new))) & set(
                    re.sub(r"\\\w+(\{.matrix\})?", "", twin.gold)
                )
            else:
                assert sorted(old) == sorted(new)
    assert full >= share * len(problems)


def test_reorder_reaches_half_of_gsm8k(shared_data):
    problems = graft.load_problems(shared_data / "problems/gsm8k_test.jsonl")
    assert sum(bool(make_twins(problem, 1, rewrites=["reorder"]).twins) for problem in problems) > len(problems) / 2


def test_every_known_unsafe_kind_is_declined(shared_data):
    for row in map(json.loads, (shared_data / "unsafe-twins.jsonl").read_text().splitlines()):
        assert not make_twins(Problem("p", row["question"], row["answer"]), rewrites=[row["rewrite"]]).twins, row
