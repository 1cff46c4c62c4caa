"""Golds that can be read in more than one way."""

import json
import random

import datasets
import pytest

import graft
from graft import GraftError
from graft.problems import reading
from graft.problems.hints import hint_of
from graft.records import Problem
from graft.rewrites import make_twins
from graft.rewrites.files import read_twins
from graft.tables.writing import write_table
from tests.support.helpers import write_jsonl

WORDS = ["iron", "tin", "zinc", "lead"]
DIGITS = ["1", "2", "3", "4"]
VITAMINS = ["C", "D", "K", "E"]


@pytest.fixture(params=["jsonl", "csv"])
def load(request, tmp_path):
    def load(rows, **settings):
        rows = [{"question": f"Q{at}", **row} for at, row in enumerate(rows)]
        write_table(path := tmp_path / f"p.{request.param}", rows)
        return graft.load_problems(path, **settings)

    return load


def beside(options, *golds, column="answer"):
    return [{"options": options, column: gold} for gold in golds]


def letters(problems):
    return "".join(problem.gold for problem in problems)


@pytest.mark.parametrize(
    ("rows", "readings"),
    [
        (beside(DIGITS, 1, 2, 3), {"text": "ABC", "from-0": "BCD"}),
        (beside(["3", "1", "4", "2"], "4", "1"), {"text": "CB", "from-1": "DA"}),
        (beside(WORDS, 1, 2, 3), {"from-0": "BCD", "from-1": "ABC"}),
        (beside(WORDS, "1.0", "B"), {"from-0": "BB", "from-1": "AB"}),
        (beside(WORDS, [1], [2]), {"from-0": "BC", "from-1": "AB"}),
        (beside(WORDS, 1, 2, column="answer_index"), {"from-0": "BC", "from-1": "AB"}),
        (beside(["2 cm", "0 cm", "5 cm"], 0, 2), {"text": "BA", "from-0": "AC"}),
        (beside(VITAMINS, "C", "D"), {"text": "AB", "from-0": "CD"}),
        ([{"choice0": 2, "choice1": 0, "choice2": 1, "answer": 2}], {"text": "A", "from-0": "C"}),
    ],
)
def test_two_readings_are_refused_until_one_is_named(load, rows, readings):
    with pytest.raises(GraftError, match=r"p\.\w+: the gold .* may be option .*--gold-is"):
        load(rows)
    assert {way: letters(load(rows, gold_is=way)) for way in readings} == readings


@pytest.mark.parametrize(
    ("rows", "golds"),
    [
        (beside(DIGITS, 1, 4), "AD"),  # as text and from 1 they are the same options
        (beside(DIGITS, 1, 0), "BA"),
        (beside(WORDS, 1, 4), "AD"),
        (beside(WORDS, "B\\\\\n\\noindent", r"zinc \par"), "BC"),
        (beside(WORDS, "zinc", "B", 0, 1), "CBAB"),
        (beside(DIGITS, "2") + beside(WORDS, "lead"), "BD"),
        (beside(WORDS, "tin") + beside(VITAMINS, "C"), "BA"),
        (beside(WORDS, "B") + beside(VITAMINS, "C"), "BC"),
        (beside(["ab", "['ab']", r"\boxed{1}", "1"], "['ab']", r"\boxed{1}"), "BC"),
    ],
)
def test_the_other_rows_settle_a_reading(load, rows, golds):
    assert letters(load(rows)) == golds


def test_no_gold_is_ever_read_as_another_option(tmp_path):
    rng, read = random.Random(0), 0
    for _ in range(150):
        way = rng.choice(["label", "text", "from-0", "from-1"])
        pool = rng.choice(["012345", "ABCDE", [*WORDS, "1", "B"]])
        rows, right = [], ""
        for number in range(rng.randint(1, 5)):
            options, at = rng.sample(pool, 4), rng.randrange(4)
            gold = {"label": "ABCD"[at], "text": options[at], "from-0": at, "from-1": at + 1}[way]
            rows.append({"question": f"Q{number}", "options": options, "answer": gold})
            right += "ABCD"[at]
        path = write_jsonl(tmp_path / "p.jsonl", rows)
        assert letters(graft.load_problems(path, gold_is=way.replace("label", "from-0"))) == right
        try:
            assert letters(graft.load_problems(path)) == right
            read += 1
        except GraftError as error:
            assert "--gold-is" in str(error)
    assert read > 75


def test_the_last_row_counts(load, monkeypatch):
    monkeypatch.setattr(reading, "_HELD", 2)
    assert letters(load(beside(WORDS, 1, 2, 3, 4))) == "ABCD"


def test_numbers_that_fit_no_one_way_are_refused(load):
    with pytest.raises(GraftError, match=r"'4' names no option as a position from 0.*'0' names no option"):
        load(beside(WORDS, 0, 4))
    with pytest.raises(GraftError, match=r"line .: the gold '0' names no option as a position from 1"):
        load(beside(WORDS, 1, 0), gold_is="from-1")
    with pytest.raises(GraftError, match="--gold-is takes"):
        load(beside(WORDS, 1), gold_is="from0")


