"""`--data` gives each row its own problem, or none."""

import random

import pytest

import graft
from graft.errors import GraftError
from tests.support.helpers import exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")

DATA = [{"id": f"p{n}", "question": f"What is {n} doubled?", "answer": str(2 * n)} for n in range(1, 30)]


def joined(tmp_path, rows, data=DATA, **flags):
    """Each chain's problem, and what became of the rows."""
    log = write_jsonl(tmp_path / "log.jsonl", [{**row, "completion": f"It is {at}."} for at, row in enumerate(rows)])
    run = graft.import_run(log, tmp_path / "run", data=write_jsonl(tmp_path / "data.jsonl", data), **flags)
    return [row["problem_id"] for row in exported(run)], run.summary()["imported"]["rows"]


@pytest.mark.parametrize(
    "template",
    [
        "Think hard. {} Box it.",
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{} Box it.<|im_end|>\n<|im_start|>assistant\n",
        "Q: What is 29 doubled?\nA: 58\n\nQ: {}\nA:",
    ],
)
def test_wrapped_prompts_find_their_problems_and_no_others(tmp_path, template):
    numbers = random.Random(0).sample([*range(1, 29), *range(100, 110)], 38)
    ids, rows = joined(tmp_path, [{"prompt": template.format(f"What is {n} doubled?")} for n in numbers])
    assert ids == [f"p{n}" for n in numbers if n < 100]
    assert sum(rows.values()) == 38 and rows["used"] == 28


def test_doubt_is_counted(tmp_path):
    rows = [
        {"prompt": "What is 1 doubled?"},
        {"prompt": "What is 2 doubled? Then add 5."},
        {"prompt": "What is 3 doubled?", "id": "p4"},
        {"prompt": "Why?"},
    ]
    assert joined(tmp_path, rows) == (["p1"], {"used": 1, "unmatched": 1, "ambiguous": 2})


def test_options_must_be_shown_in_their_order(tmp_path):
    options = [["red", "dog"], ["cat", "blue"]]
    data = [{"id": it[0], "question": "Pick the colour.", "options": it, "answer": "A"} for it in options]
    prompts = ["Pick the colour.\nA. cat\nB. blue", "Pick the colour.\nA. dog\nB. red", "Pick the colour."]
    assert joined(tmp_path, [{"prompt": prompt} for prompt in prompts], data)[0] == ["cat"]


def test_ids_alone(tmp_path):
    assert joined(tmp_path, [{"problem_id": "p2"}, {"problem_id": "x"}]) == (["p2"], {"used": 1, "unmatched": 1})


def test_a_number_is_a_position_only_if_the_user_says_so(tmp_path):
    data = [{"question": row["question"], "answer": row["answer"]} for row in DATA]
    with pytest.raises(GraftError, match="--id-column example_id"):
        joined(tmp_path, [{"example_id": 2}], data)
    assert joined(tmp_path, [{"example_id": 2}], data, id_column="example_id")[0] == ["2"]


def test_the_wrong_file_is_refused(tmp_path):
    with pytest.raises(GraftError, match="1 match no problem"):
        joined(tmp_path, [{"prompt": "Why?"}])
