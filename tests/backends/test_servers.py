"""Real servers' ways of replying and refusing, on a stand-in."""

import json

import pytest

import graft
from tests.backends.standin import CAP, ask, completion, read, refusal, right
from tests.support.helpers import exported

pytestmark = pytest.mark.usefixtures("undrawn")
BOX = "\\boxed{1}"
TEXT = [{"type": "text", "text": "\\boxed"}, {"type": "text", "text": "{1}"}]
SCHEMA = {"properties": {"top_k": {}, "min_p": {}, "repetition_penalty": {}}}
TOO_LARGE = (
    "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context length is 512 tokens"
)


def reply(text, reason="stop", tokens=7, **message):
    return completion(text, reason, **message)[1] | {"usage": {"completion_tokens": tokens}}


REPLIES = {
    "parts": (reply(TEXT), BOX, "eos"),
    "thinking part": (reply([{"type": "thinking", "thinking": TEXT}, "2"]), f"<think>{BOX}</think>2", "eos"),
    "summary part": (reply([{"type": "reasoning", "summary": TEXT}], "length"), f"<think>{BOX}", "length"),
    "details": (reply("2", reasoning_details=TEXT), f"<think>{BOX}</think>2", "eos"),
    "finished in reasoning": (reply(None, reasoning=BOX), BOX, "eos"),
    "finished in reasoning_content": (reply("", reasoning_content=BOX), BOX, "eos"),
    "cut off in reasoning": (reply("\n", "length", reasoning=BOX), f"<think>{BOX}", "length"),
    "stop at the cap": (reply(BOX, tokens=CAP), BOX, "length"),
    "stop at the cap in reasoning": (reply(None, tokens=CAP, reasoning=BOX), f"<think>{BOX}", "length"),
    "stop at the cap, all hidden": (reply(None, tokens=CAP), "", "length"),
    "no reason at the cap": (reply(BOX, None, CAP), BOX, "length"),
    "under the cap": (reply(BOX, tokens=CAP - 1), BOX, "eos"),
    "cap ignored": (reply(BOX, tokens=2 * CAP), BOX, "eos"),
    "another word for it": (reply(BOX, "MAX_TOKENS"), BOX, "length"),
    "completions route": ({"choices": [{"text": BOX, "finish_reason": "stop"}]}, BOX, "eos"),
}


@pytest.mark.parametrize(("body", "text", "stop"), REPLIES.values(), ids=REPLIES)
def test_replies(body, text, stop):
    assert read(body)[:2] == (text, stop)


@pytest.mark.parametrize(
    "body", ["<html>", [], {"choices": [1]}, reply([]), reply([{"type": "refusal", "text": "No"}])]
)
def test_what_is_no_reply(body):
    assert read(body) is None


def test_thinking_is_graded_only_if_it_finished(server, hosted):
    def answer(body):
        thought = right(body)[1]["choices"][0]["message"]["content"]
        return 200, reply(None, tokens=7 if body["temperature"] else CAP, reasoning=thought)

    server.answer = answer
    run = graft.run(hosted, limit=1, max_new_tokens=CAP)
    found = {row["arm"]: (row["stop"], row["outcome"]) for row in exported(run)}
    assert (found["greedy"], found["sample:0"]) == (("length", "no_answer"), ("eos", "correct"))
    assert any("reasoning field" in warning for warning in run.summary()["warnings"])


def test_a_model_that_takes_no_temperature(server, hosted):
    def answer(body):
        if "max_tokens" in body:
            return refusal("Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if name := next((name for name in ("top_p", "temperature") if name in body), None):
            return refusal(f"Unsupported value: '{name}' does not support {body[name]} with this model.")
        return right(body)

    server.answer = answer
    with pytest.raises(graft.GraftError, match="--request-args temperature=null --request-args top_p=null"):
        graft.run(hosted, limit=1)
    run = graft.run(hosted, limit=1, request_args={"temperature": None, "top_p": None})
    found = graft.open_run(run.path).summary()
    assert found["solved"] == 1 and server.seen[-1]["max_completion_tokens"] == 1024
    for words in ("Greedy is not greedy", "temperature was not applied", "top_p was not applied"):
        assert sum(words in warning for warning in found["warnings"]) == 1


@pytest.mark.parametrize(
    ("fingerprint", "schema", "settings", "words"),
    [
        ("fp_ollama", None, {}, "were not applied: Ollama"),
        (None, None, {}, "may have ignored top_k, min_p, repetition_penalty"),
        (None, SCHEMA, {"template_args": {"enable_thinking": False}}, "may have ignored chat_template_kwargs"),
        (None, SCHEMA, {"top_k": 20}, None),
        (None, SCHEMA, {"request_args": {"temperature": 1}}, "temperature was not applied"),
        (None, SCHEMA, {"request_args": {"min_p": 0.1}}, "min_p was not applied"),
        (None, SCHEMA, {"request_args": {"max_completion_tokens": 9}}, "--max-new-tokens was not applied"),
    ],
)
def test_settings_that_were_not_applied(server, hosted, fingerprint, schema, settings, words):
    server.answer, server.schema = lambda body: (200, reply(BOX) | {"system_fingerprint": fingerprint}), schema
    server.card = None
    notes = ask(hosted.replace(**settings)).notes
    assert [words in note for note in notes] == [True] * bool(words)


@pytest.mark.parametrize("status", [400, 500])
def test_prompts_that_always_fail_hold_up_no_others(server, hosted, status, caplog):
    study = hosted.replace(limit=10, k=1, concurrency=2, retries=0)
    doomed = {problem.question for problem in graft.load_problems(hosted.data, limit=8)}
    server.answer = lambda body: refusal("No.", status) if any(q in json.dumps(body) for q in doomed) else right(body)
    for _ in range(2):  # the second time, only they are left
        found = graft.run(study).summary()
        assert (found["solved"], found["undecided"]) == (2, 8)
    assert caplog.text.count("16 requests failed") == 2


def test_a_run_whose_every_prompt_fails_says_so(server, hosted, caplog):
    server.answer = lambda body: refusal(TOO_LARGE) if "mod" in body["messages"][-1]["content"] else right(body)
    assert graft.run(hosted, limit=1).summary()["undecided"] == 1 and "longer context" in caplog.text
    server.answer, server.seen = lambda body: refusal(TOO_LARGE), []
    with pytest.raises(graft.GraftError, match=r"keeps failing.*longer context"):
        graft.run(hosted, limit=24, concurrency=2)
    assert len(server.seen) < 144  # each chain is tried with a cap of 1 too
