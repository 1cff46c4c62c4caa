"""How far grafts move the first token: at the output, and through the logit lens at each later block."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.engine.base import Engine
from graft.models.tokens import Prompt
from graft.probes.passes import Passes

_BLOCK = 16
_TOP = 5
_ROWS = 64


def first_token_kl(engine: Engine, prompts: Iterable[Prompt], arms: Sequence[Arm]) -> Iterator[list[float]]:
    """For each prompt, each arm's KL from clean. It costs one prefill; `engine` must stop after one token."""
    seen: dict[tuple[str, Arm], Tensor] = {}
    engine.observer = lambda name, arm, logits: seen.update({(name, arm): logits.float().cpu().clone()})
    remaining = iter(prompts)
    while block := {str(index): prompt for index, prompt in enumerate(islice(remaining, _BLOCK))}:
        for name, prompt in block.items():
            engine.submit(name, prompt, [GREEDY, *arms])
            engine.release(name)
        engine.drain()
        yield from ([kl_divergence(seen[name, GREEDY], seen[name, arm]) for arm in arms] for name in block)


def kl_divergence(clean: Tensor, grafted: Tensor) -> float:
    before, after = clean.double().log_softmax(-1), grafted.double().log_softmax(-1)
    return (before.exp() * (before - after)).nansum().clamp(min=0).item()


def read_lens(passes: Passes, clean: Tensor, grafted: list[Tensor], spell: Callable[[int], str]) -> list[list[Any]]:
    """`clean` is [blocks, width], and each of `grafted` covers the last few of those blocks.

    Gives, for each of `grafted`, a row a block: the KL from clean, and both sides' top tokens.
    """
    depth, first = len(clean), len(clean) - max(map(len, grafted))
    # Equal states are read once, so that a graft that changes nothing has a KL of exactly 0.
    states, index = torch.cat([clean[first:], *grafted]).float().cpu().unique(dim=0, return_inverse=True)
    logits = torch.cat([passes.unembed(part).float().cpu() for part in states.split(_ROWS)])
    ours, *theirs = index.split([depth - first, *map(len, grafted)])

    def top(scores: Tensor) -> list[dict[str, Any]]:
        best = scores.double().softmax(-1).topk(min(_TOP, len(scores)))
        pairs = zip(best.indices.tolist(), best.values.tolist(), strict=True)
        return [{"token": token, "text": spell(token), "p": p} for token, p in pairs]

    def row(layer: int, at: Tensor) -> dict[str, Any]:
        before, after = logits[ours[layer - first]], logits[at]
        return {"layer": layer, "kl": kl_divergence(before, after), "clean": top(before), "grafted": top(after)}

    return [[row(layer, at) for layer, at in enumerate(places, depth - len(places))] for places in theirs]
