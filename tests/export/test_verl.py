"""Rows for verl, scored by verl's own reward functions."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

import graft
from tests.support.helpers import write_jsonl
from tests.support.training import BOXED, HASHES, LINE, imported

pytestmark = pytest.mark.usefixtures("undrawn")
# The Makefile puts it apart from the other packages, since its wheel also holds one named `tests`.
VERL = Path(sys.prefix) / "verl" / "verl"


@pytest.fixture
def is_rewarded():
    """The packages round verl's reward functions import its whole trainer, so empty ones stand in for those."""
    if not VERL.is_dir():
        pytest.skip("verl is not installed")
    packages = {name: ModuleType(name) for name in ("verl", "verl.utils")}
    packages["verl"].__path__ = [str(VERL)]
    packages["verl.utils"].__path__ = [str(VERL / "utils")]

    def is_rewarded(row, reply):
        with patch.dict(sys.modules, packages):
            compute = importlib.import_module("verl.utils.reward_score").default_compute_score
            score = compute(row["data_source"], reply, row["reward_model"]["ground_truth"])
        return (score["score"] if isinstance(score, dict) else score) == 1

    return is_rewarded


# The source's name, the prompt's request, the gold and a right reply.
CASES = [
    *((name, BOXED, "5", "\\boxed{5}") for name in (None, "mine", "openai/gsm8k", "aime24", "lighteval/MATH")),
    *((name, HASHES, "5", "The answer is 5.\n#### 5") for name in (None, "openai/gsm8k", "lighteval/MATH")),
    *((name, LINE, "5", "Answer: 5") for name in (None, "math_dapo", "aime24", "openai/gsm8k")),
    *(("mine", "", "5", reply) for reply in ("\\boxed{5}", "#### 5", "Answer: 5", "#### Step 1\nAdd.\n\\boxed{5}")),
    (None, f"\n#### Rules\n{LINE}", "5", "Answer: 5"),
    (None, BOXED, "$\\frac{1}{3}$", "\\boxed{\\frac{1}{3}}"),
    (None, BOXED, "1,000", "\\boxed{1000}"),
    (None, BOXED, "025", "\\boxed{25}"),
    (None, BOXED, "27.0", "\\boxed{27}"),
    (None, BOXED, "100,200", "\\boxed{100,200}"),
    (None, BOXED, "18 dollars", "\\boxed{18}"),
    (None, HASHES, "1,000", "#### 1,000"),
    (None, HASHES, "\\frac{1}{2}", "#### 0.5"),
]


def exported_rows(run, what, **options):
    return pq.read_table(run.export(what, run.path.parent / f"{what}.parquet", **options)).to_pylist()


def test_verl_rewards_the_answer_that_the_prompt_asks_for(is_rewarded, tmp_path):
    problems = [
        ({"question": f"Q{i}? {request}", "gold": gold, "data_source": name}, {"greedy": reply})
        for i, (name, request, gold, reply) in enumerate(CASES)
    ]
    rows = exported_rows(imported(tmp_path, problems), "recovered", format="verl")
    for row, (name, *_, reply) in zip(rows, CASES, strict=True):
        assert is_rewarded(row, reply), row
        assert not is_rewarded(row, "\\boxed{-1}\nAnswer: -1\n#### -1"), row
        assert row["extra_info"]["data_source"] == (name or "math")


def test_rows_kept_from_a_dump_are_under_the_same_rules(is_rewarded, tmp_path):
    log = [
        {"input": f"user\nQ{i}? {request}\nassistant\n", "output": output, "gts": gold, "data_source": name}
        for i, (name, request, gold, reply) in enumerate(CASES)
        for output in ("I give up.", reply)
    ]
    run = graft.import_run(write_jsonl(tmp_path / "1.jsonl", log), tmp_path / "run")
    for row, (*_, reply) in zip(exported_rows(run, "keep", where="right_samples == 1"), CASES, strict=True):
        assert is_rewarded(row, reply), row


def test_the_shared_dump_is_kept_under_the_rule_for_hashes(shared_data, tmp_path):
    run = graft.import_run(shared_data / "faults" / "keep-wrong-reward.jsonl", tmp_path / "run")
    assert [row["data_source"] for row in exported_rows(run, "keep", where="rate < 1")] == ["openai/gsm8k"] * 3


def test_a_row_that_no_rule_would_score_is_mended_or_left_out(tmp_path, caplog):
    problems = [
        ({"question": "Use <answer> tags."}, {"greedy": "<answer>5</answer>"}),
        ({"question": HASHES, "gold": "x+1"}, {"greedy": "#### x+1"}),
        ({}, {"sample:0": "So it is 4.", "greedy": "So it is 5."}),
    ]
    (row,) = exported_rows(imported(tmp_path, problems), "recovered", format="verl")
    assert row["prompt"][0]["content"] == "Q2?\n\nGive the final answer in \\boxed{}."
    assert "Left out 2 of 3 problems" in caplog.text
