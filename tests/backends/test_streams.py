"""Streamed replies: their time-outs, their endings and their first words."""

import asyncio
import random
import threading
import time

import pytest

from graft.backends.endpoint import Failed
from graft.backends.events import DONE, events_in
from graft.backends.replies import Reply
from graft.endings import Endings
from graft.errors import GraftError
from graft.records import Problem
from tests.backends.standin import CAP, ask, completion, encoded, event, read, refusal, right

LOOP = "So we add the two numbers, and then we look at the sum again.\n"


@pytest.fixture
def over():
    """Set once the test has ended, so that an endless reply can end too."""
    ended = threading.Event()
    yield ended
    ended.set()


def test_a_reply_that_outlasts_the_time_out_is_generated_once(server, hosted, monkeypatch):
    """Each event moves the client's clock on by most of a time-out, and only then is the next one sent."""
    add, taken, skipped = Reply.add, threading.Semaphore(0), []

    def adding(*args):
        add(*args)
        skipped.append(600)
        taken.release()

    def slowly():
        for _ in range(25):
            yield encoded(event(content="a"))
            assert taken.acquire(timeout=60)
        yield encoded(event("stop"))

    monkeypatch.setattr(Reply, "add", adding)
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: time.monotonic() + sum(skipped))
    server.answer = lambda body: (200, slowly())
    assert ask(hosted, request_timeout=1000, retries=5).chain.text == "a" * 25 and len(server.seen) == 1


@pytest.mark.parametrize("filler", [b"", b" ", b": working\n\n"])
def test_silence_times_out_and_so_do_endless_keep_alives(server, hosted, over, filler):
    def stalled():
        yield encoded(event(content="\\boxed{1}"))
        while not over.wait(0.01):
            yield filler

    server.answer = lambda body: (200, stalled())
    with pytest.raises(Failed, match="timed out"):
        ask(hosted, request_timeout=0.1)


@pytest.mark.parametrize(
    "end",
    [b"", b'data: {"choi', encoded(b"[DONE]"), encoded({"error": "No memory"}), encoded(event("abort"))],
)
def test_a_stream_that_breaks_off_is_no_reply(server, hosted, end):
    server.answer = lambda body: (200, [encoded(event(content="\\boxed{9}")), end])
    with pytest.raises(Failed):
        ask(hosted)
    broken, server.seen = server.answer, []
    server.answer = lambda body: right(body) if len(server.seen) > 1 else broken(body)
    assert ask(hosted, retries=1).chain.text == "\\boxed{1}"


@pytest.mark.parametrize(
    "to_a_stream",
    [None, refusal("stream must be false"), refusal("Streaming is not implemented", 501), refusal("No.", 422)],
)
def test_a_server_that_cannot_stream(server, hosted, to_a_stream):
    server.streams, server.card = False, None
    server.answer = lambda body: (body.get("stream") and to_a_stream) or right(body)
    chain = ask(hosted).chain
    assert (chain.text, chain.stop, chain.length) == ("\\boxed{1}", "eos", 7)


def test_events_are_the_same_however_the_bytes_come():
    async def parsed(chunks):
        async def arriving():
            for chunk in chunks:
                yield chunk

        return [found.data async for found in events_in(arriving())]

    body = ': hello\r\n\r\nevent: chunk\ndata: {"a":\ndata: "é\u2028\x85"}\r\n\r\ndata:2\ndata: [DONE]'.encode()
    for place in range(len(body)):
        assert asyncio.run(parsed([body[:place], body[place:]])) == [{"a": "é\u2028\x85"}, 2, DONE]


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_an_endless_loop_is_cut_where_the_rule_ends_it(server, hosted, over, field):
    def endless():
        while not over.is_set():
            yield from (encoded(event(**{field: LOOP[start : start + 4]})) for start in range(0, len(LOOP), 4))

    server.answer = lambda body: (200, endless())
    chain = ask(hosted, max_new_tokens=10**6).chain
    text = ("" if field == "content" else "<think>") + LOOP * 500
    assert (chain.text, chain.stop) == (text[: Endings().find(text).length], "loop")
    assert chain.length == pytest.approx(len(chain.text) / 4, rel=0.1)


