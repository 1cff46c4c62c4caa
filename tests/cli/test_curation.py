"""grade, problems, show and the exports."""

import csv
import shutil

import pyarrow.parquet as pq
import pytest

import graft
from graft.tables.writing import write_table
from tests.support.helpers import assert_refused, exported, parse_jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")

HOSTILE = "=HYPERLINK(1) [bold]<b>x</b>[/bold] \x1b[31m"


@pytest.fixture
def planted(cli, tmp_path):
    answers = {
        "easy": {"sample:0": 5},
        "both": {"sample:0": 1, "greedy": 1, "zero@2": 5, "sample:1": 5},
        "graft": {"sample:0": 1, "greedy": 1, "zero@2": 5, "sample:1": 1},
        "never": {"sample:0": 1, "greedy": 1, "zero@2": 1, "sample:1": 1},
        "partial": {"sample:0": 1, "greedy": 1},
    }
    rows = [
        {"id": name, "question": f"{HOSTILE} {name}", "gold": "5", "arm": arm, "text": f"@{arm} \\boxed{{{answer}}}"}
        | {"verdict": "theirs", "mixed": 1 if name == "easy" else "one"}
        for name, arms in answers.items()
        for arm, answer in arms.items()
    ]
    cli("import", write_jsonl(tmp_path / "in.jsonl", rows), "--out", tmp_path / "run", "--k", 1)
    return graft.open_run(tmp_path / "run")


def test_problems_get_a_verdict_and_keep_their_columns(planted, tmp_path):
    rows = pq.read_table(planted.export("problems", tmp_path / "p.parquet")).to_pylist()
    assert [row["verdict"] for row in rows] == ["solved", "recovered", "recovered", "unsolved", "unsolved"]
    assert (rows[1]["right_arms"], rows[1]["source_verdict"], rows[1]["mixed"]) == (
        ["zero@2", "sample:1"],
        "theirs",
        "one",
    )
    assert (rows[3]["tries"], (1 - rows[3]["success_bound"]) ** 2) == (4, pytest.approx(0.05))


def test_recovered_prefers_a_clean_chain(planted):
    rows = exported(planted, "recovered")
    assert [(row["arm"], row["grafted"]) for row in rows] == [("sample:1", False), ("zero@2", True)]
    assert rows[0]["messages"] == [
        {"role": "user", "content": f"{HOSTILE} both"},
        {"role": "assistant", "content": "@sample:1 \\boxed{5}"},
    ]


def test_recovered_in_verls_layout_reads_back_as_problems(cli, planted, tmp_path):
    cli("export", planted.path, "--what", "recovered", "--format", "verl", "--to", tmp_path / "v.parquet")
    assert [(p.question, p.gold) for p in graft.load_problems(tmp_path / "v.parquet")] == [
        (f"{HOSTILE} both", "5"),
        (f"{HOSTILE} graft", "5"),
    ]


@pytest.mark.parametrize("what", ["chains", "problems", "recovered"])
def test_csv_cells_are_never_formulas(planted, tmp_path, what):
    with planted.export(what, tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any("HYPERLINK" in cell for cell in cells) and not any(cell.startswith(("=", "@")) for cell in cells)


def test_csv_text_is_written_unchanged_but_for_its_guard(tmp_path):
    texts = ["a\rb", "a\r\nb\n", '"a",b', "=1+1", "\r=1+1", " @x", "-5"]
    write_table(tmp_path / "t.csv", [{"=text": text} for text in texts])
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=text", *texts[:3], "'=1+1", "'\r=1+1", "' @x", "-5"]


def test_an_export_cannot_overwrite_the_run(cli, planted):
    assert_refused(
        cli("export", planted.path, "--what", "problems", "--to", planted.path / "problems.jsonl"), "part of"
    )


def test_show_keeps_text_as_text(cli, planted):
    shown = cli("show", planted.path, "both").stdout
    assert "[bold]<b>x</b>[/bold] \\x1b[31m" in shown and "\x1b" not in shown
    assert any("sample:0" in line and "greedy" in line for line in shown.splitlines())
    assert_refused(cli("show", planted.path, "boht"), "'both'")


def test_problems(cli, tmp_path):
    (tmp_path / "p.csv").write_text("Ask,Truth\nHow many?,007\n")
    result = cli("problems", tmp_path / "p.csv", "--question-column", "Ask", "--gold-column", "Truth")
    assert parse_jsonl(result.stdout) == [{"id": "0", "question": "How many?", "gold": "007", "options": None}]


def test_grading_a_file(cli, tmp_path):
    rows = [
        {"id": 1, "gold": 0, "response": "That leaves 0 pears."},
        {"id": "b", "gold": "B", "options": ["tin", "wool"], "response": "The answer is (A)."},
    ]
    file = write_jsonl(tmp_path / "g.jsonl", rows)
    graded = [(row["id"], row["answer"], row["correct"]) for row in parse_jsonl(cli("grade", file).stdout)]
    assert graded == [(1, "0", True), ("b", "A", False)]
    assert parse_jsonl(cli("grade", file, "--strict").stdout)[0]["outcome"] == "no_answer"
    assert_refused(cli("grade", write_jsonl(file, [*rows, {"response": "1"}])), "line 3", "no gold")


@pytest.mark.parametrize("name", ["cases", "real"])
def test_grading_the_labelled_files(cli, shared_data, name):
    file = shared_data / "grading" / f"{name}.jsonl"
    want = [(row["id"], row["correct"]) for row in parse_jsonl(file.read_text())]
    assert [(row["id"], row["correct"]) for row in parse_jsonl(cli("grade", file).stdout)] == want


def test_regrading_a_run_rewrites_no_chain(cli, tmp_path):
    rows = [{"question": "Q", "gold": "3", "text": "That leaves 3 pears."}]
    cli("import", write_jsonl(tmp_path / "in.jsonl", rows), "--out", tmp_path / "a")
    out = shutil.move(tmp_path / "a", tmp_path / "run")
    chains = [shard.read_bytes() for shard in out.glob("chains/*")]
    for flag, stratum in (("--strict", 1), ("--no-strict", 0)):
        assert cli("grade", out, flag).exit_code == 0
        assert graft.open_run(out).summary()["stratum"] == stratum
    assert [shard.read_bytes() for shard in out.glob("chains/*")] == chains
