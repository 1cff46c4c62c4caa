"""A harness's faults never pass as the model's, and every row is accounted for."""

import pytest

import graft
from graft.analyses.contents import Contents
from graft.analyses.publish import repeat_command
from graft.rollouts.faults import detokenised, is_failure
from tests.support.helpers import assert_refused, exported, write_jsonl
from tests.support.planted import imported

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.mark.parametrize(
    ("name", "expected", "warning"),
    [
        ("lmeval_target_only", {"problems": 1, "stratum": 0}, ""),
        ("lmeval_default_cap", {"stratum": 3}, "cut off"),
        ("lmeval_empty_replies", {"k": 2, "stratum": 0, "solved": 1, "undecided": 2}, "failed requests"),
        ("resumed_twice", {"k": 2, "stratum": 2, "problems": 3}, "count once: 4"),
        ("lmeval_identical_repeats", {"k": 1}, "copies"),
        ("undecoded_bytes", {"solved": 3}, "Ġ"),
        ("too_few_samples", {"stratum": 2, "solved": 1}, "1 solved problem with fewer than 2"),
    ],
)
def test_real_faults(shared_data, tmp_path, name, expected, warning):
    summary = graft.import_run(shared_data / f"layouts/{name}.jsonl", tmp_path / "run").summary()
    assert {key: summary[key] for key in expected} == expected and warning in " ".join(summary["warnings"])


def test_lm_evals_cap_is_used_and_its_stop_strings_are_kept(tmp_path):
    arguments = [["Q: 1+1?", {"until": ["Q:", "</s>"], "temperature": 0.7, "top_p": 0.9}]]
    row = {"doc": {"question": "1+1?"}, "target": "2", "arguments": arguments, "resps": [["3"]]}
    run = imported(tmp_path / "run", [row])
    source = run.summary()["imported"]
    assert (source["stop_strings"], source["unknown_settings"], source["matched"]) == (["Q:"], [], True)
    assert "--k=1 --temperature=0.7 --top-p=0.9 --max-new-tokens=256" in repeat_command(Contents(run.path))


def test_every_row_is_accounted_for(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("graft.util.progress.LOG_SECONDS", -1)
    texts = ["1", "1", " ", None, "Error code: 429 - slow down"]
    rows = [{"question": "Q", "gold": "2", "Sample Idx": at, "Model Output": text} for at, text in enumerate(texts)]
    rows += [rows[0], {**rows[0], "question": "R", "gold": "proof"}]
    rows += [{**rows[0], "question": "S", "gold": gold, "Sample Idx": gold} for gold in "34"]
    result = cli("import", write_jsonl(tmp_path / "in.jsonl", rows), "--out", tmp_path / "run")
    fates = {"used": 2, "repeated": 1, "empty": 3, "no_gold": 1, "conflicting_golds": 2}
    assert graft.open_run(tmp_path / "run").summary()["imported"]["rows"] == fates
    assert "Rows read: 9 (2 used, 1 repeated" in result.stderr and "Importing chains: 1\n" in result.stderr


def test_an_empty_reply_that_spent_its_cap_or_ended_at_once_is_the_models(tmp_path):
    row = {"question": "Q", "gold": "2", "text": ""}
    assert imported(tmp_path / "run", [{**row, "stop": "length"}, {**row, "tokens": [2]}]).summary()["k"] == 2


@pytest.mark.parametrize(
    ("gold", "answer", "answers"),
    [("Label", "Answer", "37"), ("expected", "final_answer", "34"), ("answer", "Final Answer", "37")],
)
def test_the_models_own_answer_is_no_gold(tmp_path, gold, answer, answers):
    rows = [{"question": f"Q{it}", gold: "7", answer: it, "response": f"It is {it}."} for it in answers]
    assert {row["gold"] for row in exported(imported(tmp_path / "run", rows))} == {"7"}


def test_a_label_that_is_a_grade_or_a_subject_is_no_gold(cli, tmp_path):
    row = {"question": "Q", "answer": "7", "response": "It is 7."}
    for label in ("true", "algebra"):
        assert exported(imported(tmp_path / label, [{**row, "label": label}]))[0]["gold"] == "7"
    worked = {**row, "answer": "We add them up and so get seven.", "final_answer": "7"}
    assert exported(imported(tmp_path / "worked", [worked]))[0]["gold"] == "7"
    file = write_jsonl(tmp_path / "in.jsonl", [{**row, "label": "3"}])
    assert_refused(cli("import", file, "--out", tmp_path / "run"), "own answer", "--gold-column")


@pytest.mark.parametrize(
    ("logged", "text"),
    [
        ("SoĠ2ĠÃĹĠ3.Ċ", "So 2 × 3.\n"),
        ("The Ġanswer Ġis Ġ5 4", "The answer is 54"),
        ("So▁it▁is<0x0A>5", "So it is\n5"),
        *((text, text) for text in ("Ġorġ għandu 5.", "是5<｜end▁of▁sentence｜>")),
    ],
)
def test_undecoded_tokens(logged, text):
    assert detokenised(logged) == text


def test_a_reply_about_an_error_is_no_failure():
    assert all(map(is_failure, ["$ERROR$", "ERROR", "openai.RateLimitError: wait", "Error: Request timed out."]))
    assert not any(map(is_failure, ["Error: the sum is 500.", "ValueError", "The error is 5."]))
