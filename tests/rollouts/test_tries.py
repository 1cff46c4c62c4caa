"""What an imported response counts as: its arm, its stop, its step, its problem and its source's grade."""

import json
import random

import pytest

import graft
from graft.errors import GraftError
from graft.rollouts.facts import facts_of
from graft.rollouts.stops import breaks_off
from graft.store.folder import Folder
from tests.support.helpers import assert_refused, exported, write_jsonl
from tests.support.planted import imported

pytestmark = pytest.mark.usefixtures("undrawn")
ROW = {"question": "What is 6 times 7?", "gold": "42"}


def says(answer):
    return f"Some steps of work here. So \\boxed{{{answer}}}."


def lm_eval(options, *texts, at=0):
    doc = {"question": f"What is {at} + 1?", "answer": str(at + 1)}
    return {"doc_id": at, "doc": doc, "arguments": [[f"Q: {doc['question']}", options]], "resps": [list(texts)]}


def column(run, name):
    return [row[name] for row in exported(run)]


def header(run):
    return Folder(run.path).read_header()


@pytest.mark.parametrize(
    "row",
    [
        lm_eval({"do_sample": False}, says(1)),
        lm_eval({"temperature": 0.0, "do_sample": True}, says(1), says(2)),
        lm_eval({}, says(1), says(1)),
        {**ROW, "text": says(1), "Temperature": "0.0"},
        {**ROW, "responses": [says(1)], "sampling_params": {"temperature": 1, "top_k": 1}},
        {**ROW, "text": says(1), "metadata": json.dumps({"generation_config": {"do_sample": False}})},
        {
            **{"id": 1, "epoch": 1, "input": "Q", "target": "1", "config": {"temperature": 0}},
            "output": {"choices": [{"message": {"content": says(1)}}]},
        },
    ],
)
def test_a_greedy_log_is_the_arm_greedy_and_has_no_stratum(tmp_path, row):
    run = imported(tmp_path / "run", [row])
    assert column(run, "arm") == ["greedy"]
    assert (run.summary()["stratum"], run.settings["k"], header(run).imported.k) == (0, 6, 0)


def test_replies_that_differ_overrule_a_presumption_of_greedy(tmp_path):
    run = imported(tmp_path / "run", [lm_eval({}, says(3), says(4))])
    assert column(run, "arm") == ["sample:0", "sample:1"] and "temperature" in header(run).imported.unknown_settings


def test_the_user_can_name_the_arm(tmp_path):
    greedy = write_jsonl(tmp_path / "greedy.jsonl", [lm_eval({"do_sample": False}, says(1))])
    plain = write_jsonl(tmp_path / "plain.jsonl", [{**ROW, "text": says(1)}])
    assert column(graft.import_run(greedy, tmp_path / "a", arms="sample"), "arm") == ["sample:0"]
    assert column(graft.import_run(plain, tmp_path / "b", temperature=0), "arm") == ["greedy"]


def test_greedy_rows_do_not_hide_the_samples_settings(tmp_path):
    sampled = lm_eval({"do_sample": True, "temperature": 0.6, "top_p": 0.9}, says(2), says(3))
    run = imported(tmp_path / "run", [lm_eval({"do_sample": False}, says(1)), sampled])
    assert sorted(column(run, "arm")) == ["greedy", "sample:0", "sample:1"]
    assert (run.settings["temperature"], run.settings["k"], run.summary()["stratum"]) == (0.6, 2, 1)


@pytest.mark.parametrize(
    ("answers", "reply", "k"),
    [
        (["111111"] * 20, says, 1),
        (["111111"] * 19 + ["111112"], says, 1),
        (["123123"] * 20, says, 3),
        (["111111"] * 14 + ["111112"] * 6, says, 6),
        (["111111"] * 19 + ["111112"], str, 6),
        (["111111"], says, 6),
    ],
)
def test_copies_are_one_try_only_where_nearly_all_are(tmp_path, answers, reply, k):
    rows = [{"question": f"Q{at}", "gold": "9", "text": reply(it)} for at, row in enumerate(answers) for it in row]
    run = imported(tmp_path / "run", rows)
    assert (run.settings["k"], run.summary()["stratum"]) == (k, len(answers))
    assert sum(header(run).imported.rows.values()) == len(rows)


@pytest.mark.parametrize(
    ("fields", "stop"),
    [
        ({"status": "truncated"}, "length"),
        ({"status": "Status.COMPLETED"}, "eos"),
        ({"status": "failed"}, None),
        ({"is_truncated": True, "is_completed": True, "stop_condition": "max_turns_reached"}, "length"),
        ({"Truncated": "False"}, "eos"),
        ({"stop": ["Q:"], "finish_reason": "length", "status": "completed"}, "length"),
        ({"meta_info": {"finish_reason": {"type": "length", "length": 9}}}, "length"),
        ({"finishReason": "MAX_TOKENS"}, "length"),
        ({"prompt_truncated": True}, None),
        ({"stop": "loop"}, "loop"),
    ],
)
def test_stop_reasons(fields, stop):
    assert facts_of(fields).stop == stop and not facts_of(fields).has_failed("It is 3.")


