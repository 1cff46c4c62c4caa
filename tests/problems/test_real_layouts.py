"""Layouts of real problem sets, and what graft's own CSV must give back."""

import csv
import json

import pytest

import graft
from graft import GraftError
from graft.problems import read_problems
from graft.problems.columns import DETECTED
from graft.tables import read_rows
from graft.tables.values import text_of
from graft.tables.writing import write_table
from tests.support.helpers import exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
METALS = ["iron", "tin", "zinc"]
AMBIGUOUS = {"choice0_index.csv": "from-0", "gold_label_from_1.jsonl": "from-1"}


def test_every_listed_layout(shared_data, tmp_path):
    for name, case in json.loads((shared_data / "layouts/expected.json").read_text()).items():
        path = shared_data / "layouts" / name
        if case["command"] == "import":
            found = exported(graft.import_run(path, tmp_path / name))
        else:
            found = [vars(problem) for problem in graft.load_problems(path, gold_is=AMBIGUOUS.get(name))]
        for row, right in zip(found, case["problems"], strict=True):
            options = row["options"] and list(row["options"])
            assert all(part in row["question"] for part in right["question_contains"]), name
            if "gold_text" in right:
                assert sorted(options) == sorted(right["options_in_any_order"])
                assert options[ord(row["gold"]) - ord("A")] == right["gold_text"]
            else:
                assert (row["gold"], options) == (right["gold"], right.get("options")), name
            assert [row.get("correct")] == right.get("correct", [None]), name


@pytest.fixture(params=["jsonl", "csv"])
def read(request, tmp_path):
    def read(*rows):
        rows = [{"Question": f"Q{at}", **row} for at, row in enumerate(rows)]
        write_table(path := tmp_path / f"p.{request.param}", rows)
        return read_problems(path)

    return read


@pytest.mark.parametrize(
    ("rows", "golds"),
    [
        ([{"solution": "#### Step 1\nCount.\n#### Result\nSo $\\boxed{12}$."}], ["12"]),
        ([{"solution": "So $\\boxed{12}$.\n#### Check:\nIt holds for all n."}], ["12"]),
        ([{"answer": "Add.\n#### 12\nThe answer is: 12"}, {"answer": "#### \\boxed{3}"}], ["12", "3"]),
        ([{"solution": r"$\boxed{1}$, $\boxed{2}$, \text{ and } $x = \boxed{3}$."}], ["1, 2, 3"]),
        ([{"solution": r"First $\boxed{1}$, so $\boxed{2}$ or $\boxed{2.0}$."}], ["2.0"]),
        ([{"answer": '["x+1"]'}, {"answer": "[1, 2]"}], ["x+1", "[1, 2]"]),
        ([{"options": METALS, "answer": gold} for gold in (1, 3)], ["A", "C"]),
        ([{"options": METALS, "answer": gold} for gold in (0, 2)], ["A", "C"]),
        ([{"A": 2, "B": 0, "C": 7, "answer": gold} for gold in (2, 1, 0)], ["C", "B", "A"]),
        ([{"Option 1": 2, "Option 2": 30, "answer": gold} for gold in (2, 30)], ["A", "B"]),
        ([{"Option 1": "x", "Option 2": "y", "answer": gold} for gold in (0, 1)], ["A", "B"]),
        ([{"Choice_1": "x", "Choice_2": "y", "answer": 1}], ["A"]),
        ([{"choices": [{"label": "1", "text": "2"}, {"label": "2", "text": "1"}], "answerKey": "2"}], ["B"]),
        ([{"options": "(a) |x| (b) 2 (c) 3", "Correct": "c"}], ["C"]),
        ([{"options": METALS, "answer": None, "Label": "B"}], ["B"]),
        ([{"answer": None, "label": "easy"}, {"answer": "4", "label": "hard"}], ["4"]),
    ],
)
def test_golds(read, rows, golds):
    assert [problem.gold for problem in read(*rows).problems] == golds


def test_placeholders_are_left_out_and_counted(read):
    reading = read(*({"answer": gold} for gold in ("Proof", "NOT_FOUND", "N/A", "see solution.", "None", "unknown")))
    assert [problem.gold for problem in reading.problems] == ["None", "unknown"] and reading.left_out["no_gold"] == 4


def test_a_passage_is_joined_once_and_a_tag_is_not(read):
    rows = [{"Context": "Al has two."}, {"Context": "sums"}, {"Context": "Bo has one.", "Question": "Bo has one. Q"}]
    questions = [problem.question for problem in read(*({**row, "answer": 2} for row in rows)).problems]
    assert questions == ["Al has two.\n\nQ0", "Q1", "Bo has one. Q"]


def test_the_right_answer_takes_any_place_among_wrong_ones(read):
    problems = read(*[{"correct_answer": "yes", "distractor1": "no", "distractor2": "maybe"}] * 20).problems
    assert {p.gold for p in problems} == set("ABC") and {p.options[ord(p.gold) - 65] for p in problems} == {"yes"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,A,B,answer\nQ,3-Apr,1/2,A\n", "right option.*into a date"),
        ("What is 1 + 1?,2\nIf so, what?,3\n", "line 2 has 3 cells"),
        ("Who wrote it?,Homer\nAnd that?,Ovid\n", "add a header"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(GraftError, match=message):
        read_problems(tmp_path / "p.csv")


AWKWARD = ["=1", "'=1", "''=1", "'tis", "'", "-5", "'-5", "-x", "@a", "2-Jan", "'2-Jan", "#N/A", '="7"', "3,05", "2,5"]


def test_csv_cells_come_back_the_same_and_never_run(tmp_path):
    write_table(tmp_path / "c.csv", [{"question": "Q", "gold": gold} for gold in AWKWARD])
    rows = read_rows(tmp_path / "c.csv", is_header=DETECTED.is_header)
    assert [text_of(row.fields["gold"], "gold") for row in rows] == AWKWARD
    cells = [row["gold"] for row in csv.DictReader((tmp_path / "c.csv").read_text().splitlines())]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-5"]


def test_an_exported_run_comes_back_the_same(cli, tmp_path):
    rows = [{"question": f"={at}?", "gold": gold, "text": gold} for at, gold in enumerate(AWKWARD)]
    run = graft.import_run(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "run")
    again = graft.import_run(run.export("chains", tmp_path / "chains.csv"), tmp_path / "again")
    assert exported(again) == exported(run)
    assert [p.gold for p in graft.load_problems(run.export("problems", tmp_path / "p.csv"))] == AWKWARD


def test_a_letter_is_refused_where_the_options_have_no_order(tmp_path):
    row = {"Question": "Which is a gas?", "Correct Answer": "Neon", "Incorrect Answer 1": "Iron", "responses": ["B"]}
    with pytest.raises(GraftError, match="--options-column"):
        graft.import_run(write_jsonl(tmp_path / "rollouts.jsonl", [row]), tmp_path / "run")
