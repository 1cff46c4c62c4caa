"""The recovered problems, as a trainer will read them."""

import re

import pyarrow.parquet as pq
import pytest

import graft
from tests.helpers import exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
BOXED, HASHES, LINE = "Answer in \\boxed{}.", 'Put the answer after "####".', "End with Answer: $Answer."


def imported(folder, problems):
    """Each problem is its columns and its chains by arm, after a wrong sample."""
    rows = [
        {"id": f"p{i}", "question": f"Q{i}?", "gold": "5", **columns, "arm": arm}
        | (chain if isinstance(chain, dict) else {"text": chain, "stop": "eos"})
        for i, (columns, chains) in enumerate(problems)
        for arm, chain in {"sample:0": "\\boxed{-1}", **chains}.items()
    ]
    return graft.import_run(write_jsonl(folder / "math.jsonl", rows), out=folder / "run", k=1)


def verl_rewards(row, response):
    """verl 0.9's rules: the name picks a pattern, whose last match must be the ground truth's own text."""
    patterns = {
        "DigitalLearningGmbH/MATH-lighteval": r"\\boxed\{(.*)\}",
        "lighteval/MATH": r"\\boxed\{(.*)\}",
        "openai/gsm8k": r"#### (\S+)",
        "math_dapo": r"Answer: (.+)",
    }
    return re.findall(patterns[row["data_source"]], response)[-1:] == [row["reward_model"]["ground_truth"]]


# The source's name, the prompt's request, the gold and a right response.
VERL = [
    (None, BOXED, "5", "\\boxed{5}"),
    *((name, BOXED, "5", "\\boxed{5}") for name in ("mine", "openai/gsm8k", "math_dapo", "aime24", "lighteval/MATH")),
    ("openai/gsm8k", HASHES, "5", "The answer is 5.\n#### 5"),
    ("math_dapo", LINE, "5", "Answer: 5"),
    ("mine", "", "5", "\\boxed{5}"),
    (None, BOXED, "$\\frac{1}{3}$", "\\boxed{\\frac{1}{3}}"),
    (None, BOXED, "1,000", "\\boxed{1000}"),
    (None, BOXED, "025", "\\boxed{25}"),
    (None, BOXED, "27.0", "\\boxed{27}"),
    (None, BOXED, "100,200", "\\boxed{100,200}"),
]


def verl_export(folder):
    problems = [
        ({"question": f"Q{i}? {request}", "gold": gold, "data_source": name}, {"greedy": response})
        for i, (name, request, gold, response) in enumerate(VERL)
    ]
    return pq.read_table(
        imported(folder, problems).export("recovered", folder / "v.parquet", format="verl")
    ).to_pylist()


def test_verl_rewards_the_answer_that_the_prompt_asks_for(tmp_path, caplog):
    for row, (name, *_, response) in zip(verl_export(tmp_path), VERL, strict=True):
        assert verl_rewards(row, response) and not verl_rewards(row, "\\boxed{-1}"), row
        assert row["extra_info"]["data_source"] == (name or "math")
    assert "1 of these prompts do not ask" in caplog.text


def test_a_chain_to_train_on_ends_in_the_answer_that_was_asked_for(tmp_path):
    looping = {"text": "So \\boxed{5}. Let me check that once more, and", "stop": "length"}
    worse = ["The answer is 5.", "The answer is 5. \\boxed{}", "\\boxed{5}, that is \\boxed{}", looping]
    worse += ["<think>\\boxed{5}</think>The answer is 5."]
    problems = [({}, {"greedy": chain, "zero@2": "So \\boxed{5}."}) for chain in worse]
    problems += [
        ({}, {"greedy": "The answer is 5. \\boxed{}", "zero@2": "The answer is 5."}),
        ({"question": HASHES}, {"greedy": "\\boxed{5}", "zero@2": "#### 5"}),
    ]
    rows = exported(imported(tmp_path, problems), "recovered")
    assert [(row["arm"], len(row["right_arms"])) for row in rows] == [("zero@2", 2)] * len(problems)
