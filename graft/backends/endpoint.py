"""Chains from an OpenAI-compatible server. Neither its URL nor a key appears in anything that leaves here."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.backends.connection import Broken, Connection
from graft.backends.credentials import key_advice
from graft.backends.dialect import CONTINUE, Dialect, cap_of, mend_for_field
from graft.backends.refusals import Refusal
from graft.backends.replies import Completion, Reply
from graft.backends.servers import describe
from graft.endings import Endings
from graft.errors import GraftError
from graft.messages import chat_of
from graft.records import Chain, Problem
from graft.study import Study

T = TypeVar("T")
HARMLESS = Problem("harmless", "What is 1 + 1?", "2")  # a question that any working server answers
_CONCURRENCY = 8  # a paid API limits the rate of requests
_TRIAL_OPENING = "Let me work this out now"
_UNWATCHED = Endings(loops=False, stop=())
_MENDS = {
    403: "Check that the key may use this model.",
    404: "Check --model, and that --endpoint ends as the server's API does, usually in /v1.",
}
_REDIRECTED = "graft follows no redirect. Give the address to which it leads as --endpoint."
_CANNOT_CONTINUE = (
    "This endpoint cannot go on from the first words of a reply, as --prefill or a chat that ends in the model's turn "
    "needs ({cause}). Use vLLM, SGLang, llama.cpp or local weights."
)
_MAY_NOT_CONTINUE = "The endpoint counts no prompt tokens, so graft could not check that it continues a prefill."
_OVER_CAP = (
    "Some of the endpoint's replies are longer than --max-new-tokens, so it did not apply the cap as graft does."
)
_UNDER_CAP = (
    "The endpoint cut some replies off short of --max-new-tokens, at the end of its context or at a limit of its own, "
    "so raising that will not finish them."
)


class Failed(Exception):
    """One request gave no chain."""


class Rejected(Failed):
    """The server is up, and will not take this request."""


class TooLong(Rejected):
    """The request does not fit the server's context or its limit on replies."""

    def __init__(self, message: str, refusal: Refusal) -> None:
        super().__init__(message)
        self.refusal = refusal


class Served(NamedTuple):
    chain: Chain
    notes: list[str]


class Answer(NamedTuple):
    sent: dict[str, Any]
    reply: Reply


class _Continuing(NamedTuple):
    """How the server goes on from a last message of the model's own."""

    echoes: bool
    notes: list[str]


@dataclass(frozen=True)
class Query:
    problem: Problem
    arm: Arm
    prompt: dict[str, Any]  # the fields that hold it
    cap: int | None
    endings: Endings = _UNWATCHED
    opening: str = ""  # the text at the prompt's end from which the reply goes on
    echoed: bool = False
    without: frozenset[str] = frozenset()  # optional fields to leave out
    url: str | None = None  # where it is not the usual route
    new_reply: Callable[[], Reply] | None = None  # where the reply is not read as text