@pytest.mark.parametrize("streams", [True, False])
def test_a_stop_text_needs_nothing_of_the_server(server, hosted, streams):
    server.streams = streams
    server.answer = lambda body: completion("It is 1.\nEND and more, until the cap", "length")
    served = ask(hosted, stop="\nEND")
    assert (served.chain.text, served.chain.stop, served.notes) == ("It is 1.", "eos", [])
    assert "stop" not in server.seen[0] and 1 <= served.chain.length < 7


def test_a_streamed_reply_equals_the_whole_one():
    rng = random.Random(0)
    for _ in range(300):
        thought, text = ("".join(rng.choices(["a", "b ", "\n", " "], k=rng.randrange(6))) for _ in range(2))
        reason = rng.choice(["stop", "length"])
        reply = Reply(Endings())
        for name, whole in (("reasoning", thought), ("content", text)):
            for character in whole:
                reply.add(event(**{name: character}), streamed=True)
        reply.add(event(reason) | {"usage": {"completion_tokens": 7}}, streamed=True)
        assert reply.completion(CAP) == read(completion(text, reason, reasoning=thought)[1])


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("echoes", [True, False])
@pytest.mark.parametrize(("prefill", "rest"), [("1", "1 it is"), ("Let me see:\n", "Let it be 1"), ("So END", "")])
def test_a_reply_begins_with_its_prefill_once(server, hosted, streams, echoes, prefill, rest):
    server.streams = streams
    server.answer = lambda body: completion(body["messages"][-1]["content"] * echoes + rest)
    chain = ask(hosted, prefill=prefill, stop="END").chain
    sent = server.seen[-1]
    assert (chain.text, chain.stop) == (prefill + rest, "eos")
    assert sent["messages"][-1] == {"role": "assistant", "content": prefill}
    assert sent["continue_final_message"] and not sent["add_generation_prompt"]


@pytest.mark.parametrize("echo", ["", "Well"])
def test_a_prefill_that_opens_a_think_block(server, hosted, echo):
    server.answer = lambda body: completion("1", reasoning_content=echo + ", it is one.")
    assert ask(hosted, prefill="<think> Well").chain.text == "<think> Well, it is one.</think>1"


def test_a_plain_prompt_takes_the_prefill_as_text(server, hosted):
    server.answer = lambda body: (200, {"choices": [{"text": " 1", "finish_reason": "stop"}]})
    assert ask(hosted, Problem("p", "Say 1.", "1", prompt="Say 1.\n"), prefill="It is").chain.text == "It is 1"
    assert [body["prompt"] for body in server.seen] == ["Say 1.\nIt is"]


@pytest.mark.parametrize("manner", ["always continues", "continues if told", "begins again", "drops it", "refuses"])
def test_an_unknown_server_must_show_that_it_continues(server, hosted, manner):
    def answer(body):
        messages, told = body["messages"], body.get("continue_final_message")
        if told and manner == "refuses":
            return refusal("Unknown parameter: 'continue_final_message'.")
        messages = messages[:1] if manner == "drops it" else messages
        prompt = "".join(f"<{message['role']}> {message['content']} <end> " for message in messages) + "<assistant>"
        if len(messages) > 1 and manner == "always continues":
            prompt = prompt.removesuffix("<end> <assistant>")
        if told and manner == "continues if told":
            prompt = prompt.replace("<end> <assistant>", "<end> <assistant> <think>", 1).rpartition("<end>")[0]
        count = len(prompt.split())
        return 200, completion(" 1")[1] | {"usage": {"prompt_tokens": count}}

    server.answer, server.card = answer, None
    if "continues" in manner:
        assert ask(hosted, prefill="It is").chain.text == "It is 1"
    else:
        with pytest.raises(GraftError, match=r"cannot go on.*--prefill"):
            ask(hosted, prefill="It is")
