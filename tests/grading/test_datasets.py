"""Agreement with labelled outputs and published golds. Run with -s to see the figures."""

import json
import random

import pytest

from graft.grading import grade, last_box


def load(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def disagreements(path):
    rows = load(path)
    grades = (
        grade(row["response"], row["gold"], row.get("options"), question=row.get("question"), stop=row.get("stop"))
        for row in rows
    )
    wrong = [row for row, result in zip(rows, grades, strict=True) if result.correct != row["correct"]]
    print(f"\n{path.name}: {len(rows) - len(wrong)} of {len(rows)} agree")
    return rows, wrong


def matches(answer, gold, options=None):
    return grade(rf"So it is $\boxed{{{answer}}}$.", gold, options).correct


@pytest.mark.parametrize("name", ["cases.jsonl", "more-cases.jsonl", "harder-cases.jsonl"])
def test_written_cases(shared_data, name):
    _, wrong = disagreements(shared_data / "grading" / name)
    assert [row["id"] for row in wrong] == []


def test_real_outputs(shared_data):
    rows, wrong = disagreements(shared_data / "grading/real.jsonl")
    assert [row["id"] for row in wrong if not row["correct"]] == []
    assert len(wrong) <= 0.005 * len(rows)


def test_printed_options_grade_as_listed_ones(shared_data):
    for row in load(shared_data / "grading/real.jsonl"):
        if row.get("options"):
            lines = (f"{letter}. {option}" for letter, option in zip("ABCDEFGHIJ", row["options"], strict=False))
            question = "\n".join(["Which?", *lines])
            assert grade(row["response"], row["gold"], question=question).correct == row["correct"], row["id"]


def test_every_gold_matches_itself(shared_data):
    folder = shared_data / "problems"
    golds = [row["answer"].rpartition("#### ")[2] for row in load(folder / "gsm8k_test.jsonl")]
    golds += [row["Answer"] for row in load(folder / "svamp.jsonl")]
    golds += [row["answer"] for row in load(folder / "math500.jsonl")]
    assert [gold for gold in golds if not matches(gold, gold)] == []
    for row in load(folder / "mmlu_pro_600.jsonl"):
        assert matches(row["answer"], row["answer"], row["options"])


def test_reference_solutions_are_correct(shared_data):
    for row in load(shared_data / "problems/math500.jsonl"):
        assert matches(last_box(row["solution"]), row["answer"]), row["unique_id"]
        assert grade(row["solution"], row["answer"], question=row["problem"]).correct, row["unique_id"]
    for row in load(shared_data / "problems/gsm8k_test.jsonl"):
        assert grade(row["answer"], row["answer"].rpartition("#### ")[2], question=row["question"]).correct


def test_distinct_golds_do_not_match(shared_data):
    golds = sorted({row["answer"] for row in load(shared_data / "problems/math500.jsonl")})
    rng = random.Random(0)
    # A unit, a base or a name may be left out, so golds that carry one can equal a bare number.
    golds = [gold for gold in golds if not any(mark in gold for mark in ("circ", "text", "box", "$", "_", "="))]
    sample = [rng.sample(golds, 2) for _ in range(600)]
    assert [pair for pair in sample if matches(*pair) is not False] == []
