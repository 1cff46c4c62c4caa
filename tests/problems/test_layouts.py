import json

import pytest

from graft import GraftError
from graft.problems import read_problems
from graft.problems.golds import gold_of
from graft.problems.layouts import Columns, to_problem
from tests.support.helpers import write_jsonl

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Double 4.\n"}]
COLOURS = ("red", "green", "blue")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"question": "Q", "answer": "So 600 * 2.\n#### 1,200"}, ("7", "Q", "1200")),
        ({"problem": "Q", "solution": r"Not \boxed{1}: $\boxed{\frac{1}{2}}$."}, ("7", "Q", r"\frac{1}{2}")),
        ({"problem": "Q", "solution": r"\boxed{1}", "answer": "2", "unique_id": "u"}, ("u", "Q", "2")),
        ({"Problem ": " Q ", "Final Answer": 0, "ID": 0}, ("0", "Q", "0")),
        ({"prompt": "Q", "target": ["5"], "idx": 3.0}, ("3", "Q", "5")),
        ({"input": "Q", "Solution": "12 apples"}, ("7", "Q", "12 apples")),
        ({"instruction": "Add.", "input": "1, 2", "gold": 3}, ("7", "Add.\n\n1, 2", "3")),
        ({"problem_id": "p", "question": "Q", "gold": "4", "answer": "5", "options": None}, ("p", "Q", "4")),
        ({"question": "Q", "gt": "12", "answer": "1/2"}, ("7", "Q", "1/2")),
        ({"question": "Q", "answer": "1,000", "target": 1000}, ("7", "Q", "1,000")),
        ({"Body": "Al has 2", "Question": "How many?", "Answer": 2.0}, ("7", "Al has 2. How many?", "2")),
        ({"Body": "Al has 2.", "Question": "How many?", "Answer": 2}, ("7", "Al has 2. How many?", "2")),
        ({"Body": "If Al has 2", "Question": "How many?", "Answer": 2}, ("7", "If Al has 2, how many?", "2")),
        ({"question": "cafe\u0301 \ud800\0", "answer": "1\xa0234"}, ("7", "café \ufffd", "1234")),
        ({"question": "2 \times 3", "answer": "\frac{6}{1}"}, ("7", r"2 \times 3", r"\frac{6}{1}")),
    ],
)
def test_layouts(fields, expected):
    problem = to_problem(fields, "7")
    assert (problem.id, problem.question, problem.gold) == expected
    assert problem.messages is None and problem.options is None


@pytest.mark.parametrize("spell", [lambda value: value, json.dumps, repr])
def test_verl_rows_keep_their_chat(spell):
    row = {"prompt": CHAT, "reward_model": {"ground_truth": "8"}, "extra_info": {"index": 41}}
    problem = to_problem({name: spell(value) for name, value in row.items()}, "0")
    assert (problem.id, problem.question, problem.gold) == ("41", "Double 4.", "8")
    assert problem.messages == tuple(CHAT)


def test_a_chat_loses_the_reply_that_gives_the_answer_away():
    row = {"messages": [*CHAT, {"role": "assistant", "content": "8"}], "answer": 8}
    assert to_problem(row, "0").messages == tuple(CHAT)
    assert to_problem({**row, "problem": "Q"}, "0").messages is None


@pytest.mark.parametrize(
    "options",
    [
        {"options": list(COLOURS)},
        {"choices": '["red", "green", "blue"]'},
        {"choices": "['red', 'green', 'blue']"},
        {"choices": "['red' 'green'\n 'blue']"},
        {"options": "A) red, B) green, C) blue"},
        {"options": "red | green | blue"},
        {"options": ["(A) red", "(B) green", "(C) blue"]},
        {"choices": {"text": list(COLOURS), "label": ["A", "B", "C"]}},
        {"options": {"B": "green", "A": "red", "C": "blue"}},
        {"A": "red", "B": "green", "C": "blue", "D": ""},
        {"Option 0": "red", "Option 1": "green", "Option 2": "blue"},
    ],
)
@pytest.mark.parametrize("gold", ["B", "(b)", 1, "1", "Green", "B) green"])
def test_options(options, gold):
    problem = to_problem({"question": "Q", "answer": gold, **options}, "0", Columns(gold_is="from-0"))
    assert (problem.options, problem.gold) == (COLOURS, "B")


@pytest.mark.parametrize("value", [None, "", " ", float("nan"), [], "Work.\n#### "])
def test_no_gold(value):
    assert gold_of(value) is None and to_problem({"question": "Q", "answer": value}, "0") is None


def test_a_solution_with_no_box_is_no_gold():
    assert to_problem({"problem": "Q", "solution": "We add them up and so get 5."}, "0") is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"title": "Q", "answer": 1}, "title, answer.*--question-column"),
        ({"question": " ", "answer": 1}, "question.*is empty"),
        ({"question": "Q", "answer": 1, "target": 2}, "'answer'.*'1'.*'target'.*'2'.*--gold-column"),
        ({"question": "Q", "answer": [1, 2]}, "several answers"),
        ({"question": "Q", "answer": "D", "options": COLOURS}, "from A to C"),
        ({"question": "Q", "answer": "A", "options": list(range(27))}, "27 options"),
        ({"question": "Q", "answer": "A", "A": "x", "B": "", "C": "y"}, "option B is empty"),
        ({"question": "Q", "answer": "A", "options": "1,000, 2,000"}, "cannot tell the options"),
        ({"prompt": CHAT[:1], "answer": 1}, "role 'user'"),
    ],
)
def test_unreadable_rows(fields, message):
    with pytest.raises(GraftError, match=message):
        to_problem(fields, "0")


def test_named_columns():
    row = {"question": "no", "Frage": "Q", "meta": {"key": "y", "n": 9}, "L": "x", "R": "y"}
    problem = to_problem(row, "0", Columns("frage", "meta.key", "meta.n", "L,R"))
    assert (problem.id, problem.question, problem.options, problem.gold) == ("9", "Q", ("x", "y"), "B")
    assert to_problem({"question": "Q", "a": 2, "b": 3, "answer": 5}, "0", Columns(options="none")).gold == "5"
    with pytest.raises(GraftError, match="Did you mean 'Frage'"):
        to_problem(row, "0", Columns(question="Frag"))


def test_source_columns_are_strict_json():
    problem = to_problem({"question": "Q", "answer": 1, "more": [float("nan"), b"ab", {1: "\udc00"}]}, "0")
    assert problem.columns == {"question": "Q", "answer": 1, "more": [None, "<2 bytes>", {"1": "\ufffd"}]}


def test_what_is_left_out_is_counted_and_named(tmp_path, caplog):
    pairs = [("a", "1,000"), ("a", 1000), ("b", None), ("c", "5 m"), ("c", "5 cm"), ("c", "5 m"), ("d", 4)]
    reading = read_problems(write_jsonl(tmp_path / "p.jsonl", [{"question": q, "answer": a} for q, a in pairs]))
    assert [(p.id, p.gold) for p in reading.problems] == [("0", "1,000"), ("6", "4")]
    assert reading.left_out == {"duplicates": 1, "no_gold": 1, "conflicting_golds": 1}
    assert all(words in caplog.text for words in ("1 duplicate row", "(line 3)", "id '3': '5 m' or '5 cm'"))


def test_repeated_ids_are_told_apart(tmp_path, caplog):
    path = write_jsonl(tmp_path / "p.jsonl", [{"id": "x", "question": q, "answer": 1} for q in "ab"])
    first, second = read_problems(path).problems
    assert (first.id, second.id) == ("x", f"x-{second.key[:6]}")
    assert "added a suffix" in caplog.text
