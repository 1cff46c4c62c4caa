"""A reply, a question, a gold, an id or a reward is found wherever a row nests it."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graft
from tests.support.helpers import assert_refused, exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")

PLANTED = [("Add 2 and 5.", "7", [1, 7]), ("Double 600.", "1200", [3, 4])]
EXPECTED = [(question, gold, str(answer)) for question, gold, answers in PLANTED for answer in answers]


def says(answer):
    return f"So it is \\boxed{{{answer}}}."


def user(text):
    return [{"role": "user", "content": text}]


def assistant(answer):
    return {"role": "assistant", "content": says(answer)}


def verl(question, gold, answers):
    """As `RayPPOTrainer._write_generations` writes them, with the extras of a reward function."""
    row = {"input": f"user\n{question}\nassistant\n", "gts": gold, "step": 3}
    return [
        {**row, "output": says(a), "score": 2.0 * (str(a) == gold) - 1, "acc": str(a) == gold, "request_id": f"r{a}"}
        for a in answers
    ]


def slime(question, gold, answers):
    """As `Sample.to_dict` gives them: a templated prompt, tokens that begin with it, and an index for each sample."""
    prompt = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    row = {"group_index": 0, "prompt": prompt, "tokens": [1, 2, 3], "response_length": 1, "label": gold}
    row |= {"weight_versions": ["3"], "status": "completed", "metadata": {}, "loss_mask": None}
    return [{**row, "index": a, "response": says(a), "reward": {"score": int(str(a) == gold)}} for a in answers]


def trl(question, gold, answers):
    """As `GRPOTrainer.log` writes them: a column for each reward function, and no gold."""
    row = {"step": 3, "prompt": user(question), "format_reward": 1.0}
    return [
        {**row, "completion": [assistant(a)], "accuracy_reward": float(str(a) == gold), "advantage": 0.5}
        for a in answers
    ]


def prime_rl(question, gold, answers):
    """As verifiers' `RolloutOutput`, which prime-rl saves. A failed rollout is paid 0."""
    row = {"example_id": int(gold), "task": "math", "prompt": user(question), "answer": gold, "info": {}}
    row |= {"is_completed": True, "is_truncated": False, "timing": {"total_ms": 5.0}, "error": None}
    rows = [{**row, "completion": [assistant(a)], "reward": float(str(a) == gold)} for a in answers]
    return [*rows, {**row, "completion": None, "reward": 0.0, "error": {"error": "ModelError"}}]


def responses_api(question, gold, answers):
    def response(answer):
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": says(answer)}]}
        return {"id": f"r{answer}", "text": {"format": {}}, "output": [{"type": "reasoning", "summary": []}, message]}

    return [{"params": {"input": user(question)}, "response": response(a), "expected_answer": gold} for a in answers]


def chat_batch(question, gold, answers):
    choices = [{"index": at, "message": assistant(a), "finish_reason": "stop"} for at, a in enumerate(answers)]
    return [
        {"body": {"messages": user(question)}, "meta": {"answer": gold}, "response": {"body": {"choices": choices}}}
    ]


def chat_completion(question, gold, answers):
    choices = [{"message": assistant(a), "finish_reason": "stop"} for a in answers]
    return [{"question": question, "answer": gold, "choices": choices}]


def one_object(question, gold, answers):
    return [{"record": {"question": question, "answer": gold, "completion": says(a)}} for a in answers]


def objects_as_text(question, gold, answers):
    task = json.dumps({"problem": question, "ground_truth": gold})
    return [{"task": task, "result": json.dumps({"text": says(a), "answer": str(a)})} for a in answers]


def whole_chat(question, gold, answers):
    return [{"messages": [*user(question), assistant(a)], "answer": gold} for a in answers]


def log_of(folder, writer):
    return write_jsonl(folder / "log.jsonl", [row for problem in PLANTED for row in writer(*problem)])


def read(run):
    return [(row["question"], row["gold"], row["answer"]) for row in exported(run)]


@pytest.mark.parametrize(
    "writer",
    [verl, slime, prime_rl, responses_api, chat_batch, chat_completion, one_object, objects_as_text, whole_chat],
)
def test_parts_are_found(tmp_path, writer):
    run = graft.import_run(log_of(tmp_path, writer), tmp_path / "run")
    assert read(run) == EXPECTED and run.summary()["imported"]["disagreements"] == 0