def test_each_response_has_its_own_stop_and_the_problem_has_none(tmp_path):
    run = imported(tmp_path / "run", [{**ROW, "responses": [says(1), says(2)], "is_truncated": [True, False]}])
    assert column(run, "stop") == ["length", "eos"] and "is_truncated" not in run.problems[0].columns


FINISHED = [
    *("42", "The answer is 42", "We multiply.\nAnswer: 42", "We multiply.\n#### 42", "So we get \\boxed{42}"),
    *("We multiply. It comes to $42.", "We multiply. So \\boxed{42} jars", "We multiply.\n\n**42**"),
    *("<think>Six sevens.</think><answer>42</answer>", "We multiply. The answer is 42 in", "So \\boxed{42}. Enjoy :)"),
]


def test_a_guessed_stop_never_changes_a_grade(tmp_path):
    run = imported(tmp_path / "run", [{**ROW, "responses": FINISHED}])
    assert column(run, "correct") == [graft.grade(text, "42").correct for text in FINISHED]
    assert set(column(run, "stop")[:9]) == {None}


def test_a_reply_cut_inside_a_sentence_or_formula_is_cut_off(tmp_path):
    whole = "First we list the crates. Each of them holds six jars, so the total comes to \\[ \\frac{84}{2} \\cdot 1"
    ends = random.Random(0).sample(range(whole.index("Each") + 1, len(whole)), 30)
    assert [end for end in ends if not breaks_off(whole[:end], has_answer=False)] == []
    run = imported(tmp_path / "run", [{**ROW, "responses": [whole[:40], whole, "So \\boxed{42}. We check that the"]}])
    assert column(run, "stop") == ["length"] * 3 and column(run, "correct") == [False, False, True]


def test_a_reply_that_went_on_after_its_end_was_not_cut_off(tmp_path):
    texts = [f"{says(41)}\n\nQuestion: What is 2 + 2?\nAnswer: We add", f"{says(40)}<|endoftext|>Once upon a"]
    run = imported(tmp_path / "run", [{**ROW, "text": text, "finish_reason": "length"} for text in texts])
    assert column(run, "stop") == ["eos", "eos"] and "Question" not in column(run, "text")[0]


def test_stop_texts_are_applied_and_stored(tmp_path):
    options = {"until": ["Q:", "</s>"], "temperature": 0.7, "top_p": 0.9}
    run = imported(tmp_path / "run", [lm_eval(options, "It is 1. Q: It is 2.", "It is 3. END It is 1.")], stop="END")
    assert column(run, "text") == ["It is 1. ", "It is 3. "] and column(run, "correct") == [True, False]
    assert (run.settings["stop"], run.settings["end_loops"]) == (["Q:", "END"], None)
    assert run.summary()["imported"]["matched"]


def test_stop_texts_that_vary_are_not_the_runs(tmp_path):
    rows = [lm_eval({"until": until, "temperature": 1, "top_p": 1}, "1 a 2 b", at=at) for at, until in enumerate("ab")]
    run = imported(tmp_path / "run", rows)
    assert column(run, "text") == ["1 ", "1 a 2 "]
    assert (run.settings["stop"], run.summary()["imported"]["matched"]) == (None, False)


@pytest.mark.parametrize(
    "stated",
    [
        lambda step: {"step": step},
        lambda step: {"Global Step": f"{step}.0"},
        lambda step: {"trainer/global_step": step},
        lambda step: {"metadata": {"train": {"step": step}}},
        lambda step: {"checkpoint": f"out/checkpoint-{step}"},
        lambda step: {"model": f"ckpts/global_step_{step}/actor"},
        lambda step: {"weight_versions": [str(step)]},
        lambda step: {"iteration": step},
    ],
)
def test_steps_are_never_pooled(tmp_path, stated):
    file = write_jsonl(tmp_path / "in.jsonl", [{**ROW, "text": says(step), **stated(step)} for step in (0, 42)])
    with pytest.raises(GraftError, match=r"steps 0 and 42 .* --step\."):
        graft.import_run(file, tmp_path / "run")
    assert column(graft.import_run(file, tmp_path / "run", step=0), "answer") == ["0"]


