"""The default cap, and fitting each request to the server."""

from contextlib import closing

import pytest

from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm
from graft.backends.endpoint import Endpoint, TooLong
from graft.backends.limits import default_cap
from graft.endings import CAP, THINKING_CAP
from graft.errors import EndpointError
from tests.backends.standin import PROBLEM, ask, completion, refusal, right

CONTEXT = 512
CONTEXT_ERRORS = [
    "This model's maximum context length is 512 tokens. However, you requested {total} tokens ({prompt} in the "
    "messages, {cap} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {cap}. This model's maximum context length is 512 tokens",
    "This model's maximum context length is 512 tokens, and your prompt contains at least 3 input tokens.",
    "`inputs` tokens + `max_new_tokens` must be <= 512. Given: {prompt} `inputs` tokens and {cap} `max_new_tokens`",
]
REPLY_ERRORS = [
    "max_tokens is too large: {cap}. This model supports at most 3000 completion tokens.",
    "Invalid max_tokens value, the valid range of max_tokens is [1, 3000]",
    "`max_tokens` must be less than or equal to `3,000`. Request id: 0217752964393142fa",
]
HIDDEN = {"usage": {"completion_tokens": 70, "completion_tokens_details": {"reasoning_tokens": 64}}}


def with_context(message, prompt):
    """A server whose model writes until it is stopped."""

    def answer(body):
        cap = body["max_tokens"]
        if prompt + cap > CONTEXT:
            return refusal(message.format(cap=cap, prompt=prompt, total=prompt + cap))
        return 200, completion("So", "length")[1] | {"usage": {"prompt_tokens": prompt, "completion_tokens": cap}}

    return answer


@pytest.mark.parametrize(
    ("reply", "cap"),
    [
        (completion("2"), CAP),
        (completion("2", reasoning_content="Easy."), THINKING_CAP),
        (completion("<think>Easy.</think>2"), THINKING_CAP),
        (completion("Easy.</think>2"), THINKING_CAP),
        ((200, completion("2")[1] | HIDDEN), THINKING_CAP),
        (completion(None, "length"), THINKING_CAP),
        (refusal("This model has no chat template."), CAP),
    ],
)
def test_the_default_cap_is_higher_for_a_model_that_thinks(server, hosted, reply, cap):
    server.answer = lambda body: reply
    assert default_cap(hosted.replace(max_new_tokens=None)) == cap


def test_the_default_cap_is_within_the_context(server, hosted):
    server.answer = with_context(CONTEXT_ERRORS[0], 40)
    server.card["max_model_len"] = CONTEXT
    assert default_cap(hosted.replace(max_new_tokens=None)) == CONTEXT


def test_a_server_that_is_down_gives_no_cap(server, hosted):
    server.answer = lambda body: refusal("Loading", 503)
    with pytest.raises(EndpointError, match="Loading"):
        default_cap(hosted.replace(max_new_tokens=None, retries=0))


@pytest.mark.parametrize("prompt", [40, 500])
@pytest.mark.parametrize("message", CONTEXT_ERRORS)
def test_a_reply_may_fill_the_context(server, hosted, message, prompt):
    server.answer = with_context(message, prompt)
    served = ask(hosted, max_new_tokens=CAP)
    assert (served.chain.length, served.chain.stop, served.chain.cap) == (CONTEXT - prompt, "length", CAP)
    assert ["end of its context" in note for note in served.notes] == [True]


@pytest.mark.parametrize("message", REPLY_ERRORS)
def test_a_limit_on_replies_is_learnt_once(server, hosted, message):
    server.answer = lambda body: refusal(message.format(cap=CAP)) if body["max_tokens"] > 3000 else right(body)
    with closing(Endpoint(hosted.replace(max_new_tokens=CAP))) as endpoint:
        endpoint.request(PROBLEM, GREEDY).result()
        server.seen = []
        assert endpoint.request(PROBLEM, SampleArm(0)).result().notes == []
    assert [body["max_tokens"] for body in server.seen] == [3000]


def test_a_turn_that_outgrows_the_context_is_unknown(server, hosted):
    server.answer = with_context(CONTEXT_ERRORS[0], 600)
    chain = ask(hosted, arm="turn:1").chain
    assert (chain.text, chain.applied) == ("", False)
    with pytest.raises(TooLong, match="longer context"):
        ask(hosted)
