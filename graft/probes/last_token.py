"""Each block's output at the last token of many prompts. No other position's state is kept."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.cache import PAGE, PageTable
from graft.engine.fast import FastEngine, prefill_chunk
from graft.engine.runner import Segment
from graft.errors import GraftError
from graft.models.anatomy import blocks_of, cached_forward, hooked, private_copy
from graft.models.tokens import Prompt

_PROMPTS_A_PASS = 64


@dataclass(eq=False)
class _Text:
    prompt: Prompt
    table: PageTable

    @property
    def missing(self) -> int:
        return len(self.prompt) - self.table.length


class LastTokenReader:
    def __init__(self, model: Any, longest: int, kernels: str = "auto") -> None:
        """`longest` is the length of the longest prompt that it will read."""
        self.model = model
        # Two prompts are held between passes at most, and each prompt in a pass may leave two pages part filled.
        room = 2 * longest + prefill_chunk(model.device) + 2 * PAGE * (_PROMPTS_A_PASS + 2)
        self.engine = build_engine(model, Decoding(1), (), None, _PROMPTS_A_PASS, kernels, cache_tokens=room)

    def read(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, Tensor]]:
        """Yields each distinct prompt, in sorted order, with its states [blocks, width] in float32 on the CPU."""
        ordered = sorted(set(prompts))  # so that each has the longest shared opening with the one before
        if isinstance(self.engine, FastEngine):
            return _packed(self.engine, deque(ordered))
        return _one_by_one(private_copy(self.model), ordered)


def _packed(engine: FastEngine, waiting: deque[Prompt]) -> Iterator[tuple[Prompt, Tensor]]:
    """Packs prompts into passes without padding. Each starts from what it shares with the last of the pass before."""
    latest = _Text((), PageTable())
    while waiting or latest.missing:
        work = _schedule(engine, latest, waiting)
        states = _pass(engine, work)
        for text, count in work:
            text.table.length += count
            engine.computed += count
        finished = [(text.prompt, states[row]) for row, (text, _) in enumerate(work) if not text.missing]
        *earlier, (newest, _) = work
        for text in {latest, *(text for text, _ in earlier)} - {newest}:
            engine.cache.release(text.table)
        latest = newest
        yield from finished
    engine.cache.release(latest.table)


def _schedule(engine: FastEngine, latest: _Text, waiting: deque[Prompt]) -> list[tuple[_Text, int]]:
    """Reserves one pass's tokens. Only its last prompt may be left unfinished."""
    cache = engine.cache
    work: list[tuple[_Text, int]] = []
    budget = engine.scheduler.chunk
    while budget and len(work) < _PROMPTS_A_PASS:
        if latest.missing and not work:
            text = latest
        elif waiting:
            # A recurrent state cannot be wound back to where two prompts part.
            computed = () if cache.recurrent else latest.prompt[: latest.table.length]
            shared = _shared_length(computed, waiting[0])
            if work and not cache.recurrent and _shared_length(work[-1][0].prompt, waiting[0]) >= shared + PAGE:
                break  # in the next pass, it can share much more
            text = _Text(waiting[0], cache.fork(latest.table, shared) if shared else PageTable())
        else:
            break
        count = engine.scheduler.portion(text.table, text.missing, budget)
        if not cache.reserve(text.table, count):
            if not work:
                raise GraftError(
                    f"Free memory holds a cache of {cache.capacity:,} tokens, too few for a prompt of "
                    f"{len(text.prompt):,}. Free some memory, or use a smaller model."
                )
            cache.release(text.table)
            break
        if text is not latest:
            waiting.popleft()
        work.append((text, count))
        budget -= count
        if count < text.missing or not latest.prompt:  # the first goes alone, so that the others can share its opening
            break
    return work


def _shared_length(computed: Prompt, prompt: Prompt) -> int:
    """Counts the opening tokens that `prompt` need not compute. Its last one is never among them."""
    most = min(len(computed), len(prompt) - 1)
    return next((position for position in range(most) if computed[position] != prompt[position]), most)


@torch.inference_mode()
def _pass(engine: FastEngine, work: Sequence[tuple[_Text, int]]) -> Tensor:
    """Gives the states [segments, blocks, width] at each segment's last token."""
    segments = [Segment(text.table, text.prompt[text.table.length :][:count]) for text, count in work]
    ends = torch.tensor([count for _, count in work]).cumsum(0) - 1
    blocks = engine.runner.blocks
    states: list[Tensor] = []
    with hooked(blocks, range(len(blocks)), lambda _, __, outputs: states.append(outputs[0, ends])):
        engine.runner(engine.cache, segments)
    return torch.stack([state.to("cpu", torch.float32) for state in states], 1)


def _one_by_one(model: Any, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, Tensor]]:
    forward = cached_forward(model)
    blocks = blocks_of(model)
    states: dict[int, Tensor] = {}

    def keep(block: int, _: Tensor, outputs: Tensor) -> None:
        states[block] = outputs[0, -1].to("cpu", torch.float32, copy=True)

    for prompt in prompts:
        with torch.inference_mode(), hooked(blocks, range(len(blocks)), keep):
            forward([list(prompt)], None)
        yield prompt, torch.stack(list(states.values()))
