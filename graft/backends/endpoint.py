"""Requests to an OpenAI-compatible server. Neither its URL nor the key appears in anything that leaves here."""

import asyncio
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import openai

from graft.backends.dialect import Dialect, cap_of, mend_for_field, mend_for_length
from graft.backends.replies import read_reply
from graft.errors import GraftError
from graft.messages import chat_of
from graft.records import Arm, Chain, Problem
from graft.study import Study

# httpx or httpx2, by the client's version. It retries only its own library's errors.
_HTTPX = import_module(openai.DefaultAsyncHttpxClient.send.__module__.partition(".")[0])
_REJECTIONS = (400, 413, 422)
_MENDS = {
    401: "Set the key in GRAFT_API_KEY or OPENAI_API_KEY.",
    403: "Check that the key may use this model.",
    404: "Check --model, and that --endpoint ends as the server's API does, usually in /v1.",
}


class Failed(Exception):
    """One request gave no chain."""


class Rejected(Failed):
    """The server is up, and will not take this request."""


class Served(NamedTuple):
    chain: Chain
    notes: list[str]


class _Punctual(openai.DefaultAsyncHttpxClient):
    """Times each whole attempt. httpx times only the wait for the next byte, which a trickle keeps short."""

    async def send(self, request: Any, **options: Any) -> Any:
        try:
            async with asyncio.timeout(request.extensions["timeout"]["read"]):
                return await super().send(request, **options)
        except TimeoutError:
            raise _HTTPX.ReadTimeout("The reply took too long.", request=request) from None


class Endpoint:
    """Runs the official client on a thread of its own, so that it works from a notebook and stops at once."""

    def __init__(self, study: Study) -> None:
        assert study.endpoint
        self.study, self._url = study, study.endpoint.rstrip("/")
        self._key = (os.environ.get("GRAFT_API_KEY") or os.environ.get("OPENAI_API_KEY") or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise GraftError("The API key holds characters that no key has. Set it again.")
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            timeout=study.request_timeout,
            max_retries=study.retries,
            http_client=_Punctual(),
        )
        self._room = asyncio.Semaphore(study.concurrency)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="graft-endpoint", daemon=True).start()
        self._dialect = Dialect(study, asyncio.run_coroutine_threadsafe(self._schema(), self._loop).result())

    def close(self) -> None:
        async def stop() -> None:
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await self._client.close()

        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(stop(), self._loop).result(5)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def request(self, problem: Problem, arm: Arm) -> Future[Served]:
        """The future raises `Failed` if another request may do better, and `GraftError` if none can."""
        return asyncio.run_coroutine_threadsafe(self._chain(problem, arm), self._loop)

    async def _schema(self) -> object:
        try:
            quick = self._client.with_options(timeout=5, max_retries=0)
            return await quick.get(self._url.removesuffix("/v1") + "/openapi.json", cast_to=object)
        except (openai.OpenAIError, ValueError):
            return None

    async def _chain(self, problem: Problem, arm: Arm) -> Served:
        async with self._room:
            # The client itself retries 429s, 5xx and time-outs, with back-off.
            for attempt in range(min(self.study.retries, 2) + 1):
                await asyncio.sleep(attempt / 2)
                sent, reply = await self._send(problem, arm)
                if read := read_reply(reply, cap_of(sent)):
                    text, cap = self._without_key(read.text), self.study.max_new_tokens
                    notes = [*self._dialect.notes(problem, arm, sent, reply.get("system_fingerprint")), *read.notes]
                    return Served(Chain(problem.key, arm.name, text, None, read.stop, cap, read.length), notes)
        raise Failed("the reply was empty or incomplete")

    async def _send(self, problem: Problem, arm: Arm) -> tuple[dict[str, Any], Any]:
        """The request's body and the reply's. The client's own types would not fit every server's."""
        chat = problem.prompt is None or bool(problem.messages)
        messages = chat_of(problem, self.study.prompt, self.study.system)
        sent = ({"messages": messages} if chat else {"prompt": problem.prompt}) | self._dialect.fields(
            problem, arm, chat
        )
        try:
            route = "/chat/completions" if chat else "/completions"
            return sent, await self._client.post(route, body=sent, cast_to=object)
        except openai.APIStatusError as error:
            cause, rejected = self._scrubbed(error.message), error.status_code in _REJECTIONS
            if rejected and self._dialect.adapts(error.message, sent):
                return await self._send(problem, arm)
            if mend := mend_for_field(error.message, sent) if rejected else _MENDS.get(error.status_code):
                raise GraftError(f"The endpoint refused the request ({cause}). {mend}") from None
            raise (Rejected(cause + mend_for_length(error.message)) if rejected else Failed(cause)) from None
        except (openai.OpenAIError, ValueError) as error:
            raise Failed(self._scrubbed(str(error))) from None

    def _without_key(self, text: str) -> str:
        # A short placeholder such as "0" is no secret, and replacing it would change answers.
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text

    def _scrubbed(self, message: str) -> str:
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(message.replace(self._url, "[endpoint]").split())[:300].rstrip(".")
