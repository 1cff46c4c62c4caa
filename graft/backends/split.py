"""Samples from a server, and every other chain from a model in this process, at the same time."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from graft.arms.base import Arm
from graft.arms.needs import Task
from graft.backends import Update
from graft.backends.endpoint import Failed
from graft.backends.local import LocalBackend
from graft.backends.same_model import check_same_model
from graft.backends.sample_server import Sampled, SampleServer
from graft.backends.solver import Grading
from graft.backends.token_replies import TokenReply
from graft.engine.base import Finished
from graft.errors import EndpointError, GraftError, log
from graft.grading.rules import Rules
from graft.models.checkpoints import Checkpoint
from graft.models.tokens import Prompt
from graft.records import Chain, Problem
from graft.store.ledger import Record
from graft.study import Study

_BACKLOG = 4  # the batches that may wait for the slower side, while the faster one is fed
_NAMES = {"vllm": "vLLM", "sglang": "SGLang", "llama.cpp": "llama.cpp", "transformers": "transformers serve"}


def is_served(arm: Arm) -> bool:
    """Whether a server draws the arm: it is sampled, and asks nothing else of the model."""
    is_steered = arm.edit or arm.opening or arm.first is not None or arm.first_rank
    return arm.sampled and not (arm.needs_weights or is_steered)


@dataclass(frozen=True)
class _Retokenised(Finished):
    """A reply that came as text. Its tokens find its ending, but are not stored: they may not be the model's."""

    length: int = 0


