"""Chains from a model in this process."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import torch

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.needs import Task
from graft.backends import Update
from graft.backends.donors import donor_text, posed, tokens_of
from graft.backends.solver import Grading, Solver
from graft.backends.watching import TokenWatch, cut
from graft.edits import Edit
from graft.endings import Endings
from graft.engine.base import Decoding, Finished
from graft.engine.build import build_engine
from graft.engine.forks import openings
from graft.grading.find.thinking import opened_by, with_opening
from graft.grading.rules import Rules
from graft.grading.sandbox.worker import WORKER, usable_cores
from graft.models import hardware
from graft.models.checkpoints import Checkpoint
from graft.models.prompts import Prompter
from graft.models.taps import Tap
from graft.models.templates import spelled_turn_end
from graft.models.tokens import Prompt
from graft.records import Chain, Problem
from graft.store.ledger import Prompted, Record
from graft.study import Study
from graft.vectors.definitions import is_built_in
from graft.vectors.surroundings import ALONE, Surroundings

_SHORT_STEP_SECONDS = 0.001  # too short to hide the cost of waking a thread
# Chains are read and stored faster in groups. One is due at a chain for every 16 pending, or every 16 steps.
_GROUP_ROWS, _GROUP_STEPS = 16, 16


def load_model(study: Study, checkpoint: Checkpoint) -> Any:
    device = hardware.choose_device(study.device)
    return checkpoint.load(device, hardware.choose_dtype(study.dtype, device), study.device_map)


def prompter_for(study: Study, checkpoint: Checkpoint) -> Prompter:
    return Prompter(checkpoint.tokenizer, study.prompt, study.system, study.template_args, study.prefill)


def _endings(study: Study, checkpoint: Checkpoint) -> Endings:
    """A turn's end that takes several tokens is found as a stop text is, unless the run has none at all."""
    turn_end = None if study.stop == () else spelled_turn_end(checkpoint.tokenizer)
    return Endings(study.end_loops, study.stop, turn_end)


def _special_stops(study: Study, checkpoint: Checkpoint) -> frozenset[int]:
    """A special token is no part of a reply's text, so as a stop text it must be looked for by its id."""
    added = checkpoint.tokenizer.added_tokens_decoder.items() if study.stop else ()
    return frozenset(number for number, token in added if token.special and token.content in (study.stop or ()))


