"""The recovered problems, as a trainer will read them."""

import json
import random

import pytest

import graft
from tests.support.helpers import exported, parse_jsonl
from tests.support.training import HASHES, imported

pytestmark = pytest.mark.usefixtures("undrawn")
ANSWER = "It is \\boxed{5}."
# How models mark a thought before their reply.
THOUGHTS = [
    "<think>\nAdd.\n</think>\n\n",
    "Add.</think>",
    "[THINK]Add.[/THINK]",
    "<|channel>thought\nAdd.<channel|>",
    "<|channel|>analysis<|message|>Add.<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>analysis<|message|>Add.<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisAdd.assistantfinal",
    "<|START_THINKING|>Add.<|END_THINKING|><|START_RESPONSE|>",
    "<|im_start|>assistant\n<seed:think>Add.</seed:think>",
]
END_TOKENS = ["<|im_end|>", "</s>", "<|eot_id|>", "<|return|>", "<turn|>", "<end_of_turn>\n", "<｜end▁of▁sentence｜>"]
NEXT_QUESTIONS = ["\n\nQuestion: What is 9+9?\nAnswer: 17", "\n\nQ: And 2+2?\nA: \\boxed{4}", "\nProblem 2: Find x."]


def replies(run):
    return [row["completion"][0] for row in exported(run, "recovered")]


def test_a_reply_is_the_same_whatever_surrounds_it(tmp_path):
    draw = random.Random(0)
    problems, wanted = [], []
    for thought in ["", "", "", *THOUGHTS] * 8:
        after = draw.choice(["", "<pad><pad>", "<|new_end_token|>", *END_TOKENS]) + draw.choice(["", *NEXT_QUESTIONS])
        chain = {"text": thought + ANSWER + after, "stop": draw.choice(["eos", None]) if after else "eos"}
        problems.append(({}, {"greedy": chain}))
        thinking = "Add." if thought else ""
        wanted.append({"role": "assistant", "content": ANSWER, "reasoning_content": thinking, "thinking": thinking})
    assert replies(imported(tmp_path, problems)) == wanted


def test_the_shared_replies_give_six_clean_rows(shared_data, tmp_path):
    found = replies(graft.import_run(shared_data / "faults" / "markers-in-replies.jsonl", tmp_path / "run"))
    assert [reply["content"].removeprefix("It is ").rstrip(".") for reply in found] == [
        f"\\boxed{{{n}}}" for n in range(1, 7)
    ]
    assert [reply["thinking"][:6] for reply in found] == ["hm let", "We add", "We nee", "adding", "adding", ""]


def test_a_reply_keeps_its_own_headings_and_questions(tmp_path):
    texts = [
        "## Step 1\n\nProblem: add 2 and 3.\n\nAnn has 2, and gets 3. How many does she have?\n\n" + ANSWER,
        "We have <|x|> = 5 and a <b> tag.\r\n" + ANSWER + "\n\nI hope that helps!",
    ]
    run = imported(tmp_path, [({}, {"greedy": text}) for text in texts])
    assert replies(run) == [{"role": "assistant", "content": text} for text in texts]


def test_think_tags_that_the_prompt_asks_for_stay_in_the_reply(tmp_path):
    text = "<think> Add. </think> <answer>5</answer>"
    asking = {"question": "2+3? Reply as <think> ... </think> <answer> ... </answer>."}
    assert replies(imported(tmp_path, [(asking, {"greedy": text})])) == [{"role": "assistant", "content": text}]


def test_unfinished_chains_are_left_out_and_counted(tmp_path, caplog):
    unfinished = [{"text": ANSWER + " Now we go on to", "stop": stop} for stop in ("length", None)]
    unfinished.append({"text": ANSWER, "stop": "length"})
    problems = [({}, {"greedy": chain}) for chain in unfinished]
    problems.append(({}, {"greedy": unfinished[0], "zero@2": {"text": "Two and three make five.\n#### 5"}}))
    assert [row["arm"] for row in exported(imported(tmp_path, problems), "recovered")] == ["zero@2"]
    assert "Left out 3 of 4 recovered problems" in caplog.text


