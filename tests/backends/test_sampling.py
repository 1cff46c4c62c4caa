"""A server samples as the run says, whatever its own defaults."""

import json

import pytest

from graft.arms.sample import SampleArm
from graft.backends.dialect import Dialect
from graft.backends.servers import Server
from graft.errors import GraftError
from tests.backends.standin import CAP, PROBLEM, ask, refusal, right

OPENAI_FIELDS = {"model", "messages", "max_tokens", "temperature", "top_p", "seed", "stream", "stream_options"}


@pytest.mark.parametrize("arm", ["greedy", "sample:0"])
@pytest.mark.parametrize(
    ("owner", "neutral"),
    [
        ("vllm", {"top_k": -1, "min_p": 0, "repetition_penalty": 1}),
        ("sglang", {"top_k": -1, "min_p": 0, "repetition_penalty": 1}),
        ("llamacpp", {"top_k": 0, "min_p": 0, "repeat_penalty": 1, "presence_penalty": 0, "mirostat": 0}),
    ],
)
def test_unused_samplers_are_switched_off(server, hosted, owner, neutral, arm):
    server.card["owned_by"] = owner
    assert ask(hosted, arm=arm).notes == []
    assert neutral.items() <= server.seen[0].items()


def test_llama_cpp_takes_the_runs_settings_in_its_own_terms(server, hosted):
    server.card |= {"owned_by": "llamacpp", "meta": {"n_ctx": 512}}
    ask(hosted, top_k=20, repetition_penalty=1.1)
    (sent,) = server.seen
    assert (sent["top_k"], sent["repeat_penalty"], sent["repeat_last_n"]) == (20, 1.1, 512)
    assert sent["samplers"].index("temperature") < sent["samplers"].index("top_p")


def test_transformers_serve_is_told_in_its_own_field(server, hosted):
    server.schema = {"paths": {"/load_model": {}}}
    assert ask(hosted, arm="greedy").notes == []
    assert json.loads(server.seen[0]["generation_config"]) == {"do_sample": False, "repetition_penalty": 1}
    assert "top_k" not in server.seen[0]


def test_openai_is_sent_only_its_own_fields_and_needs_no_note(hosted):
    dialect, arm = Dialect(hosted, Server("openai")), SampleArm(0)
    sent = dialect.fields(PROBLEM, arm, True, CAP)
    assert set(sent) <= OPENAI_FIELDS and not list(dialect.notes(PROBLEM, arm, sent, None))


@pytest.mark.parametrize("message", ["Unknown parameter: '{}'.", "Bad request."])
def test_a_server_that_refuses_them_goes_without_and_the_run_says_so(server, hosted, message):
    def answer(body):
        unknown = sorted(set(body) - OPENAI_FIELDS)
        return refusal(message.format(unknown[0])) if unknown else right(body)

    server.answer, server.card = answer, None
    served = ask(hosted)
    assert served.chain.text == "\\boxed{1}" and server.seen[-1]["stream"]
    assert ["may not sample as the run says" in note for note in served.notes] == [True]


def test_a_setting_that_the_user_chose_is_never_dropped(server, hosted):
    server.answer = lambda body: refusal("Unknown parameter: 'top_k'.") if "top_k" in body else right(body)
    with pytest.raises(GraftError, match="top_k=null"):
        ask(hosted, top_k=20)
