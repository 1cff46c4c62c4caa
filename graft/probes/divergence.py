"""A grafted pass against the clean one, on the same tokens."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from graft.arms.graft import GraftArm
from graft.engine.sites import Sites
from graft.models.anatomy import bos_states
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.probes.first_token import read_lens
from graft.probes.passes import Passes
from graft.records import Probe
from graft.vectors.surroundings import ALONE, Surroundings


class _Clean:
    """One chunk of the clean pass: its states, and the only attention rows that a graft can change there."""

    def __init__(self) -> None:
        self.states: dict[int, Tensor] = {}
        self.attention: dict[int, Tensor] = {}

    def on_block(self, layer: int, _: Tensor, outputs: Tensor) -> None:
        self.states[layer] = outputs[0].clone()


class _Grafted:
    """One arm's pass, reduced against the clean one block by block."""

    def __init__(self, arm: GraftArm, sites: Sites) -> None:
        self.arm, self.sites = arm, sites
        self.cache: Any = None
        self.distances: dict[int, list[Tensor]] = {}  # [measure, steps] a chunk
        self.moved: dict[int, Tensor] = {}  # [heads]: the summed absolute change in attention
        self.received: dict[int, float] = {}  # the same in the last prompt row, with the heads averaged first
        self.first: list[Tensor] = []  # step 0's states, from the graft block on

    def extend(self, passes: Passes, tokens: Sequence[int], clean: _Clean) -> None:
        starting = not self.distances

        def on_block(layer: int, inputs: Tensor, outputs: Tensor) -> None:
            if starting and layer == self.arm.edit.layer:
                self.sites.graft(self.arm.edit, inputs[0, 0], outputs[0, 0])
            if starting and layer >= self.arm.edit.layer:
                self.first.append(outputs[0, 0].float().cpu().clone())
            self.distances.setdefault(layer, []).append(_distances(clean.states[layer], outputs[0]))

        def on_attention(layer: int, weights: Tensor) -> None:
            change = weights.float() - clean.attention[layer].float()
            if starting:
                self.received[layer] = change[:, 0].cpu().double().mean(0).abs().sum().item()
            self.moved[layer] = self.moved.get(layer, 0) + change.abs_().sum(-1).cpu().double().sum(-1)

        self.cache = passes.extend(self.cache, tokens, on_block, on_attention)


def _distances(clean: Tensor, grafted: Tensor) -> Tensor:
    a, b = clean.cpu().double(), grafted.cpu().double()
    l2, size = (a - b).norm(dim=-1), a.norm(dim=-1)
    cosine = (a * b).sum(-1) / (size * b.norm(dim=-1)).clamp(min=1e-30)
    return torch.stack([l2, l2 / size.clamp(min=1e-30), cosine.masked_fill(l2 == 0, 1)])


class Prober:
    def __init__(
        self, model: Any, layers: Iterable[int], bos_token: int | None, seed: int, spell: Callable[[int], str]
    ) -> None:
        self.passes, self.seed, self.spell = Passes(model), seed, spell
        self.bos = bos_states(self.passes.model, bos_token, tuple(layers))

    @torch.inference_mode()
    def measure(
        self,
        problem: str,
        prompt: Prompt,
        forced: Sequence[int],
        arms: Sequence[GraftArm],
        around: Surroundings = ALONE,
    ) -> list[Probe]:
        """Step 0 is the last prompt token, and each of `forced` adds a step.

        Every pass runs alone and in the same shapes, so what a graft cannot reach differs by exactly 0.
        """
        passes, sites, layers = (
            self.passes,
            Sites(prompt, self.seed, self.bos, around),
            {arm.edit.layer for arm in arms},
        )

        def keep(layer: int, inputs: Tensor, outputs: Tensor) -> None:
            if layer in layers:
                sites.keep(Tap(layer), 0, inputs[0], outputs[0])

        prefill = passes.extend(None, prompt[:-1], keep) if len(prompt) > 1 else None
        tokens, runs = [prompt[-1], *forced], [_Grafted(arm, sites) for arm in arms]
        cache = copy.deepcopy(prefill)
        for start in range(0, len(tokens), passes.chunk):
            chunk, clean = tokens[start : start + passes.chunk], _Clean()
            cache = passes.extend(cache, chunk, clean.on_block, clean.attention.__setitem__)
            if not start:
                first = torch.stack([states[0].float().cpu() for states in clean.states.values()])
            for run in runs:
                run.cache = run.cache if start else copy.deepcopy(prefill)
                run.extend(passes, chunk, clean)
                if start + passes.chunk >= len(tokens):
                    run.cache = None
        lenses = read_lens(passes, first, [torch.stack(run.first) for run in runs], self.spell)
        length = len(prompt) + len(forced)
        return [_probe(problem, run, len(tokens), length, lens) for run, lens in zip(runs, lenses, strict=True)]


def _probe(problem: str, run: _Grafted, steps: int, length: int, lens: list[dict[str, Any]]) -> Probe:
    l2, relative, cosine = torch.stack([torch.cat(parts, -1) for parts in run.distances.values()], 1).tolist()
    moved = [run.moved.get(layer) for layer in run.distances]
    change = [None if heads is None else heads.mean().item() / length**2 for heads in moved]
    variation = [None if heads is None else (heads / (2 * steps)).tolist() for heads in moved]
    # No other row of the prefill can change, so the mean over rows and then over keys divides twice by its length.
    prompt = length - steps + 1
    prefill = [run.received[layer] / prompt**2 if layer in run.received else None for layer in run.distances]
    return Probe(problem, run.arm.name, l2, relative, cosine, change, variation, lens, prefill)
