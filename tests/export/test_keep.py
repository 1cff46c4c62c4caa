import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graft
from tests.support.helpers import assert_refused, parse_jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
TRAINING = [
    {
        "data_source": "openai/gsm8k",
        "prompt": [{"role": "user", "content": f"What is {i} less {i - 1}?"}],
        "reward_model": {"style": "rule", "ground_truth": "1"},
        "extra_info": {"index": i, "split": "train"},
        "level": i % 3,
    }
    for i in range(7)
]


def replies(right):
    return [f"Way {n}. #### {1 if n < right else n + 2}" for n in range(6)]


@pytest.fixture
def generated(tmp_path):
    table = pa.Table.from_pylist([{**row, "responses": replies(i)} for i, row in enumerate(TRAINING)])
    table = table.set_column(4, "level", table["level"].cast(pa.int8()))
    pq.write_table(table, tmp_path / "generated.parquet")
    return table, graft.import_run(tmp_path / "generated.parquet", tmp_path / "run")


def test_the_sources_rows_come_back_whole_with_their_types(generated, tmp_path):
    table, run = generated
    for where, rows in {
        "0.3 < rate < 0.7": [2, 3, 4],
        "cause == 'wrong' or (level in [2] and not right_samples > 2)": [0, 2],
        "cause != None and extra_info['index'] == 0": [0],
        "first_success > 0 and level * 2 >= 4": [2, 5],
        "rate > 2": [],
    }.items():
        kept = pq.read_table(run.export("keep", tmp_path / "kept.parquet", where=where))
        assert kept.to_pylist() == [table.to_pylist()[row] for row in rows] and kept.schema.types == table.schema.types


def test_a_verl_log_gives_training_rows_or_those_of_the_training_file(tmp_path):
    log = [
        {"input": f"user\n{row['prompt'][0]['content']}\nassistant\n", "output": text, "gts": "1", "step": 3}
        for i, row in enumerate(TRAINING)
        for text in replies(i)
    ]
    run = graft.import_run(write_jsonl(tmp_path / "3.jsonl", log), tmp_path / "run")
    (row,) = parse_jsonl(run.export("keep", tmp_path / "a.jsonl", where="right_samples == 3").read_text())
    assert (row["prompt"], row["reward_model"]) == (TRAINING[3]["prompt"], TRAINING[3]["reward_model"])
    pq.write_table(pa.Table.from_pylist(TRAINING), tmp_path / "train.parquet")
    kept = run.export("keep", tmp_path / "b.parquet", where="right_samples > 4", data=tmp_path / "train.parquet")
    assert pq.read_table(kept).to_pylist() == TRAINING[5:]


def test_a_run_of_our_own_gives_its_files_rows(finished, data, tmp_path):
    kept = finished.export("keep", tmp_path / "kept.jsonl", where="answer == 3")
    assert parse_jsonl(kept.read_text()) == parse_jsonl(data.read_text())[3::4]


def test_a_bad_condition_is_named_and_runs_nothing(generated, cli, tmp_path):
    for where, words in {
        "rte < 0.5": "rate_low",
        "cause == wrong": "needs quotes",
        "rate <": "Cannot read",
        "cause = 'wrong'": "Cannot read",
        f"open({str(tmp_path / 'made')!r}, 'w')": "Call",
        "gold.__class__": "Attribute",
        "9 ** 9 ** 9": "Pow",
        "question > 3": "Cannot compare",
        "verdict == 'unreached'": "solved, recovered, unsolved, incomplete",
        "cause != 'suspect-gold'": "suspect_gold",
        "": "needs a condition",
    }.items():
        assert_refused(
            cli("export", generated[1].path, "--what=keep", "--where", where, "--to", tmp_path / "made.csv"), words
        )
    assert not list(tmp_path.glob("made*"))


def kept_rows(run, where, **options):
    return parse_jsonl(run.export("keep", run.path.parent / "kept.jsonl", where=where, **options).read_text())


def test_problems_that_share_a_stem_are_told_apart(tmp_path):
    rows = [
        {"question": "Which is largest?", "choices": choices, "answer": "B", "responses": [reply, f"So: {reply}"]}
        for choices, reply in ((["one", "five"], "\\boxed{B}"), (["three", "nine"], "\\boxed{A}"))
    ]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run")
    assert kept_rows(run, "right_samples > 0", data=tmp_path / "log.jsonl") == rows[:1]
    chats = [
        {"prompt": [{"role": "user", "content": f"Which is largest?\nA. {a}\nB. {b}\nPick one."}], "answer": "B"}
        for a, b in (["three", "nine"], ["one", "five"])
    ]
    assert kept_rows(run, "right_samples > 0", data=write_jsonl(tmp_path / "chats.jsonl", chats)) == chats[1:]