def _spare_cores(study: Study, device: torch.device) -> int:
    """For algebra, while a model decodes. Ray puts a worker on each of a node's GPUs."""
    if device.type == "cpu":
        return 1
    workers = max(torch.cuda.device_count(), 1) if study.workers or study.ray_address else 1
    return max(usable_cores() // workers - 1, 1)


class LocalBackend(Solver):
    """A thread detokenises and grades finished chains during a later step, while a device leaves Python idle.

    Counts decide which step, and it waits for the thread, so timing has no say in which chains share a batch.
    """

    def __init__(self, study: Study, checkpoint: Checkpoint, model: Any, rules: Rules) -> None:
        super().__init__(rules)
        self.prompter = prompter_for(study, checkpoint)
        self._study = study
        self._opening_of = lru_cache(maxsize=4096)(self._opening)
        self._endings = _endings(study, checkpoint)
        assert study.max_new_tokens
        decoding = Decoding(
            end_tokens=checkpoint.end_tokens | _special_stops(study, checkpoint),
            watcher=self._watcher if study.end_loops or study.stop != () else None,
            context=checkpoint.context,
            thinking=self.prompter.thinking(study.thinking_budget) if study.thinking_budget else None,
            max_new_tokens=study.max_new_tokens,
            temperature=study.temperature,
            top_p=study.top_p,
            top_k=study.top_k,
            presence_penalty=study.presence_penalty,
            repetition_penalty=study.repetition_penalty,
            seed=study.seed,
            k=study.k,
            decode=self.prompter.decode,
        )
        layers = Design(study).layers if study.grafts else ()
        taps = [Tap(layer, component) for layer in layers for component in study.component]
        bos_token = checkpoint.tokenizer.bos_token_id
        self.engine = build_engine(model, decoding, taps, bos_token, study.batch_size, study.kernels)
        self._prompts: dict[str, Prompt] = {}
        self._around: dict[str, Surroundings] = {}
        self._openings: dict[str, dict[str, list[Prompt]]] = {}  # where each problem's chain was in most doubt
        self._opened: dict[str, str] = {}  # the marker of the think block that each prompt leaves open
        self._spare_cores = _spare_cores(study, model.device)
        self._reader = ThreadPoolExecutor(1, "graft-reader")
        self._unread: list[Finished] = []
        self._step_seconds = 0.0
        self._steps = 0

    def collect(self) -> Update:
        return super().collect()._replace(setup=self.engine.setup)

    def abandon(self) -> list[Record]:
        unread, self._unread, WORKER.limit = self._unread, [], None
        return [*super().abandon(), *self._chains(unread)]

    @property
    def _batch(self) -> int:
        return self.engine.batch_size

    def _has_room(self) -> bool:
        return self.engine.hungry

    def _prompt(self, task: Task) -> Prompted:
        key, prompt = task.problem.key, self.prompter.encode(task.problem, task.prompt)
        if not self._fits(prompt):
            return Prompted(key, prompt, skipped=True)
        self._prompts[key], self._opened[key] = prompt, self._opening_of(prompt)
        return Prompted(key, prompt)

    def _opening(self, prompt: Prompt) -> str:
        """The marker of a think block that the template leaves open, before any prefill."""
        if not self._study.prefill:
            return opened_by(self.prompter.ending(prompt))
        text = self.prompter.tokenizer.decode(prompt, clean_up_tokenization_spaces=False)
        return opened_by(text.rstrip().removesuffix(self._study.prefill.strip()))

    def _watcher(self, prompt: Prompt) -> TokenWatch:
        return TokenWatch(self._endings, self.prompter.decode, self._opening_of(prompt) + (self._study.prefill or ""))

    def _fits(self, prompt: Prompt) -> bool:
        """A chain may stop at the context's end, but a prompt that leaves it no fair room is not run."""
        cap, context = self.engine.decoding.max_new_tokens, self.engine.decoding.context
        return bool(prompt) and not (context and len(prompt) + min(cap, context // 4) > context)

    def _request(self, task: Task, arms: Sequence[Arm]) -> None:
        WORKER.limit = self._spare_cores
        key = task.problem.key
        edits = [arm.edit for arm in arms if arm.edit]
        if informed := [edit for edit in edits if edit.donor or not is_built_in(edit.base_vector)]:
            self._around[key] = self._surroundings(task, informed, self._around.get(key, ALONE))
        by_prompt: dict[Problem, list[Arm]] = {}
        for arm in arms:
            by_prompt.setdefault(arm.pose(task, self._study), []).append(arm)
        own = self._with_openings(task, by_prompt.pop(task.problem, []))
        for posed_problem, its_arms in by_prompt.items():
            self._apart(key, posed_problem, its_arms)
        if own:
            self.engine.submit(key, self._prompts[key], own, self._around.get(key, ALONE))

    def _apart(self, key: str, told: Problem, arms: Sequence[Arm]) -> None:
        """Its prompt goes under a name of its own."""
        if self._fits(prompt := self.prompter.encode(told)):
            self.engine.submit(f"{key}/{told.key}", prompt, arms)
            self.engine.release(f"{key}/{told.key}")
        else:
            self._unread += [Finished(key, arm, (), "length", applied=False) for arm in arms]

    def _with_openings(self, task: Task, arms: Sequence[Arm]) -> list[Arm]:
        """The arms as they are to be decoded, less those that end within the opening which was found for them."""
        key = task.problem.key
        doubts = partial(self._doubts, key)
        going_on = []
        for arm in arms:
            opened = arm.opened(task, doubts)
            is_new = opened.opening != arm.opening
            if is_new and (stop := self.engine.decoding.stop(self._prompts[key], opened.opening)):
                self._unread.append(Finished(key, arm, opened.opening, stop))
            else:
                going_on.append(opened)
        return going_on

    def _doubts(self, key: str, chain: Chain, rank: int) -> Prompt:
        found = self._openings.setdefault(key, {})
        if chain.arm not in found:
            tokens = tokens_of(chain, self.prompter)
            found[chain.arm] = openings(self.engine, self._prompts[key], tokens, self._study.k)
        return found[chain.arm][rank - 1] if rank <= len(found[chain.arm]) else ()

    def _surroundings(self, task: Task, edits: Sequence[Edit], known: Surroundings) -> Surroundings:
        donors = dict(known.donors)
        places = [*self.round.plan.design.places, *(edit.place for edit in edits)]
        for name, donor in sorted((task.donors or {}).items()):
            is_new = name not in donors and any(edit.donor == name for edit in edits)
            if is_new and (found := donor_text(donor, places, self.prompter, self.engine.decoding.context)):
                text, prompt_length = found
                located = [place.located(text[prompt_length:], self.prompter.decode) for place in places if place.text]
                donors[name] = self.engine.donor(text, prompt_length)._replace(places=located)
        return Surroundings(known.problem or posed(task.problem, self._study.gold_column), donors)

    def _release(self, key: str) -> None:
        super()._release(key)
        self.engine.release(key)
        del self._prompts[key], self._opened[key]
        self._around.pop(key, None)
        self._openings.pop(key, None)
        if not self._open:
            WORKER.limit = None

    def _decode(self) -> tuple[list[Grading], int]:
        self._steps += 1
        due = len(self._unread) * _GROUP_ROWS >= self.engine.pending or self._steps % _GROUP_STEPS == 0
        group, before, reading = list(self._unread) if due else [], self.engine.generated, None
        if self.engine.pending:
            if group and self._step_seconds > _SHORT_STEP_SECONDS:
                reading = self._reader.submit(self._read, group)
            started = time.perf_counter()
            self._unread = self._unread + self.engine.step()
            self._step_seconds = time.perf_counter() - started
        elif not group:
            self._wait()
        read = reading.result() if reading else self._read(group) if group else []
        self._unread = self._unread[len(group) :]
        return read, self.engine.generated - before

    def _read(self, finished: Sequence[Finished]) -> list[Grading]:
        return [self._grade(chain) for chain in self._chains(finished)]

    def _chains(self, finished: Sequence[Finished]) -> list[Chain]:
        ends = self.engine.decoding.end_tokens
        spoken = [done.tokens[:-1] if done.tokens and done.tokens[-1] in ends else done.tokens for done in finished]
        return list(map(self._chain, finished, self.prompter.decode_all(spoken)))

    def _chain(self, done: Finished, text: str) -> Chain:
        key, cap = done.problem.partition("/")[0], self.engine.decoding.max_new_tokens
        if done.tokens:
            opened, prefill = self._opened.get(key, ""), self._study.prefill or ""
            done, text = cut(done, text, self._endings, self.prompter.decode, opened + prefill)
            # The text itself must show that it is unfinished thinking: it is graded again without its prompt.
            text = with_opening(prefill + text, opened, done.stop)
        return Chain(key, done.arm.name, text, done.tokens, done.stop, cap, None, done.applied)
