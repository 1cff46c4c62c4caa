"""`--grades source`: a log's own rewards are its chains' grades, for good."""

import pytest

import graft
from graft.errors import GraftError
from tests.support.helpers import assert_refused, exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def log_of(tmp_path, rewards, **columns):
    rows = [{"question": "Sort it.", "response": "\\boxed{1}", "reward": reward, **columns} for reward in rewards]
    return write_jsonl(tmp_path / "log.jsonl", rows)


def checker_in(folder):
    (folder / "check.py").write_text("def check(response, gold):\n    return True\n")
    return str(folder / "check.py")


def grades(run):
    return [row["correct"] for row in exported(run)]


def test_one_text_may_have_any_grade_and_nothing_regrades_it(cli, tmp_path):
    out = tmp_path / "run"
    result = cli("import", log_of(tmp_path, [0, 1, None], gold="1"), "--out", out, "--grades", "source")
    assert grades(out) == [False, True, None]
    assert "graft grade" not in result.stdout and "no reward" in result.stdout
    assert cli("grade", out, "--strict").exit_code == 0 and grades(out) == [False, True, None]
    assert_refused(cli("run", "--out", out, "--model", "any"), "--checker")


def test_a_checker_grades_only_new_chains(checkpoint, tmp_path):
    checker = checker_in(tmp_path)
    graft.import_run(log_of(tmp_path, [0, 0]), tmp_path / "run", grades="source")
    run = graft.run(out=tmp_path / "run", model=checkpoint, checker=checker, grafts="zero", max_new_tokens=2)
    found = {row["arm"]: row["correct"] for row in exported(run)}
    assert (found["sample:0"], found["sample:1"], found["greedy"]) == (False, False, True)


def test_other_rewards_need_a_threshold(cli, tmp_path):
    log = log_of(tmp_path, [0, 1.5, 2, -1], acc=1)
    flags = ("--out", tmp_path / "run", "--grades", "source")
    assert_refused(cli("import", log, *flags, "--reward-column", "reward"), "line 2", "--reward-threshold")
    assert cli("import", log, *flags, "--reward-threshold", 1.5).exit_code == 0
    assert grades(tmp_path / "run") == [False, True, True, False]


def test_rival_rewards_are_not_guessed_between(cli, tmp_path):
    log = write_jsonl(
        tmp_path / "log.jsonl", [{"prompt": "Q", "completion": "A", "style_reward": 1, "tests_reward": 0}]
    )
    assert_refused(cli("import", log, "--out", tmp_path / "run", "--grades", "source"), "--reward-column")
    assert grades(graft.import_run(log, tmp_path / "run", grades="source", reward_column="tests_reward")) == [False]


def test_a_mean_is_no_replys_reward(tmp_path):
    row = {"prompt": "Q", "responses": ["A", "B"], "info": {"acc": 0.5}, "rewards": [1, 0]}
    log = write_jsonl(tmp_path / "log.jsonl", [row])
    assert grades(graft.import_run(log, tmp_path / "run", grades="source")) == [True, False]


def test_rewards_may_begin_late(tmp_path, monkeypatch):
    monkeypatch.setattr("graft.rollouts._SURVEYED", 1)
    assert grades(graft.import_run(log_of(tmp_path, [None, 1]), tmp_path / "run", grades="source")) == [None, True]


@pytest.mark.parametrize("listed", [False, True])
def test_rows_need_no_text(tmp_path, listed):
    rewards = {"a": [0, 0, 0], "b": [0, 1, 1]}
    rows = [{"id": name, "rewards": some} for name, some in rewards.items()]
    if not listed:
        rows = [{"id": name, "epoch": 0, "reward": reward} for name, some in rewards.items() for reward in some]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run", grades="source")
    summary = run.summary()
    assert grades(run) == [False] * 4 + [True] * 2
    assert (summary["k"], summary["pile"]["causes"]["wrong"], summary["chains"]["no_answer"]) == (3, 1, None)
    with pytest.raises(GraftError, match="by id alone"):
        graft.run(out=run.path, model="any", checker=checker_in(tmp_path))
