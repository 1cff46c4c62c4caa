"""The vectors that a graft puts in place of one hidden state."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graft.errors import GraftError, suggest
from graft.records import VECTOR_NAME, Arm, seed_of


@dataclass(frozen=True)
class Site:
    """What a vector may read at the graft block. All tensors are float32 copies on the CPU."""

    states: Tensor  # [prompt length, width]: the block's output, without padding
    previous: Tensor  # [width]: the block's input at the last position
    bos: Tensor  # [width]: the block's output for BOS alone, or else at the first position
    layer: int

    @property
    def last(self) -> Tensor:
        """The state that the graft replaces."""
        return self.states[-1]

    @property
    def width(self) -> int:
        return self.states.shape[-1]


VectorFn = Callable[[Site, torch.Generator], Tensor]
_VECTORS: dict[str, VectorFn] = {}


def vector(name: str) -> Callable[[VectorFn], VectorFn]:
    """Register `fn(site, rng) -> Tensor[width]` as the graft `name`. Draw randomness from `rng` alone."""
    if not isinstance(name, str) or not re.fullmatch(VECTOR_NAME, name):
        raise GraftError(f"{name!r} cannot name a vector. Use letters, digits, '-' and '_': @vector('mine').")
    if is_built_in(name):
        raise GraftError(f"{name!r} is a built-in graft. Choose another name.")

    def register(fn: VectorFn) -> VectorFn:
        _VECTORS[name] = fn
        return fn

    return register


def is_built_in(name: str) -> bool:
    return name in _VECTORS and getattr(_VECTORS[name], "__module__", None) == __name__


def built_in() -> list[str]:
    return list(filter(is_built_in, _VECTORS))


def lookup(name: str) -> VectorFn:
    if name not in _VECTORS:
        raise GraftError(f"Unknown graft {name!r}. {suggest(name, _VECTORS)} For your own, pass --vectors FILE.")
    return _VECTORS[name]


def replacement(
    arm: Arm, prompt: Sequence[int], seed: int, states: Tensor, previous: Tensor, bos: Tensor | None
) -> Tensor:
    """The state that `arm` puts at the last position of `states`, in their dtype and on their device."""

    def own(tensor: Tensor) -> Tensor:
        return tensor.detach().to("cpu", torch.float32, copy=not is_built_in(arm.vector))  # a user's may edit it

    site = Site(own(states), own(previous), own(states[0] if bos is None else bos), arm.layer)
    # The strength stays out of the seed, so that blends of a random vector share its direction.
    rng = torch.Generator().manual_seed(seed_of(seed, list(prompt), arm.vector, arm.layer))
    fn = lookup(arm.vector)
    try:
        new = fn(site, rng)
    except Exception as error:
        raise GraftError(f"Vector {arm.vector!r} raised {error!r}. Mend it.") from error
    if not isinstance(new, Tensor) or new.shape != (site.width,):
        got = f"shape {tuple(new.shape)}" if isinstance(new, Tensor) else f"a {type(new).__name__}"
        raise GraftError(f"Vector {arm.vector!r} returned {got}. Return a tensor of shape ({site.width},).")
    if arm.strength != 1:
        new = torch.lerp(own(states[-1]), own(new), arm.strength)
    new = new.to(states, copy=True)
    if not new.isfinite().all():
        raise GraftError(f"Vector {arm.vector!r} holds NaN or infinity in {states.dtype}. Keep it finite.")
    return new


def _direction(site: Site, rng: torch.Generator) -> Tensor:
    draw = torch.randn(site.width, generator=rng)
    return draw / draw.norm()


@vector("zero")
def zero(site: Site, rng: torch.Generator) -> Tensor:
    return torch.zeros(site.width)


@vector("gaussian")
def gaussian(site: Site, rng: torch.Generator) -> Tensor:
    """A random direction with the original state's norm."""
    return _direction(site, rng) * site.last.norm()


@vector("avg")
def average(site: Site, rng: torch.Generator) -> Tensor:
    return site.states.mean(0)


@vector("bos")
def beginning(site: Site, rng: torch.Generator) -> Tensor:
    return site.bos


@vector("prev")
def previous(site: Site, rng: torch.Generator) -> Tensor:
    """The block's input, so the block is skipped at this position."""
    return site.previous


@vector("shuf")
def shuffled(site: Site, rng: torch.Generator) -> Tensor:
    """The original state with its dimensions permuted: same norm, no meaning."""
    return site.last[torch.randperm(site.width, generator=rng)]


@vector("unit")
def unit(site: Site, rng: torch.Generator) -> Tensor:
    return _direction(site, rng)


@vector("avg-nosink")
def average_without_sink(site: Site, rng: torch.Generator) -> Tensor:
    """The mean without position 0, whose norm can be 100 times the others'."""
    return site.states[1:].mean(0) if len(site.states) > 1 else site.last


@vector("identity")
def identity(site: Site, rng: torch.Generator) -> Tensor:
    """Changes nothing, so it must repeat greedy."""
    return site.last
