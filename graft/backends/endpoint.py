"""Requests to an OpenAI-compatible server. Neither its URL nor the key appears in anything that leaves here."""

import asyncio
import json
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import openai

from graft.errors import GraftError
from graft.messages import chat_of
from graft.records import Arm, Chain, Problem, Stop, seed_of
from graft.study import Study

_STOPS: dict[str, Stop] = {"stop": "eos", "eos": "eos", "eos_token": "eos", "end_turn": "eos", "length": "length"}
_MENDS = {
    401: "Set the key in GRAFT_API_KEY or OPENAI_API_KEY.",
    403: "Check that the key may use this model.",
    404: "Check --model, and that --endpoint ends as the server's API does, usually in /v1.",
}


class Failed(Exception):
    """One request gave no chain."""


class Endpoint:
    """Runs the official client on a thread of its own, so that it works from a notebook and stops at once."""

    def __init__(self, study: Study) -> None:
        assert study.endpoint
        self.study, self._url = study, study.endpoint.rstrip("/")
        self._key = (os.environ.get("GRAFT_API_KEY") or os.environ.get("OPENAI_API_KEY") or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise GraftError("The API key holds characters that no key has. Set it again.")
        self._client = openai.AsyncOpenAI(
            base_url=self._url, api_key=self._key or "none", timeout=study.request_timeout, max_retries=study.retries
        )
        self._room, self._cap_name = asyncio.Semaphore(study.concurrency), "max_tokens"
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="graft-endpoint", daemon=True).start()
        self._needs_do_sample = asyncio.run_coroutine_threadsafe(self._is_transformers_serve(), self._loop).result()

    def close(self) -> None:
        async def stop() -> None:
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await self._client.close()

        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(stop(), self._loop).result(5)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def request(self, problem: Problem, arm: Arm) -> Future[Chain]:
        """The future raises `Failed` if another request may do better, and `GraftError` if none can."""
        return asyncio.run_coroutine_threadsafe(self._chain(problem, arm), self._loop)

    async def _is_transformers_serve(self) -> bool:
        """That server decodes greedily at any temperature, unless it is told otherwise in a field of its own."""
        try:
            quick = self._client.with_options(timeout=5, max_retries=0)
            schema = await quick.get(self._url.removesuffix("/v1") + "/openapi.json", cast_to=object)
            return isinstance(schema, dict) and "/load_model" in schema["paths"]
        except (openai.OpenAIError, ValueError, KeyError, TypeError):
            return False

    async def _chain(self, problem: Problem, arm: Arm) -> Chain:
        async with self._room:
            # The client itself retries 429s, 5xx and time-outs, with back-off.
            for attempt in range(min(self.study.retries, 2) + 1):
                await asyncio.sleep(attempt / 2)
                if chain := self._read(problem, arm, await self._send(problem, arm)):
                    return chain
        raise Failed("the reply was empty or incomplete")

    async def _send(self, problem: Problem, arm: Arm) -> Any:
        cap_name = self._cap_name
        options = {"model": self.study.model, cap_name: self.study.max_new_tokens, **self._sampling(problem, arm)}
        try:
            if problem.prompt is not None and not problem.messages:
                return await self._client.completions.create(prompt=problem.prompt, **options)
            chat: Any = chat_of(problem, self.study.prompt, self.study.system)
            return await self._client.chat.completions.create(messages=chat, **options)
        except openai.APIStatusError as error:
            if error.status_code == 400 and "max_completion_tokens" in error.message and cap_name == "max_tokens":
                self._cap_name = "max_completion_tokens"
                return await self._send(problem, arm)
            cause = self._scrubbed(error.message)
            if mend := _MENDS.get(error.status_code):
                raise GraftError(f"The endpoint refused the request ({cause}). {mend}") from None
            raise Failed(cause) from None
        except (openai.OpenAIError, ValueError) as error:
            raise Failed(self._scrubbed(str(error))) from None

    def _sampling(self, problem: Problem, arm: Arm) -> dict[str, Any]:
        study = self.study
        options: dict[str, Any] = {"temperature": 0}
        extra: dict[str, Any] = {"chat_template_kwargs": study.template_args} if study.template_args else {}
        if arm.kind == "sample":
            seed = seed_of(study.seed, problem.key, arm.name) % 2**31
            options = {"temperature": study.temperature, "top_p": study.top_p, "seed": seed}
            options |= {"presence_penalty": study.presence_penalty} if study.presence_penalty else {}
            if self._needs_do_sample:
                extra["generation_config"] = json.dumps({"do_sample": True, "top_k": study.top_k or 0})
            elif study.top_k:
                extra["top_k"] = study.top_k
        return {**options, "extra_body": extra | study.request_args}

    def _read(self, problem: Problem, arm: Arm, reply: Any) -> Chain | None:
        try:
            choice = reply.choices[0]
            message, reason = getattr(choice, "message", None), choice.finish_reason
            text = (message.content if message else choice.text) or ""
            thought = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
        except (AttributeError, IndexError, KeyError, TypeError):
            return None
        stop = _STOPS.get(reason)
        # A model can spend its whole cap on thinking; any other empty or filtered reply says nothing about it.
        if not isinstance(text, str) or (reason and not stop) or not (text.strip() or stop == "length"):
            return None
        if isinstance(thought, str) and thought:
            text = f"<think>{thought}" + (f"</think>{text}" if text else "")
        length = getattr(getattr(reply, "usage", None), "completion_tokens", None)
        length = length if isinstance(length, int) and length > 0 else None
        return Chain(problem.key, arm.name, self._without_key(text), None, stop, self.study.max_new_tokens, length)

    def _without_key(self, text: str) -> str:
        # A short placeholder such as "0" is no secret, and replacing it would change answers.
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text

    def _scrubbed(self, message: str) -> str:
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(message.replace(self._url, "[endpoint]").split())[:300].rstrip(".")
