"""`graft grade FILE`, and imports whose grades once went wrong."""

import json

import pytest

import graft
from graft.commands.grade import grade_file
from tests.support.helpers import exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def outcomes(path, rows, **settings):
    return [row["outcome"] for row in grade_file(write_jsonl(path / "rows.jsonl", rows), **settings)]


def test_the_question_is_optional(tmp_path):
    row = {"gold": "7", "response": r"\boxed{3 + 4}"}
    assert outcomes(tmp_path, [row, row | {"Question": "What is 3 + 4?"}]) == ["correct", "no_answer"]


@pytest.mark.parametrize(
    "golds",
    [{"gold": ["Bombay", "Mumbai"]}, {"accepted_answers": ["1", "Mumbai"]}, {"gold": "2", "other_golds": ["Mumbai"]}],
)
def test_any_listed_gold_is_right(tmp_path, golds):
    rows = [golds | {"response": f"The answer is {city}."} for city in ("Mumbai", "Pune")]
    assert outcomes(tmp_path, rows) == ["correct", "wrong"]


def test_a_gold_with_two_readings_needs_gold_is(tmp_path):
    rows = [{"gold": 1, "options": ["1", "2", "3"], "response": "The answer is A."}]
    with pytest.raises(graft.GraftError, match="--gold-is"):
        outcomes(tmp_path, rows)
    assert outcomes(tmp_path, rows, gold_is="text") == ["correct"]
    assert outcomes(tmp_path, rows, gold_is="from-0") == ["wrong"]


@pytest.mark.parametrize(
    ("name", "grades"),
    [
        ("anagram", [False]),
        ("bracket-gold", [True] * 2),
        ("gold-latex-residue", [True] * 6),
        ("inline-options", [True] * 2),
        ("json-array-answer", [True]),
        ("word-answer", [True] * 3),
    ],
)
def test_imports(shared_data, tmp_path, name, grades):
    run = graft.import_run([shared_data / f"faults/{name}.jsonl"], tmp_path / "run")
    assert [chain["correct"] for chain in exported(run.path)] == grades


def test_a_checker_sees_no_secrets(tmp_path, monkeypatch):
    secrets = ["OPENAI_API_KEY", "GRAFT_API_KEY", "HF_TOKEN", "HF_TOKEN_PATH", "DATABASE_URL", "ACME_LOGIN"]
    for name in secrets:
        monkeypatch.setenv(name, "hidden")
    for name in ("LEAN_PATH", "GRAFT_CHECKER_MODE"):
        monkeypatch.setenv(name, "shown")
    (checker := tmp_path / "spy.py").write_text(
        "import json, os\n"
        "def check(problem, response):\n"
        "    return True, json.dumps(sorted(name for name, value in os.environ.items() if value == response))\n"
    )
    file = write_jsonl(tmp_path / "rows.jsonl", [{"response": "hidden"}, {"response": "shown"}])
    seen = [json.loads(row["answer"]) for row in grade_file(file, checker=str(checker))]
    assert seen == [[], ["GRAFT_CHECKER_MODE", "LEAN_PATH"]]
