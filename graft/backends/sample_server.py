"""The server of `--sample-endpoint`. It is sent the very prompts that graft's engine reads, as token ids."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.backends.dialect import Dialect
from graft.backends.endpoint import HARMLESS, Endpoint, Failed, Query, Rejected, TooLong
from graft.backends.local import prompter_for
from graft.backends.refusals import Refusal
from graft.backends.token_replies import TokenReply
from graft.endings import Endings
from graft.errors import GraftError
from graft.models.checkpoints import Checkpoint
from graft.models.tokens import Prompt
from graft.records import Problem
from graft.study import Study

_CONCURRENCY = 256  # vLLM's batch on most cards
_SMALL_CONCURRENCY = 16  # for servers that decode a few replies at once, and leave the others waiting in silence
_CONTEXT_SLACK = 8  # servers keep a few positions at the end of their context free
_UNWATCHED = Endings(loops=False, stop=())
_MEND_CONTEXT = "Give the server a longer context, or lower --max-new-tokens."


class _Form(NamedTuple):
    """One way to ask a server for a reply."""

    sends_ids: bool
    fields: dict[str, Any]
    route: str = "/completions"
    at_root: bool = False


class Sampled(NamedTuple):
    reply: TokenReply
    notes: list[str]


class SampleServer(Endpoint):
    """Call `connect` before asking for a reply."""

    def __init__(self, study: Study, checkpoint: Checkpoint) -> None:
        # The chat template and any prefill are already in the prompts.
        super().__init__(study.replace(endpoint=study.sample_endpoint, template_args={}, prefill=None))
        self.study = self.study.replace(model=self.server.model or study.model)
        self.dialect = Dialect(self.study, self.server)
        is_small = self.server.kind in ("llama.cpp", "transformers")
        self.concurrency = study.concurrency or (_SMALL_CONCURRENCY if is_small else _CONCURRENCY)
        self._room = asyncio.Semaphore(self.concurrency)
        self._prompter = prompter_for(study, checkpoint)
        self._end_tokens = checkpoint.end_tokens
        self._trial_prompt = self._prompter.encode(HARMLESS)
        *self._richer_forms, self._form = self._forms()

    def _forms(self) -> Iterator[_Form]:
        """The best comes first. Special tokens must stay in the text, since some of them mark thinking."""
        kind = self.server.kind
        if kind == "llama.cpp":
            added = self._prompter.tokenizer.added_tokens_decoder.items()
            shown = [token.content for number, token in added if token.special and self._prompter.decode([number])]
            yield _Form(True, {"return_tokens": True, "preserved_tokens": shown}, "/completion", at_root=True)
        if kind not in ("llama.cpp", "transformers"):
            fields = {"return_token_ids": True, "skip_special_tokens": False}
            yield _Form(True, fields | {"stop_token_ids": sorted(self._end_tokens)})
        if kind != "transformers":
            yield _Form(True, {})
        yield _Form(False, {})

    def connect(self) -> None:
        """Find the best form of request that the server takes."""
        try:
            self._start(self._connect()).result()
        except Failed as error:
            raise _no_reply(error) from None

    async def _connect(self) -> None:
        plainest = self._form
        for form in self._richer_forms:
            self._form = form
            with suppress(Rejected, GraftError):  # a fault that is not the form's comes again with the plainest
                await self._greedy(self._trial_prompt, 1)
                return
        self._form = plainest
        await self._greedy(self._trial_prompt, 1)

    def check_context(self, needed: int) -> None:
        """Refuse a server that would cut a chain off where the engine would not."""
        context = self.server.context
        if context and context < needed:
            raise _too_short(f"it holds {context:,} tokens, and a prompt with its reply may take {needed:,}")
        if context:
            return
        # It does not say how long its context is, but it may refuse a cap that does not fit.
        query = self._query(HARMLESS, GREEDY, self._trial_prompt, max(needed - len(self._trial_prompt) - 1, 1))
        try:
            self._start(self._reply(replace(query, new_reply=_first_piece))).result()
        except TooLong:
            raise _too_short(f"it refused a prompt and cap of {needed:,} tokens together") from None
        except Failed as error:
            raise _no_reply(error) from None

    def greedy(self, prompts: Sequence[Prompt], cap: int) -> list[TokenReply]:
        """The server's likeliest replies with no penalty, and their log-probabilities if it gives those."""
        penalised = self.dialect
        self.dialect = Dialect(self.study.replace(repetition_penalty=1.0), self.server)
        self.dialect.refused = penalised.refused
        try:
            return [reply.result() for reply in [self._start(self._scored(prompt, cap)) for prompt in prompts]]
        except Failed as error:
            raise _no_reply(error) from None
        finally:
            self.dialect = penalised

    def ping(self) -> Future[TokenReply]:
        """The future raises if the server cannot even answer a harmless question."""
        return self._start(self._greedy(self._trial_prompt, 1))

    def draw(
        self, problem: Problem, arm: Arm, prompt: Prompt, cap: int, new_reply: Callable[[], TokenReply]
    ) -> Future[Sampled]:
        """The future raises `Failed` if another request may do better, and `GraftError` if none can."""
        return self._start(self._draw(replace(self._query(problem, arm, prompt, cap), new_reply=new_reply), prompt))

    async def _draw(self, query: Query, prompt: Prompt) -> Sampled:
        assert query.cap
        shortest = query.cap - _CONTEXT_SLACK
        if self.server.context:
            # SGLang refuses a prompt and cap that fill its context.
            room = self.server.context - len(prompt) - (self.server.kind == "sglang")
            if room < max(shortest, 1):
                raise _too_short(f"it leaves {max(room, 0):,} tokens after a prompt of {len(prompt):,}")
            query = replace(query, cap=min(query.cap, room))
        async with self._room:
            try:
                sent, reply = await self._send(query)
            except TooLong as error:
                raise _too_short(str(error).rpartition(". ")[0]) from None
        assert isinstance(reply, TokenReply)
        if not reply.stop:
            raise Failed("the server gave a reply up")
        length = reply.generated or len(reply.tokens)
        if not reply.ending and reply.stop == "length" and 0 < length < shortest:
            raise _too_short(f"it cut a reply off after {length:,} tokens")
        notes = list(self.dialect.notes(query.problem, query.arm, sent, None))
        if self.server.kind == "llama.cpp" and self.study.presence_penalty:
            notes.append("llama.cpp's presence penalty also falls on the prompt's tokens, and graft's does not.")
        return Sampled(reply, notes)

    async def _scored(self, prompt: Prompt, cap: int) -> TokenReply:
        async with self._room:
            if self.server.kind != "transformers":  # which logs a warning, and gives none
                with suppress(Rejected):
                    return await self._greedy(prompt, cap, **{"n_probs" if self._form.at_root else "logprobs": 1})
            return await self._greedy(prompt, cap)

    async def _greedy(self, prompt: Prompt, cap: int, **fields: Any) -> TokenReply:
        query = self._query(HARMLESS, GREEDY, prompt, cap)
        # A whole reply has every id, also from llama.cpp.
        whole = replace(query, prompt=query.prompt | fields, without=frozenset({"stream"}), new_reply=_unwatched)
        return await self._reply(whole)

    async def _reply(self, query: Query) -> TokenReply:
        reply = (await self._send(query)).reply
        assert isinstance(reply, TokenReply)
        return reply

    def _query(self, problem: Problem, arm: Arm, prompt: Prompt, cap: int) -> Query:
        form = self._form
        fields = {"prompt": list(prompt) if form.sends_ids else self._spelled(prompt), **form.fields}
        base = self._connection.url.removesuffix("/v1") if form.at_root else self._connection.url
        return Query(problem, arm, fields, cap, url=base + form.route)

    def _spelled(self, prompt: Prompt) -> str:
        """The text from which a server's tokenizer makes these ids. It adds any BOS itself."""
        tokenizer = self._prompter.tokenizer
        adds_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id == prompt[0]
        return str(tokenizer.decode(prompt[1:] if adds_bos else prompt, clean_up_tokenization_spaces=False))

    def _failure(self, refusal: Refusal, sent: dict[str, Any]) -> Exception:
        failure = super()._failure(refusal, sent)
        if not isinstance(failure, GraftError):
            return failure
        message = str(failure).replace("--endpoint", "--sample-endpoint")
        return GraftError(message.replace("Check --model,", "Name the served model with --request-args model=NAME,"))


def _unwatched() -> TokenReply:
    return TokenReply(lambda _: None, _UNWATCHED, "")


def _first_piece() -> TokenReply:
    """A reply that ends at its first token, or without ids at its first space."""
    return TokenReply(lambda _: "length", Endings(loops=True, stop=(" ",)), "")


def _no_reply(error: Failed) -> GraftError:
    return GraftError(f"The server of --sample-endpoint gave no reply: {error}. Check the URL and the server.")


def _too_short(how: str) -> GraftError:
    return GraftError(f"The context of the server of --sample-endpoint is too short: {how}. {_MEND_CONTEXT}")