def test_a_checker_does_not_make_a_chain_finished(tmp_path, caplog):
    (tmp_path / "check.py").write_text("def check(problem, response):\n    return 'five' in response\n")
    chains = [
        {"text": "five and then", "stop": "length"},
        "Four.<|endoftext|>And five.",
        "<think>Add.</think>It is five.<|im_end|>",
    ]
    run = imported(tmp_path, [({}, {"greedy": chain}) for chain in chains], checker=str(tmp_path / "check.py"))
    assert [reply["content"] for reply in replies(run)] == ["It is five."]
    assert caplog.text.count("Left out 1 of 3") == 2
    rows = parse_jsonl(run.export("recovered", tmp_path / "verl.jsonl", format="verl").read_text())
    assert {row["data_source"] for row in rows} == {"custom"}


def test_a_file_with_no_rows_left_has_its_columns(tmp_path):
    run = imported(tmp_path, [({}, {"greedy": {"text": ANSWER, "stop": "length"}})])
    assert run.export("recovered", tmp_path / "t.csv", format="trl").read_text() == "prompt,completion\n"


@pytest.mark.parametrize(
    "prompt",
    [
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nQ0? Box it.<|im_end|>\n<|im_start|>assistant\n",
        "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nBe brief.<|eot_id|><|start_header_id|>user"
        "<|end_header_id|>\n\nQ0? Box it.<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n",
        "<|system|>\nBe brief.<|end|>\n<|user|>\nQ0? Box it.<|end|>\n<|assistant|>\n",
        "<｜begin▁of▁sentence｜>Be brief.<｜User｜>Q0? Box it.<｜Assistant｜><think>\n",
        "system\nBe brief.\nuser\nQ0? Box it.\nassistant\n",
    ],
)
def test_a_templated_prompt_becomes_its_messages(tmp_path, prompt):
    (row,) = exported(imported(tmp_path, [({"prompt": prompt}, {"greedy": ANSWER})]), "recovered")
    assert row["prompt"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q0? Box it."}]


def test_no_format_adds_the_whole_chat_to_trls_rows(tmp_path):
    run = imported(tmp_path, [({}, {"greedy": ANSWER})])
    row = json.loads(run.export("recovered", tmp_path / "trl.jsonl", format="trl").read_text())
    assert row["prompt"] == [{"role": "user", "content": "Q0?"}] and "messages" not in row
    assert exported(run, "recovered") == [{**row, "messages": row["prompt"] + row["completion"]}]


def test_a_chain_to_train_on_ends_in_the_answer_that_was_asked_for(tmp_path):
    worse = ["The answer is 5.", "The answer is 5. \\boxed{}", "\\boxed{5}, that is \\boxed{}"]
    worse += ["<think>\\boxed{5}</think>The answer is 5."]
    problems = [({}, {"greedy": chain, "zero@2": "So \\boxed{5}."}) for chain in worse]
    problems += [
        ({}, {"greedy": "The answer is 5. \\boxed{}", "zero@2": "The answer is 5."}),
        ({"question": HASHES}, {"greedy": "\\boxed{5}", "zero@2": "#### 5"}),
    ]
    rows = exported(imported(tmp_path, problems), "recovered")
    assert [(row["arm"], len(row["right_arms"])) for row in rows] == [("zero@2", 2)] * len(problems)


def test_every_accepted_form_of_a_gold_is_exported(tmp_path):
    run = imported(tmp_path, [({"gold": ["New York", "NYC"]}, {"greedy": "\\boxed{NYC}"})])
    for what in ("chains", "problems", "recovered"):
        assert (exported(run, what)[0]["gold"], exported(run, what)[0]["other_golds"]) == ("New York", ["NYC"])
    row = json.loads(run.export("recovered", tmp_path / "verl.jsonl", format="verl").read_text())
    assert (row["reward_model"]["ground_truth"], row["extra_info"]["golds"]) == ("NYC", ["New York", "NYC"])
