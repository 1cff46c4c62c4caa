"""The vectors that a graft puts in place of a hidden state, or adds to it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor

from graft.edits import DONORS, VECTOR_NAME, Edit
from graft.errors import GraftError, suggest
from graft.records import seed_of
from graft.vectors.operations import Affine, edited
from graft.vectors.surroundings import ALONE, Posed, Surroundings

_PAPER_SIGMA = 1.9


class WrongWidth(GraftError):
    """A fault that shows on any state, and so before weights load."""


class Moment(NamedTuple):
    """The state being changed, and what its module was given there."""

    position: int
    entering: Tensor
    state: Tensor


class Site:
    """What a vector may read at the graft's block and component. All tensors are float32 copies on the CPU."""

    def __init__(self, scene: "Scene", edit: Edit, moment: Moment) -> None:
        self.layer = edit.layer
        self.component = edit.component
        self.width = scene.states.shape[-1]
        self._scene = scene
        self._edit = edit
        self._own = partial(_on_host, copy=not is_built_in(edit.base_vector))  # a user's vector may edit what it reads
        self._moment = Moment(moment.position, self._own(moment.entering), self._own(moment.state))
        self._read_moment = False
        self._read_states = False

    @cached_property
    def states(self) -> Tensor:
        """[prompt length, width]: the outputs over the prompt, without padding, before this block's edit."""
        self._read_states = True
        return self._own(self._scene.states)

    @cached_property
    def bos(self) -> Tensor:
        """The output for BOS alone, or else at position 0."""
        if self._scene.bos is not None:
            return self._own(self._scene.bos)
        self._read_states = True
        return self._own(self._scene.states[0])

    @property
    def last(self) -> Tensor:
        """The state being changed."""
        return self._now().state

    @property
    def previous(self) -> Tensor:
        """The module's input at that position."""
        return self._now().entering

    @property
    def position(self) -> int:
        """Of that state, in the prompt followed by the chain."""
        return self._now().position

    @property
    def problem(self) -> Posed:
        """Its `id`, `question` and `columns`; never its gold."""
        if not (problem := self._scene.around.problem):
            raise GraftError("site.problem is known only in a run")
        return problem

    def _now(self) -> Moment:
        self._read_moment = True
        return self._moment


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


def check_own_vectors(names: Iterable[str]) -> None:
    """Refuse to go on with a stored run in which one of the user's own vectors, `names`, had a built-in's name."""
    if taken := sorted(filter(is_built_in, names)):
        raise GraftError(
            f"This run was made with your own vector named {taken[0]!r}, which is the name of a built-in graft, so "
            "more chains would mix the two. Its results still open. To go on, rename your vector and use another --out."
        )


def built_in() -> list[str]:
    """Those that need only their own prompt."""
    return [name for name in _VECTORS if is_built_in(name) and name not in DONORS]


def lookup(name: str) -> VectorFn:
    if name not in _VECTORS:
        raise GraftError(f"Unknown graft {name!r}. {suggest(name, _VECTORS)} For your own, pass --vectors FILE.")
    return _VECTORS[name]


def positions_of(edit: Edit, prompt_length: int, around: Surroundings) -> range:
    """Those that an edit changes, if its chain gets there."""
    if edit.donor:
        return around.positions(edit, prompt_length)
    return edit.place.positions(prompt_length)


@dataclass(frozen=True)
class Scene:
    """All that is fixed for one prompt at one block and component."""

    prompt: Sequence[int]
    seed: int
    states: Tensor  # [prompt length, width]
    bos: Tensor | None
    around: Surroundings = ALONE

    def positions(self, edit: Edit) -> range:
        return positions_of(edit, len(self.prompt), self.around)

    def changed(self, edit: Edit, moment: Moment) -> Tensor:
        """What `edit` makes of the moment's state, in its dtype and on its device."""
        vector = _on_host(self._vector(edit, Site(self, edit, moment)))
        return _finite(edit, edited(edit, _on_host(moment.state), vector).to(moment.state))

    def constant(self, edit: Edit, moment: Moment, stale: bool = False) -> Affine | None:
        """Return the edit with its vector fixed, if that is the same at any moment: it did not look at this one.

        If the scene's states are `stale`, since an earlier block's edit will change them, it must not look at those.
        """
        site = Site(self, edit, moment)

        def varies() -> bool:
            return site._read_moment or (stale and site._read_states)

        try:
            vector = _on_host(self._vector(edit, site))
        except GraftError:
            if not varies():  # otherwise it may do well at its own moment
                raise
        if varies():
            return None
        fixed = Affine.of(edit, vector)
        _finite(edit, (fixed.gain * fixed.vector).to(moment.state.dtype))
        return fixed

    def _vector(self, edit: Edit, site: Site) -> Tensor:
        name, fn = edit.base_vector, lookup(edit.base_vector)
        try:
            new = fn(site, self._rng(name, edit.layer))
        except Exception as error:
            raise GraftError(f"Vector {name!r} raised {error!r}. Mend it.") from error
        if not isinstance(new, Tensor) or new.shape != (site.width,):
            got = f"shape {tuple(new.shape)}" if isinstance(new, Tensor) else f"a {type(new).__name__}"
            kind = WrongWidth if isinstance(new, Tensor) and new.ndim == 1 and len(new) else GraftError
            raise kind(f"Vector {name!r} returned {got}. Return a tensor of shape ({site.width},).")
        if edit.vector == name:
            return new
        if edit.null_index is None:
            rng = self._rng(edit.vector, edit.layer)
        else:  # neither the prompt nor the block has a say in a null's direction
            rng = torch.Generator().manual_seed(seed_of(self.seed, "null", edit.null_index))
        return _direction(site, rng) * _on_host(new).norm()

    def _rng(self, name: str, layer: int) -> torch.Generator:
        # Strength and place stay out of the seed, so that a random vector keeps its direction across them.
        return torch.Generator().manual_seed(seed_of(self.seed, list(self.prompt), name, layer))


def replacement(
    edit: Edit, prompt: Sequence[int], seed: int, states: Tensor, previous: Tensor, bos: Tensor | None
) -> Tensor:
    """The state that `edit` puts at the last position of `states`."""
    return Scene(prompt, seed, states, bos).changed(edit, Moment(len(states) - 1, previous, states[-1]))


def _on_host(tensor: Tensor, copy: bool = False) -> Tensor:
    return tensor.detach().to("cpu", torch.float32, copy=copy)


def _finite(edit: Edit, new: Tensor) -> Tensor:
    if not new.isfinite().all():
        raise GraftError(f"Vector {edit.vector!r} holds NaN or infinity in {new.dtype}. Keep it finite.")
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


@vector("noise")
def noise(site: Site, rng: torch.Generator) -> Tensor:
    return _PAPER_SIGMA * torch.randn(site.width, generator=rng)


@vector("first")
def first(site: Site, rng: torch.Generator) -> Tensor:
    return site.states[0]


@vector("avg-rest")
def average_of_the_rest(site: Site, rng: torch.Generator) -> Tensor:
    """The prompt's mean without the grafted position."""
    rest = torch.cat([site.states[: site.position], site.states[site.position + 1 :]])
    return rest.mean(0) if len(rest) else site.last


@vector("twin")
@vector("other")
def donated(site: Site, rng: torch.Generator) -> Tensor:
    """Another text's state at the same block, component and place."""
    return site._scene.around.donated(site._edit, len(site._scene.prompt), site.position)


@vector("identity")
def identity(site: Site, rng: torch.Generator) -> Tensor:
    """Changes nothing, so it must repeat greedy."""
    return site.last