class SplitBackend(LocalBackend):
    """The server's replies join the engine's finished chains, so that both are ended, read and graded alike.

    A request that fails leaves its chain missing. If the server is gone, updates say so in `failure`.
    The caller closes `server`.
    """

    def __init__(self, study: Study, checkpoint: Checkpoint, model: Any, rules: Rules, server: SampleServer) -> None:
        super().__init__(study, checkpoint, model, rules)
        self.server = server
        self._draws: dict[Future[Sampled], tuple[str, Arm]] = {}
        self._drawn_tokens = 0  # in no update yet
        self._missed: list[tuple[str, str, None]] = []  # failed arms, still to be settled
        self._has_warned = False
        self._ping: Future[TokenReply] | None = None
        self._failure: GraftError | None = None
        name = _NAMES.get(server.server.kind, "an OpenAI-compatible one")
        origin = f"The samples came from a server ({name}), and greedy and the grafts from graft's engine."
        self._notes = {f"{origin} Only the server can make its samples repeatable.": None}

    def check_server(self, problems: Sequence[Problem]) -> None:
        check_same_model(self.server, self.engine, self.prompter, problems)

    def collect(self) -> Update:
        update = super().collect()
        return update._replace(notes=list(self._notes) if update.records else (), failure=self._failure)

    def abandon(self) -> list[Record]:
        self._gather()
        return super().abandon()

    @property
    def _batch(self) -> int:
        return max(super()._batch, self.server.concurrency)

    def _has_room(self) -> bool:
        if max(self.engine.pending, len(self._draws)) >= _BACKLOG * self._batch:
            return False
        return super()._has_room() or len(self._draws) < 2 * self.server.concurrency

    def _request(self, task: Task, arms: Sequence[Arm]) -> None:
        for arm in filter(is_served, arms):
            self._draw(task, arm)
        super()._request(task, [arm for arm in arms if not is_served(arm)])

    def _draw(self, task: Task, arm: Arm) -> None:
        key = task.problem.key
        posed = arm.pose(task, self._study)
        prompt = self._prompts[key] if posed == task.problem else self.prompter.encode(posed)
        if self._failure:
            self._missed.append((key, arm.name, None))
        elif not self._fits(prompt):
            self._unread.append(Finished(key, arm, (), "length", applied=False))
        else:
            decoding = self.engine.decoding
            cap = decoding.max_new_tokens
            if decoding.context:
                cap = min(cap, decoding.context - len(prompt))
            begun = self._watcher(prompt).begun
            draw = self.server.draw(posed, arm, prompt, cap, partial(self._new_reply, prompt, begun))
            draw.add_done_callback(lambda _: self._news.set())
            self._draws[draw] = key, arm

    def _new_reply(self, prompt: Prompt, begun: str) -> TokenReply:
        decoding = self.engine.decoding
        return TokenReply(partial(decoding.stop, prompt, watcher=decoding.watch(prompt)), self._endings, begun)

    def _decode(self) -> tuple[list[Grading], int]:
        self._gather()
        self._watch_server()
        if self._missed:
            missed, self._missed = self._missed, []
            self._settle(missed)
            return [], 0
        chains, tokens = super()._decode()
        drawn, self._drawn_tokens = self._drawn_tokens, 0
        return chains, tokens + drawn

    def _gather(self) -> None:
        """Take the replies that have come. Failed ones wait until it is known whether the server is still there."""
        for draw in [draw for draw in self._draws if draw.done()]:
            if isinstance(error := draw.exception(), Failed):
                self._ping = self._ping or self._pinged()
                continue
            key, arm = self._draws.pop(draw)
            if isinstance(error, GraftError):
                self._failure = self._failure or error
                self._missed.append((key, arm.name, None))
                continue
            reply, notes = draw.result()
            self._unread.append(self._finished(key, arm, reply))
            self._drawn_tokens += reply.generated or len(self._unread[-1].tokens)
            self._notes |= dict.fromkeys(notes)

    def _pinged(self) -> Future[TokenReply]:
        ping = self.server.ping()
        ping.add_done_callback(lambda _: self._news.set())
        return ping

    def _watch_server(self) -> None:
        """A failure ends the run only if the fault is not in its prompt, which every resume would meet again."""
        if self._ping and self._ping.done():
            error, self._ping = self._ping.exception(), None
            if error and not self._failure:
                self._failure = EndpointError(
                    f"The server of --sample-endpoint stopped answering: {str(error).rstrip('.')}."
                )
                if self.engine.pending:
                    log.warning("The server stopped answering. The engine is finishing the chains that it has begun.")
            for draw in [draw for draw in self._draws if draw.done() and isinstance(draw.exception(), Failed)]:
                self._miss(draw)
                if not (error or self._has_warned):
                    self._has_warned = True
                    log.warning("A request failed (%s). Resume to ask for the missing samples again.", draw.exception())
        if self._failure:
            for draw in [draw for draw in self._draws if draw.cancel() or draw.exception()]:
                self._miss(draw)

    def _miss(self, draw: Future[Sampled]) -> None:
        key, arm = self._draws.pop(draw)
        self._missed.append((key, arm.name, None))

    def _finished(self, key: str, arm: Arm, reply: TokenReply) -> Finished:
        assert reply.stop
        if reply.has_ids and reply.tokens:
            return Finished(key, arm, tuple(reply.tokens), reply.stop)
        decoding = self.engine.decoding
        tokens = self.prompter.tokenizer.encode(reply.text, add_special_tokens=False)
        end = next((at for at, token in enumerate(tokens) if token in decoding.end_tokens), None)
        if end is not None:
            return _Retokenised(key, arm, tuple(tokens[: end + 1]), "eos", length=end + 1)
        if reply.stop == "eos" and not reply.ending:
            tokens += sorted(decoding.end_tokens)[:1]  # servers leave it out of the text
        counted = None if reply.ending else reply.generated
        return _Retokenised(key, arm, tuple(tokens), reply.stop, length=counted or len(tokens))

    def _chain(self, done: Finished, text: str) -> Chain:
        chain = super()._chain(done, text)
        if not isinstance(done, _Retokenised):
            return chain
        length = done.length if chain.tokens == done.tokens else len(chain.tokens or ())
        return replace(chain, tokens=None, length=min(length, self.engine.decoding.max_new_tokens))