def test_a_question_is_found_inside_the_trainers_instruction(tmp_path):
    questions = ["What is 1+1?", "What is 1+1? Round it.", "What is 11+1?", "Sum: 1, 1"]
    golds = ["2", "2", "12", "2"]
    bare = [{"question": question, "answer": gold} for question, gold in zip(questions, golds, strict=True)]
    wrapped = [
        {"prompt": [{"role": "user", "content": f"Solve this. {row['question']} Box it."}], "answer": row["answer"]}
        for row in bare
    ]
    for name, logged, other in (("a", bare, wrapped), ("b", wrapped, bare)):
        log = [{**row, "n": n, "responses": ["\\boxed{2}"]} for n, row in enumerate(logged)]
        run = graft.import_run(write_jsonl(tmp_path / f"{name}.jsonl", log), tmp_path / name)
        data = write_jsonl(tmp_path / f"{name}-data.jsonl", other)
        assert [kept_rows(run, f"n == {n}", data=data) for n in range(4)] == [[row] for row in other]


def test_kept_rows_have_no_column_of_a_single_sample(tmp_path):
    problems = [{"question": f"What is {n}+1?", "answer": str(n + 1), "topic": "sums"} for n in range(3)]
    log = [
        # The first problem's samples agree in `effort`, and all agree in `predicted_answer`.
        {**problem, "response": f"Way {sample}: \\boxed{{1}}", "predicted_answer": "1", "effort": n * sample}
        for n, problem in enumerate(problems)
        for sample in range(2)
    ]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", log), tmp_path / "run")
    assert kept_rows(run, "right_samples > 0") == problems[:1]


def test_another_file_is_read_under_the_runs_gold_is(tmp_path):
    rows = [{"question": f"What is {n} less {n - 1}?", "choices": ["1", "2", "3"], "answer": 1} for n in range(3)]
    log = [{**row, "responses": ["\\boxed{A}" if n else "\\boxed{C}"]} for n, row in enumerate(rows)]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", log), tmp_path / "run", gold_is="text")
    assert kept_rows(run, "right_samples > 0", data=write_jsonl(tmp_path / "data.jsonl", rows)) == rows[1:]


def test_duplicates_and_test_problems_are_left_out(tmp_path, cli):
    questions = [f"Ann has {n} pens and buys 2 more. How many pens has she now?" for n in (3, 4, 5, 6)]
    questions += [questions[0].replace("Ann", "Eve"), questions[0]]  # the import merges the second with the first
    log = [
        {
            "prompt": [{"role": "user", "content": f"{text} Think step by step."}],
            "answer": 5,
            "responses": [f"{n}", "5"],
        }
        for n, text in enumerate(questions)
    ]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", log), tmp_path / "run")
    assert run.table("problems")["duplicate_of"].fillna("").tolist() == ["", "", "", "", "0"]
    assert kept_rows(run, "duplicate_of == None") == log[:4]

    # A test problem counts though its gold is missing, or its copies disagree on it.
    (tmp_path / "bare.csv").write_text(f"question\n{questions[0]}\n")
    golds = [(1, "6"), (1, "7"), (2, "N/A")]
    test = write_jsonl(tmp_path / "test.jsonl", [{"question": questions[n], "answer": gold} for n, gold in golds])
    assert kept_rows(run, None, not_in=tmp_path / "bare.csv") == log[1:4]
    assert kept_rows(run, "right_samples > 0", not_in=[tmp_path / "bare.csv", test]) == log[3:4]
    command = ("export", run.path, "--what=keep", "--not-in")
    assert_refused(cli(*command, test, "--to", test), "--not-in")
    assert_refused(cli(*command, tmp_path / "none.csv", "--to", tmp_path / "a.csv"), "No such file")


def test_a_training_file_needs_no_golds(generated, tmp_path):
    rows = [{"prompt": [{"role": "user", "content": f"Quick! {row['prompt'][0]['content']}"}]} for row in TRAINING]
    assert kept_rows(generated[1], "right_samples > 4", data=write_jsonl(tmp_path / "t.jsonl", rows)) == rows[5:]


def test_the_sources_rows_are_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr("graft.rollouts._SURVEYED", 5)
    monkeypatch.setattr("graft.tables.writing._BATCH_BYTES", 100_000)
    log = [{"question": f"What is {n}+0?", "answer": n, "responses": ["a" * 30_000, f"{n}"]} for n in range(200)]
    source = write_jsonl(tmp_path / "log.jsonl", log)
    run = graft.import_run(source, tmp_path / "run")
    for name, data in (("a.jsonl", None), ("a.csv", None), ("a.parquet", write_jsonl(tmp_path / "copy.jsonl", log))):
        run.export("keep", tmp_path / name, where="answer == 0", data=data)  # imports are not measured
        tracemalloc.start()
        run.export("keep", tmp_path / name, where="answer >= 0", data=data)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < source.stat().st_size / 3
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == log


def test_a_history_gives_one_row_a_problem(tmp_path):
    rows = [{"question": f"What is {n}+1?", "answer": n + 1} for n in range(3)]
    log = [{**row, "step": step, "response": f"{n} #### {step}"} for step in (1, 2) for row in rows for n in (0, 1)]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", log), tmp_path / "run", steps="all")
    assert kept_rows(run, "first_solved_step != None") == rows[:2]
