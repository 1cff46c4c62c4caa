"""The engine for any architecture: transformers' own cache and attention, one problem at a time."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from graft.engine.anatomy import BlockHook, blocks_of, cached_forward, hooked
from graft.engine.base import Decoding, Engine, Finished, Prompt, Setup
from graft.engine.interventions import Tap
from graft.engine.rotary import switch_length
from graft.engine.sampler import Draw, Picker, pick
from graft.engine.sites import Sites
from graft.engine.vectors import replacement
from graft.records import Arm

_KEPT_PREFILLS = 4


class GeneralEngine(Engine):
    """A problem's chains all have the same length at every step, so a batch needs no padding."""

    def __init__(
        self,
        model: Any,
        layers: Iterable[int],
        decoding: Decoding,
        batch_size: int,
        bos: Mapping[int, Tensor],
    ) -> None:
        super().__init__(decoding, batch_size, Setup("torch", "host", batch_invariant=batch_size == 1))
        self.model = model
        self.blocks = blocks_of(model)
        self.layers = tuple(layers)
        self.bos = bos
        self._step = cached_forward(model)
        self._switch = switch_length(model.config)
        self._prefills: dict[str, tuple[Sites, Any]] = {}
        self._queue: deque[tuple[str, Prompt, list[Arm]]] = deque()  # arms leave their list as they finish
        self._batch: Iterator[list[Finished]] | None = None  # of the first in the queue

    @property
    def pending(self) -> int:
        return sum(len(arms) for _, _, arms in self._queue)

    @property
    def hungry(self) -> bool:
        return not self._queue

    def submit(self, problem: str, prompt: Prompt, arms: Sequence[Arm]) -> None:
        if arms:
            self._queue.append((problem, prompt, list(arms)))

    def release(self, problem: str) -> None:
        self._prefills.pop(problem, None)

    @torch.inference_mode()
    def step(self) -> list[Finished]:
        if not self._queue:
            return []
        problem, prompt, arms = self._queue[0]
        self._batch = self._batch or self._decode(problem, prompt, arms[: self.batch_size])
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

    def _shrink(self) -> bool:
        rows = min(self.batch_size, len(self._queue[0][2]))
        self.batch_size = max(rows // 2, 1)
        return rows > 1

    def _forward(self, tokens: list[list[int]], cache: Any, hook: BlockHook | None) -> tuple[Tensor, Any]:
        with hooked(self.blocks, self.layers if hook else (), hook or (lambda *_: None)):
            result = self._step(tokens, cache)
        self.computed += sum(map(len, tokens))
        return result

    def _prefill(self, problem: str, prompt: Prompt) -> tuple[Sites, Any]:
        if problem not in self._prefills:
            if len(self._prefills) >= _KEPT_PREFILLS:
                del self._prefills[next(iter(self._prefills))]
            sites, cache = Sites(prompt, self.decoding.seed, self.bos), None
            if len(prompt) > 1:
                _, cache = self._forward([list(prompt[:-1])], None, lambda i, x, y: sites.keep(Tap(i), 0, x[0], y[0]))
            self._prefills[problem] = sites, cache
        return self._prefills[problem]

    def _afresh(self, prompt: Prompt, chains: Sequence[tuple[Picker, list[int]]]) -> tuple[Tensor, Any]:
        """Whole texts with no cache, which the rotary switch has made stale."""
        last, seed = len(prompt) - 1, self.decoding.seed

        def graft(layer: int, inputs: Tensor, outputs: Tensor) -> None:
            for ((arm, *_), _), entering, states in zip(chains, inputs, outputs[:, : last + 1], strict=True):
                if arm.kind == "graft" and arm.layer == layer:
                    states[last] = replacement(arm, prompt, seed, states, entering[last], self.bos.get(layer))

        return self._forward([[*prompt, *tokens] for _, tokens in chains], None, graft)

    def _decode(self, problem: str, prompt: Prompt, arms: Sequence[Arm]) -> Iterator[list[Finished]]:
        sites, cache = self._prefill(problem, prompt)
        if cache is not None:
            cache = copy.deepcopy(cache)
            cache.reorder_cache(torch.zeros(len(arms), dtype=torch.long, device=self.model.device))

        def graft(layer: int, inputs: Tensor, outputs: Tensor) -> None:
            for row, arm in enumerate(arms):
                if arm.kind == "graft" and arm.layer == layer:
                    sites.graft(arm, inputs[row, -1], outputs[row, -1])

        logits, cache = self._forward([[prompt[-1]]] * len(arms), cache, graft)
        chains: list[tuple[Picker, list[int]]] = [(Picker.of(a, prompt, self.decoding.seed), []) for a in arms]
        while True:
            if len(prompt) + len(chains[0][1]) - 1 == self._switch:
                logits, cache = self._afresh(prompt, chains)
            draws = [Draw(row, picker, tokens) for row, (picker, tokens) in enumerate(chains)]
            finished, alive = [], []
            for row, token in enumerate(pick(logits, draws, self.decoding)):
                (arm, *_), tokens = chains[row]
                tokens.append(token)
                if self.observer:
                    self.observer(problem, arm, logits[row])
                if stop := self.decoding.stop(prompt, tokens):
                    finished.append(Finished(problem, arm, tuple(tokens), stop))
                else:
                    alive.append(row)
            self.generated += len(chains)
            yield finished
            if not alive:
                return
            if finished:
                cache.reorder_cache(torch.tensor(alive, device=self.model.device))
                chains = [chains[row] for row in alive]
            logits, cache = self._forward([tokens[-1:] for _, tokens in chains], cache, None)