def test_a_known_hub_set_needs_no_flag(monkeypatch):
    rows = datasets.Dataset.from_list([{"question": "Q", "choices": DIGITS, "answer": 1}])
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: {"test": rows})
    assert letters(graft.load_problems("cais/mmlu", config="algebra")) == "B"
    with pytest.raises(GraftError, match="--gold-is"):
        graft.load_problems("some/set")


@pytest.mark.parametrize(("gold", "gold_is"), [("A", None), ("A", "text"), ("2", "text"), (1, "from-1")])
def test_a_twin_file_takes_the_flag_or_the_parents_letter(tmp_path, gold, gold_is):
    parent = Problem("p", "Which?", "A", ("2", "A", "1"))
    row = {"question": "So which?", "options": parent.options, "gold": gold, "twin_of": "p", "rewrite": "mine"}
    (twin,) = read_twins(write_jsonl(tmp_path / "t.jsonl", [row]), [parent], list, gold_is=gold_is)
    assert twin.gold == "A"


@pytest.mark.parametrize("right", ["['ab']", "null"])
def test_a_right_answer_beside_wrong_ones_is_kept_as_written(load, right):
    (problem,) = load([{"Correct Answer": right, "Incorrect Answer 1": "ab", "Incorrect Answer 2": "[]"}])
    assert sorted(problem.options) == sorted([right, "ab", "[]"])
    assert problem.options[ord(problem.gold) - ord("A")] == right


@pytest.mark.parametrize(
    "forms", [["42", "42.0"], [r"\frac{1}{3}", "1/3", "0.333"], ["x+1", "1+x"], ["Paris", "the city of Paris"]]
)
def test_a_list_of_forms(load, forms):
    (problem,) = load([{"answer": forms}])
    assert [problem.gold, *problem.other_golds] == forms


def read_one(tmp_path, question, gold, **settings):
    path = write_jsonl(tmp_path / "p.jsonl", [{"question": question, "answer": gold}])
    return graft.problems.read_problems(path, **settings).problems[0]


def test_other_names_for_one_thing_are_forms(tmp_path):
    assert read_one(tmp_path, "Which city?", ["NYC", "New York"]).other_golds == ("New York",)
    assert read_one(tmp_path, "How many?", [42, "forty-two"]).other_golds == ("forty-two",)


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("Give [p, q].", [2, 7]),
        ("Give [p, q].", [2, 2]),
        ("Solve it.", ["x = 1", "x = -1"]),
        ("Solve it.", ["1.001", "1.002"]),
        ("Which hold?", ["A", "C"]),
        ("Does each hold?", ["yes", "no"]),
        ("Name both colours.", ["red", "blue"]),
        ("Put pear and fig in a row.", ["fig", "pear"]),
    ],
)
def test_the_parts_of_an_answer_are_no_forms(tmp_path, question, gold):
    with pytest.raises(GraftError, match=r"several answers.*accepted_answers"):
        read_one(tmp_path, question, gold)
    spelled = read_one(tmp_path, question, json.dumps(gold))
    assert (spelled.gold, spelled.other_golds) == (json.dumps(gold), None)
    assert json.loads(read_one(tmp_path, question, gold, needs_gold=False).gold) == gold


def test_a_column_may_say_that_any_item_is_right(load):
    (problem,) = load([{"accepted_answers": [2, -2]}])
    assert (problem.gold, problem.other_golds) == ("2", ("-2",))


def test_the_printed_forms_are_read_back(load):
    (problem,) = load([{"gold": "NYC", "other_golds": ["New York"]}])
    assert (problem.gold, problem.other_golds) == ("NYC", ("New York",))


def test_several_right_options_are_refused(load):
    with pytest.raises(GraftError, match=r"several answers|names no option"):
        load(beside(WORDS, ["A", "C"]))


def test_twins_and_hints_respect_every_form():
    columns = {"solution": "She has a dozen pens in all, as we can see."}
    problem = Problem(
        "p", "Alice has 5 pens and buys 7. How many has she?", "12", columns=columns, other_golds=("dozen",)
    )
    assert {twin.other_golds for twin in make_twins(problem).twins} == {("dozen",)}
    assert hint_of(problem, 0.9) == "She has a"


def test_an_object_as_gold_is_explained_or_given_to_the_checker(tmp_path):
    truth = {"text": "Bo", "statements": "x"}
    write_table(path := tmp_path / "p.parquet", [{"question": "Q", "reward_model": {"ground_truth": truth}}])
    with pytest.raises(GraftError, match=r"reward_model\.ground_truth.*text, statements.*--gold-column.*--checker"):
        graft.load_problems(path)
    assert graft.load_problems(path, gold_column="reward_model.ground_truth.text")[0].gold == "Bo"
    assert json.loads(graft.problems.read_problems(path, needs_gold=False).problems[0].gold) == truth


@pytest.mark.parametrize("text", ["Add\xa02 and é.", "Add 2\u200b and\u202fe\u0301.", "Add  2\tand\né\xad."])
def test_invisible_differences_do_not_split_a_problem(load, text):
    problems = load([{"id": "a", "question": question, "answer": 1} for question in ("Add 2 and é.", text)])
    assert [problem.key for problem in problems] == [Problem("a", "Add 2 and é.", "1").key]
    assert len(load([{"id": q, "question": q, "answer": 1} for q in ("Add 2 and é.", text)])) == 2
