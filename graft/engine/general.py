"""The engine for any architecture: transformers' own cache and attention, one problem at a time."""

import copy
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from graft.arms.base import Arm
from graft.edits import Edit
from graft.engine.base import Decoding, Engine, Finished, Setup
from graft.engine.kernels.fused import without_cudnn
from graft.engine.sampler import Draw, Picker, pick
from graft.engine.sites import Sites
from graft.models.anatomy import cached_forward, tapped
from graft.models.rotary import switch_length
from graft.models.taps import Tap, as_taps
from graft.models.tokens import Prompt
from graft.vectors.surroundings import ALONE, Donor, Surroundings
from graft.vectors.writes import Write

_KEPT_PREFILLS = 4
_Chain = tuple[Picker, list[int]]
_Resolved = dict[tuple[Arm, Tap], Write]
_Hook = Callable[[Tap, Tensor, Tensor], None]


class GeneralEngine(Engine):
    """A problem's chains all have the same length at every step, so a batch needs no padding."""

    def __init__(
        self,
        model: Any,
        taps: Iterable[int | Tap],
        decoding: Decoding,
        batch_size: int,
        bos: Mapping[Tap, Tensor],
    ) -> None:
        super().__init__(decoding, batch_size, Setup("torch", "host", batch_invariant=batch_size == 1))
        self.model = model
        self.taps = as_taps(taps)
        self.bos = bos
        self._step = cached_forward(model)
        self._switch = switch_length(model.config) or sys.maxsize  # past this length, the rotary table differs
        self._prefills: dict[str, tuple[Sites, Any]] = {}
        self._queue: deque[tuple[str, Prompt, list[Arm], Surroundings]] = deque()  # arms leave as they finish
        self._batch: Iterator[list[Finished]] | None = None  # of the first in the queue

    @property
    def pending(self) -> int:
        return sum(len(arms) for _, _, arms, _ in self._queue)

    @property
    def hungry(self) -> bool:
        return not self._queue

    def submit(self, problem: str, prompt: Prompt, arms: Sequence[Arm], around: Surroundings = ALONE) -> None:
        for opening in dict.fromkeys(map(_opening, arms)):
            self._queue.append((problem, prompt, [arm for arm in arms if _opening(arm) == opening], around))

    def release(self, problem: str) -> None:
        self._prefills.pop(problem, None)

    @torch.inference_mode()
    def step(self) -> list[Finished]:
        if not self._queue:
            return []
        problem, prompt, arms, around = self._queue[0]
        self._batch = self._batch or self._decode(problem, prompt, arms[: self.batch_size], around)
        try:
            finished = next(self._batch, None)
        except (RuntimeError, MemoryError) as error:
            self._recover(error)
            finished = None
        for chain in finished or ():
            arms.remove(chain.arm)
        if finished is None or not arms:
            self._batch = None
        if not arms:
            self._queue.popleft()
        return finished or []

    def donor(self, text: Prompt, prompt_length: int) -> Donor:
        """The tokens that were chosen before the rotary switch saw the states of the short table."""
        whole = super().donor(text, prompt_length)
        if not prompt_length <= self._switch < len(text):
            return whole
        early = super().donor(text[: self._switch], prompt_length)
        states = {tap: torch.cat([early.states[tap], late[self._switch :]]) for tap, late in whole.states.items()}
        return Donor(prompt_length, states)

    @torch.inference_mode()
    def _states(self, text: Prompt) -> dict[Tap, Tensor]:
        sites = Sites(text, 0, self.bos)
        self._forward([list(text)], None, lambda tap, x, y: sites.keep(tap, 0, x[0], y[0]))
        return sites.states

    def _logits(self, text: Prompt, start: int) -> Iterator[Tensor]:
        logits, cache = self._forward([list(text[: start + 1])], None, None)
        yield logits
        for position in range(start + 1, len(text)):
            if position == self._switch:  # which has made the cache stale
                logits, cache = self._forward([list(text[: position + 1])], None, None)
            else:
                logits, cache = self._forward([[text[position]]], cache, None)
            yield logits

    def _shrink(self) -> bool:
        rows = min(self.batch_size, len(self._queue[0][2]))
        self.batch_size = max(rows // 2, 1)
        return rows > 1

    def _forward(self, tokens: list[list[int]], cache: Any, hook: _Hook | None) -> tuple[Tensor, Any]:
        with tapped(self.model, self.taps if hook else (), hook or (lambda *_: None)), without_cudnn():
            result = self._step(tokens, cache)
        self.computed += sum(map(len, tokens))
        return result

    def _prefill(self, problem: str, prompt: Prompt) -> tuple[Sites, Any]:
        if problem not in self._prefills:
            if len(self._prefills) >= _KEPT_PREFILLS:
                del self._prefills[next(iter(self._prefills))]
            sites, cache = Sites(prompt, self.decoding.seed, self.bos), None
            if len(prompt) > 1:
                _, cache = self._forward([list(prompt[:-1])], None, lambda tap, x, y: sites.keep(tap, 0, x[0], y[0]))
            self._prefills[problem] = sites, cache
        return self._prefills[problem]

    def _pass(
        self, sites: Sites, writes: _Resolved, chains: Sequence[_Chain], cache: Any, start: int
    ) -> tuple[Tensor, Any]:
        """The chains' texts from position `start` on, each with its graft."""
        prompt, end = sites.prompt, len(sites.prompt) + len(chains[0][1])
        known = len(prompt) - start  # tokens of the prompt that this pass computes
        edited: dict[Tap, list[tuple[int, Picker, Edit]]] = {}
        for row, (picker, _) in enumerate(chains):
            is_due = bool(_within(picker.positions, start, end))
            if picker.edit and (is_due or known > 0):
                for tap in Tap.all_of(picker.edit):
                    edited.setdefault(tap, []).append((row, picker, picker.edit))

        def graft(tap: Tap, inputs: Tensor, outputs: Tensor) -> None:
            for row, picker, edit in edited.get(tap, ()):
                own = sites
                if known > 0 and tap.block > edit.layer and _within(picker.positions, 0, len(prompt)):
                    own = sites.arriving(tap, start, inputs[row], outputs[row])
                elif known > 0:  # no edit has reached this row's prompt yet
                    sites.keep(tap, start, inputs[row, :known], outputs[row, :known])
                if positions := _within(picker.positions, start, end):
                    if (picker.arm, tap) not in writes:
                        writes[picker.arm, tap] = own.write(edit.at(tap.block))
                    span = row, slice(positions.start - start, positions.stop - start)
                    outputs[span] = writes[picker.arm, tap].result(positions, inputs[span], outputs[span])

        return self._forward([[*prompt, *tokens][start:] for _, tokens in chains], cache, graft if edited else None)

    def _decode(
        self, problem: str, prompt: Prompt, arms: Sequence[Arm], around: Surroundings
    ) -> Iterator[list[Finished]]:
        seed = self.decoding.seed
        chains: list[_Chain] = [
            (Picker.starting(arm, prompt, self.decoding, around), list(arm.opening)) for arm in arms
        ]
        writes: _Resolved = {}
        watchers = {arm: self.decoding.watch(prompt) for arm in arms}
        sites, cache, start = Sites(prompt, seed, self.bos), None, 0
        if _opening(arms[0]) == (0, False):
            (sites, cache), start = self._prefill(problem, prompt), len(prompt) - 1
        if cache is not None:
            cache = copy.deepcopy(cache)
            cache.reorder_cache(torch.zeros(len(arms), dtype=torch.long, device=self.model.device))
        while True:
            length = len(prompt) + len(chains[0][1])
            if length - 1 == self._switch:  # which has made the cache stale
                sites, cache, start = Sites(prompt, seed, self.bos), None, 0
                writes.clear()
            sites.around = around
            (logits, cache), start = self._pass(sites, writes, chains, cache, start), length
            draws = [Draw(row, picker, tokens) for row, (picker, tokens) in enumerate(chains)]
            finished, alive = [], []
            for row, token in enumerate(pick(logits, draws, self.decoding)):
                picker, tokens = chains[row]
                tokens.append(token)
                picker = picker.located(tokens, self.decoding, around, len(tokens) - 1)
                chains[row] = picker, tokens
                if self.observer:
                    self.observer(problem, picker.arm, logits[row])
                if stop := self.decoding.stop(prompt, tokens, watchers[picker.arm]):
                    finished.append(picker.finished(problem, tuple(tokens), stop))
                else:
                    alive.append(row)
            self.generated += len(chains)
            yield finished
            if not alive:
                return
            if finished:
                cache.reorder_cache(torch.tensor(alive, device=self.model.device))
                chains = [chains[row] for row in alive]


def _within(positions: range, start: int, stop: int) -> range:
    return range(max(positions.start, start), min(positions.stop, stop))


def _opening(arm: Arm) -> tuple[int, bool]:
    """What a batch's chains must have in common: their length, and whether they change the prompt's cache."""
    return len(arm.opening), arm.edit is not None and arm.edit.place.kind == "prompt"
