"""Finds, by experiment, the modules whose outputs a block adds to the residual stream.

Attention's or the MLP's own output need not be one: a norm may follow it, a multiplier may scale it, or it may hold the
stream already. So a block's input and its modules' outputs are replaced by noise, and its output is fitted as a sum of
those. The weights have no say in the result.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from graft.edits import Component
from graft.models.taps import Tap

_TOKENS = 8
_LEAST_ROUNDING = 1e-5
_STREAM = ""  # the block's own path, under which its input is kept
_COMPONENTS: tuple[Component, ...] = ("attn", "mlp")


class Joint(NamedTuple):
    """Where a tap's values are. The paths are within the block, and the empty one is the block itself."""

    block: int
    branch: str = ""  # the module whose input is the tap's
    last: str = ""  # the module whose output, times `scale`, is the tap's
    scale: float = 1.0
    columns: range | None = None  # for a head: its part of the input of `last`, which is the output projection

    @property
    def is_own_output(self) -> bool:
        """Whether the tap is simply the output of its attention, MLP or block."""
        return self.last == self.branch and self.scale == 1


def find_joints(model: Any, blocks: nn.ModuleList) -> dict[Tap, Joint]:
    """Those of the attention and MLP components that have one. `model` must be a private copy."""
    experiments = [_Experiment(index, block) for index, block in enumerate(blocks)]
    tokens = torch.arange(_TOKENS, device=model.device)[None]
    undecided = experiments
    while undecided:
        with ExitStack() as stack, torch.no_grad():
            for experiment in undecided:
                stack.enter_context(experiment.running())
            model(input_ids=tokens, use_cache=False)
        undecided = [experiment for experiment in undecided if experiment.look_deeper()]
    return {tap: joint for experiment in experiments for tap, joint in experiment.joints()}


class _Experiment:
    """One block, with noise for its input and for each output that has the stream's size."""

    def __init__(self, index: int, block: nn.Module) -> None:
        self.index = index
        self.block = block
        self.branches = {name: part for part in _COMPONENTS if (name := Tap(index, part).name_in(block))}
        self.paths = list(_children(block, ""))  # of the modules whose outputs are replaced
        self.noise: dict[str, Tensor] = {}  # by path, in the order of the calls
        self.events: list[tuple[str, str]] = []  # each branch's "start" and each replaced "output", with its path
        self.weights: dict[str, float] = {}  # of the noises that the output is a sum of; empty if it is no such sum
        self.rounding = 0.0
        self.rng = torch.Generator().manual_seed(0)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.noise, self.events, self.weights = {}, [], {}
        with ExitStack() as stack:
            stack.enter_context(self.block.register_forward_pre_hook(self._replace_input, with_kwargs=True))
            stack.enter_context(self.block.register_forward_hook(self._fit))
            for path in self.branches:
                stack.enter_context(
                    self.block.get_submodule(path).register_forward_pre_hook(partial(self._start, path))
                )
            for path in self.paths:
                stack.enter_context(self.block.get_submodule(path).register_forward_hook(partial(self._replace, path)))
            yield

    def look_deeper(self) -> bool:
        """If the input is missing from the sum, the earliest term holds it. Try that module's own parts next."""
        if not self.weights or _STREAM in self.weights:
            return False
        holder = next(iter(self.weights))
        self.paths.remove(holder)
        parts = list(_children(self.block.get_submodule(holder), f"{holder}."))
        self.paths += parts
        return bool(parts)

    def joints(self) -> Iterator[tuple[Tap, Joint]]:
        """A branch's joint is the first term of the sum that is computed after it starts, and before another does."""
        if _STREAM not in self.weights:
            return
        events = [(kind, path) for kind, path in self.events if kind == "start" or path in self.weights]
        for first, second in pairwise(events):
            (first_kind, branch), (second_kind, last) = first, second
            called_once = events.count(first) == events.count(second) == 1
            if (first_kind, second_kind) != ("start", "output") or not called_once:
                continue
            if self.noise[last].shape == self.noise[_STREAM].shape:
                # Gemma 4 scales its whole output, which is after they have joined.
                scale = self.weights[last] / self.weights[_STREAM]
                scale = 1.0 if abs(scale - 1) < self.rounding else float(f"{scale:.6g}")
                yield Tap(self.index, self.branches[branch]), Joint(self.index, branch, last, scale)

    def _draw(self, path: str, like: Tensor) -> Tensor:
        self.noise[path] = torch.randn(like.shape, generator=self.rng, device="cpu").to(like.dtype)
        return self.noise[path].to(like.device, copy=True)  # the block may add to it in place

    def _replace_input(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args:
            return (self._draw(_STREAM, args[0]), *args[1:]), kwargs
        return args, kwargs | {"hidden_states": self._draw(_STREAM, kwargs["hidden_states"])}

    def _start(self, path: str, *_: Any) -> None:
        self.events.append(("start", path))

    def _replace(self, path: str, _: nn.Module, __: Any, output: Any) -> Any:
        state, stream = _state_of(output), self.noise[_STREAM]
        if not isinstance(state, Tensor) or state.numel() != stream.numel() or not state.is_floating_point():
            return None
        self.events.append(("output", path))
        noise = self._draw(path, state)
        return noise if state is output else type(output)((noise, *output[1:]))

    def _fit(self, _: nn.Module, __: Any, output: Any) -> None:
        state, stream = _state_of(output), self.noise[_STREAM]
        if stream.ndim != 3 or state.shape != stream.shape or not state.isfinite().all():
            return
        self.rounding = max(_LEAST_ROUNDING, *(torch.finfo(noise.dtype).eps for noise in self.noise.values()))
        terms = torch.stack([noise.flatten().double() for noise in self.noise.values()], 1)
        total = state.flatten().cpu().double()
        weights = torch.linalg.solve(terms.T @ terms, terms.T @ total)
        if (terms @ weights - total).norm() < 2 * self.rounding * total.norm():
            least = self.rounding * float(weights.abs().max())
            named = zip(self.noise, weights.tolist(), strict=True)
            self.weights = {path: weight for path, weight in named if abs(weight) > least}


def _state_of(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) else output


def _children(module: nn.Module, prefix: str) -> Iterator[str]:
    """The paths of those that are called and compute something."""
    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _children(child, f"{prefix}{name}.")
        elif not isinstance(child, nn.Dropout | nn.Identity):
            yield prefix + name