def test_step_files_are_never_pooled(cli, tmp_path):
    files = [write_jsonl(tmp_path / f"step_{step}.jsonl", [{**ROW, "text": says(step)}]) for step in (1, 2)]
    assert_refused(cli("import", *files, "--out", tmp_path / "run"), "steps 1 and 2", "--step")
    assert_refused(cli("import", *files, "--out", tmp_path / "run", "--step", 3), "one of: 1, 2")
    assert column(graft.import_run(files, tmp_path / "run", step=2), "answer") == ["2"]


def test_an_epoch_is_a_step_unless_it_numbers_the_samples(tmp_path):
    rows = [{**ROW, "text": says(at), "epoch": at % 2} for at in range(4)]
    assert imported(tmp_path / "samples", rows[:2]).settings["k"] == 2
    with pytest.raises(GraftError, match="--step"):
        imported(tmp_path / "training", rows)


@pytest.mark.parametrize(
    ("name", "question", "problems"),
    [
        *(("p", text, 1) for text in ("Is\xa0it 'é'?", "Is  it ‘é’?", "Is it\u200b 'e\u0301'?", "Is\nit 'é'?")),
        (None, "Is\u202fit 'é'?", 1),
        (None, "Is  it 'é'?", 2),
        ("p", "Is it 'e'?", 2),
    ],
)
def test_another_spelling_is_the_same_problem(tmp_path, name, question, problems):
    texts = ["Is it 'é'?", question]
    run = imported(tmp_path / "run", [{"id": name, "question": it, "gold": "1", "text": "2"} for it in texts])
    assert (len(run.problems), len(exported(run))) == (problems, 2)
    assert any("more than one question" in note for note in header(run).notes) == (name == "p" and problems == 2)


@pytest.mark.parametrize(
    ("fields", "correct"),
    [
        ({"symbolic_correct": False}, False),
        ({"Is Correct": "no", "format_correct": True, "reward": 1}, False),
        ({"metrics": {"exact_match": 1.0}}, True),
        ({"reward": {"score": -1.0}}, False),
        ({"rewards/accuracy_reward": "1.0", "rewards/format_reward": "0"}, True),
        ({"correct": None, "verdict": "Incorrect"}, False),
        ({"grade": 3, "num_correct": 2, "answer_incorrect": True, "correct_answer": 1}, None),
    ],
)
def test_a_sources_grade_under_any_name(fields, correct):
    assert facts_of(fields).correct is correct


def test_letters_among_options_of_unknown_order_are_refused(tmp_path):
    row = {"Question": "Which is a gas?", "Correct Answer": "Neon", "Incorrect Answer 1": "Iron"}
    assert column(imported(tmp_path / "text", [{**row, "text": "\\boxed{Neon}"}]), "correct") == [True]
    with pytest.raises(GraftError, match="--options-column"):
        imported(tmp_path / "letter", [{**row, "text": "\\boxed{B}"}])


@pytest.mark.parametrize(
    ("name", "k", "stratum", "cut_off", "disagreements"),
    [
        ("copied-samples", 1, 5, 0, 0),
        ("cut-off-flag", 4, 3, 3, 0),
        ("cut-off-unmarked", 4, 3, 3, 0),
        ("greedy-log", 6, 0, 0, 0),
        ("source-grade-ignored", 1, 0, 0, 3),
    ],
)
def test_known_logs(shared_data, tmp_path, name, k, stratum, cut_off, disagreements):
    run = graft.import_run(shared_data / f"faults/{name}.jsonl", tmp_path / "run")
    summary, causes = run.summary(), [row["cause"] for row in exported(run, "problems")]
    assert (run.settings["k"], summary["stratum"], summary["imported"]["disagreements"]) == (k, stratum, disagreements)
    assert causes.count("cut_off") == cut_off and "suspect_gold" not in causes


def test_a_number_beside_numeric_options_needs_a_reading(cli, shared_data, tmp_path):
    file = shared_data / "faults/number-beside-numeric-options.jsonl"
    assert_refused(cli("import", file, "--out", tmp_path / "run"), "--gold-is")
    run = graft.import_run(file, tmp_path / "run", gold_is="text")
    assert column(run, "correct") == [True] * 18
    assert run.settings["gold_is"] == header(run).imported.options["gold_is"] == "text"


def test_a_run_on_a_greedy_log_draws_the_samples_and_keeps_its_greedy(checkpoint, tmp_path):
    rows = [{"question": f"What is {i} mod 4?", "answer": str(i % 4), "response": "\\boxed{9}"} for i in range(2)]
    log = graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run", temperature=0)
    assert not graft.status(log)["finished"]
    run = graft.run(out=log.path, model=checkpoint, k=2, max_new_tokens=4, grafts="none", controls="none")
    chains = exported(run)
    assert sorted(chain["arm"] for chain in chains) == sorted(["greedy", "sample:0", "sample:1"] * 2)
    assert {chain["text"] for chain in chains if chain["arm"] == "greedy"} == {"\\boxed{9}"}