class Endpoint:
    """Runs its requests on a thread of its own, so that it works from a notebook and stops at once."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._connection = Connection(study)
        self.concurrency = study.concurrency or _CONCURRENCY
        self._room = asyncio.Semaphore(self.concurrency)
        self._answered = False
        self._reply_limit: int | None = None  # the most tokens that the server allows a reply, once it has said so
        self._prompt_lengths: dict[str, int | None] = {}
        self._continuing: _Continuing | None = None
        self._trying_to_continue = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="graft-endpoint", daemon=True).start()
        self.server = self._start(describe(self._connection, study.model)).result()
        self.dialect = Dialect(study, self.server)

    def close(self) -> None:
        async def stop() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._connection.close()
            await self._loop.shutdown_asyncgens()

        with suppress(Exception):
            self._start(stop()).result(5)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def request(self, problem: Problem, arm: Arm) -> Future[Served]:
        """The future raises `Failed` if another request may do better, and `GraftError` if none can."""
        return self._start(self._chain(problem, arm))

    def try_out(self, cap: int) -> Reply:
        """The greedy reply to a harmless question, with no prefill."""
        prompt = {"messages": chat_of(HARMLESS, self.study.prompt, self.study.system)}
        return self._start(self._fitted(Query(HARMLESS, GREEDY, prompt, cap, Endings()))).result().reply

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _chain(self, problem: Problem, arm: Arm) -> Served:
        cap = self.study.max_new_tokens
        async with self._room:
            request = await self._request_for(problem, arm)
            try:
                (sent, reply), completion = await self._completed(request)
            except TooLong:
                if not arm.told or cap_of(self.study.request_args):
                    raise
                return Served(Chain(problem.key, arm.name, "", stop="length", cap=cap, applied=False), [])
        notes = [*self.dialect.notes(problem, arm, sent, reply.fingerprint), *completion.notes]
        if self._continuing:
            notes += self._continuing.notes
        allowed = cap_of(self.study.request_args) or cap
        if allowed and completion.length:
            if completion.length > allowed + 1:
                notes.append(_OVER_CAP)
            if completion.stop == "length" and completion.length < allowed - 1:
                notes.append(_UNDER_CAP)
        text = (self.study.prefill or "") + self._connection.without_keys(completion.text)
        return Served(Chain(problem.key, arm.name, text, None, completion.stop, cap, completion.length), notes)

    async def _request_for(self, problem: Problem, arm: Arm) -> Query:
        study = self.study
        prefill = study.prefill or ""
        request = Query(problem, arm, {}, study.max_new_tokens, Endings(study.end_loops, study.stop))
        if problem.prompt is not None and not problem.messages:
            return replace(request, prompt={"prompt": problem.prompt + prefill}, opening=prefill)
        messages = chat_of(problem, study.prompt, study.system)
        begun = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        if not (opening := begun + prefill):
            return replace(request, prompt={"messages": messages})
        async with self._trying_to_continue:
            self._continuing = self._continuing or await self._try_to_continue()
        # A model may well repeat a digit or a word, but a whole phrase is the server's copy.
        echoed = self._continuing.echoes or len(opening.split()) > 1
        prompt = {"messages": [*messages, {"role": "assistant", "content": opening}], **CONTINUE}
        return replace(request, prompt=prompt, opening=opening, echoed=echoed)

    async def _try_to_continue(self) -> _Continuing:
        """Refuse a server that would close the reply and begin another. Its counts of prompt tokens show that."""

        async def ask(messages: list[dict[str, str]], **fields: Any) -> Reply:
            return (await self._send(Query(HARMLESS, GREEDY, {"messages": messages, **fields}, 16))).reply

        # The same words, all in the user's turn, make a prompt as long as one that is left open.
        plain = await ask([{"role": "user", "content": f"{HARMLESS.question} {_TRIAL_OPENING}"}])
        chat = [{"role": "user", "content": HARMLESS.question}, {"role": "assistant", "content": _TRIAL_OPENING}]
        try:
            opened = await ask(chat, **CONTINUE)
        except Rejected as error:
            raise GraftError(_CANNOT_CONTINUE.format(cause=error)) from None
        found = _Continuing(opened.text.lstrip().startswith(_TRIAL_OPENING), [])
        if self.server.reads("continue_final_message"):
            return found
        if not (opened.prompt_tokens and plain.prompt_tokens):
            return found._replace(notes=[_MAY_NOT_CONTINUE])
        if plain.prompt_tokens - 2 <= opened.prompt_tokens <= plain.prompt_tokens:
            return found
        # Some templates add an empty think block to an open reply. Closing it must then add more still.
        with suppress(Rejected):
            if ((await ask(chat)).prompt_tokens or 0) > opened.prompt_tokens:
                return found
        raise GraftError(_CANNOT_CONTINUE.format(cause="it begins a new reply"))

    async def _completed(self, request: Query) -> tuple[Answer, Completion]:
        """Ask again for a reply that is empty or filtered. The connection has retried every other failure."""
        for attempt in range(min(self.study.retries, 2) + 1):
            await asyncio.sleep(attempt / 2)
            answer = await self._fitted(request)
            if completion := answer.reply.completion(cap_of(answer.sent)):
                return answer, completion
            if answer.reply.text and not answer.reply.finished:
                # A stream that gives no reason for its end may have been cut short. A whole reply leaves no doubt.
                request = replace(request, without=frozenset({"stream"}))
        raise Failed("the reply was empty or incomplete")

    async def _fitted(self, request: Query) -> Answer:
        """Send the request with the largest cap that the server takes. `TooLong` means that none fits."""
        if request.cap and self._reply_limit:
            request = replace(request, cap=min(request.cap, self._reply_limit))
        try:
            return await self._send(request)
        except TooLong as error:
            if not request.cap or cap_of(self.study.request_args):
                raise
            too_long = error
        refusal = too_long.refusal
        for cap in refusal.smaller_caps(request.cap, await self._prompt_length(request), self.server.context):
            with suppress(TooLong):
                answer = await self._send(replace(request, cap=cap))
                if cap in refusal.numbers and not refusal.of_prompt:
                    self._reply_limit = cap
                return answer
        raise too_long

    async def _prompt_length(self, request: Query) -> int | None:
        """The server's own count, from a reply of one token. `TooLong` means that not even that fits."""
        key = request.problem.key
        if key not in self._prompt_lengths:
            try:
                answer = await self._send(replace(request, cap=1, endings=_UNWATCHED))
            except TooLong:
                raise
            except Rejected:
                return None  # some APIs have a lowest cap too
            self._prompt_lengths[key] = answer.reply.prompt_tokens
        return self._prompt_lengths[key]

    async def _send(self, request: Query) -> Answer:
        """Send the request, and again without any optional field that the server will not take."""
        problem, arm = request.problem, request.arm
        chat = "messages" in request.prompt
        route = "/chat/completions" if chat else "/completions"
        url = request.url or self._connection.url + route
        new_reply = request.new_reply or partial(Reply, request.endings, request.opening, request.echoed)
        suspects: set[str] = set()  # left out on trial, after a rejection that gave no cause
        while True:
            sent = request.prompt | self.dialect.fields(problem, arm, chat, request.cap, request.without | suspects)
            unproven = not self._answered and self.server.kind == "other"
            try:
                reply = await self._connection.post(url, sent, new_reply)
            except Broken as error:
                raise Failed(str(error)) from None
            except Refusal as refusal:
                optional = self.dialect.optional(problem, arm, sent)
                if self.dialect.adapts(refusal, sent, optional):
                    continue
                failure = self._failure(refusal, sent)
                if type(failure) is not Rejected or not (unproven and optional):
                    raise failure from None
                suspects |= optional - {"stream"} or optional  # streaming is given up last
            else:
                self._answered = True
                self.dialect.refused |= suspects
                return Answer(sent, reply)

    def _failure(self, refusal: Refusal, sent: dict[str, Any]) -> Exception:
        cause = self._connection.scrubbed(f"error {refusal.status}: {refusal.message}").rstrip(":")
        if refusal.status < 400:
            return GraftError(f"The endpoint answered with a redirect ({refusal.status}). {_REDIRECTED}")
        if refusal.rejects:
            mend = mend_for_field(refusal.message, sent)
        else:
            mend = key_advice(self._connection.url) if refusal.status == 401 else _MENDS.get(refusal.status)
        if mend:
            return GraftError(f"The endpoint refused the request ({cause}). {mend}")
        if refusal.of_length:
            return TooLong(f"{cause}. Give the server a longer context", refusal)
        return Rejected(cause) if refusal.rejects else Failed(cause)