@pytest.mark.parametrize("writer", [verl, slime, trl, prime_rl])
def test_trainers_rewards_are_grades(tmp_path, writer):
    run = graft.import_run(log_of(tmp_path, writer), tmp_path / "run", grades="source")
    assert [row["correct"] for row in exported(run)] == [False, True, False, False]


@pytest.mark.parametrize("writer", [verl, slime, trl, prime_rl])
def test_trainers_prompts_are_joined(tmp_path, writer):
    data = write_jsonl(tmp_path / "data.jsonl", [{"question": q, "answer": gold} for q, gold, _ in PLANTED[::-1]])
    assert read(graft.import_run(log_of(tmp_path, writer), tmp_path / "run", data=data)) == EXPECTED


def test_messages_that_parquet_holds_as_json(tmp_path):
    """TRL's are stored so once they differ in their keys."""
    messages = [[json.dumps(assistant(1))], [json.dumps({**assistant(7), "reasoning_content": "Hm."})]]
    completion = pa.array(messages).cast(pa.list_(pa.json_()))
    table = pa.table({"prompt": ["Add 2 and 5."] * 2, "completion": completion, "accuracy_reward": [0.0, 1.0]})
    pq.write_table(table, tmp_path / "log.parquet")
    run = graft.import_run(tmp_path / "log.parquet", tmp_path / "run", grades="source")
    assert [row["text"] for row in exported(run)] == [says(1), f"<think>Hm.</think>{says(7)}"]


def test_flags_take_paths(cli, tmp_path):
    rows = [
        {"job": {"ask": q, "key": gold, "n": f"p{gold}"}, "tries": [{"said": says(a), "pay": 1} for a in answers]}
        for q, gold, answers in PLANTED
    ]
    file = write_jsonl(tmp_path / "log.jsonl", rows)
    flags = {"question_column": "job.ask", "gold_column": "job.key", "id_column": "job.n", "reward_column": "tries.pay"}
    run = graft.import_run(file, tmp_path / "run", response_column="tries.said", **flags)
    assert read(run) == EXPECTED and run.summary()["imported"]["disagreements"] == 3
    assert exported(run)[0]["problem_id"] == "p7"
    assert (
        read(
            graft.import_run(file, tmp_path / "one", response_column="tries.1.said", **flags | {"reward_column": None})
        )
        == EXPECTED[1::2]
    )
    assert_refused(cli("import", file, "--out", tmp_path / "no"), "--response-column")
    assert_refused(cli("import", file, "--out", tmp_path / "no", "--response-column", "tries.sad"), "tries.sad")


def test_a_grade_that_is_not_read_is_named(tmp_path):
    rows = [{"question": "Q", "gold": "1", "responses": [says(1), says(2)], "reward": 0.5}]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run")
    assert "It seems to be in reward" in " ".join(run.summary()["warnings"])


def test_a_log_with_no_gold_names_the_mends(cli, tmp_path):
    assert_refused(cli("import", log_of(tmp_path, trl), "--out", tmp_path / "run"), "--data", "--grades source")


@pytest.mark.parametrize(
    ("name", "data", "chains"),
    [
        ("nemo-gym-rollouts.jsonl", None, 6),
        ("no-gold-in-log.jsonl", "no-gold-in-log.problems.jsonl", 6),
        ("response-column.jsonl", None, 6),
        ("wrapped-rollouts.json", None, 3),
    ],
)
def test_real_logs(shared_data, tmp_path, name, data, chains):
    folder = shared_data / "faults"
    rows = exported(graft.import_run(folder / name, tmp_path / "run", data=data and folder / data))
    assert (len({row["problem_id"] for row in rows}), len(rows), sum(row["correct"] for row in rows)) == (3, chains, 3)


def test_keyed_and_nested_problems(tmp_path):
    keyed = [{f"P{gold}": {"question": question, "answer": gold}} for question, gold, _ in PLANTED]
    assert [p.id for p in graft.load_problems(write_jsonl(tmp_path / "keyed.jsonl", keyed))] == ["P7", "P1200"]
    row = {"params": {"input": user("Pick.")}, "options": [{"A": "x", "B": None}, {"B": "y"}], "expected_answer": "B"}
    (problem,) = graft.load_problems(write_jsonl(tmp_path / "nested.jsonl", [row]))
    assert (problem.question, problem.options, problem.gold) == ("Pick.", ("x", "y"), "B")
