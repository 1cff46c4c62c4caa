"""A tensor or a function that is handed to a call, and is a vector while that call lasts."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch import Tensor

from graft.vectors.definitions import _VECTORS, Site, VectorFn, vector
from graft.vectors.saved import check_shape, saved_vector


@dataclass(frozen=True)
class StateFunction:
    """A user's `fn(h)`. It gets the state as a hook would, on the model's device and in its dtype."""

    fn: Callable[[Tensor], Tensor]
    device: torch.device
    dtype: torch.dtype

    def __call__(self, site: Site, rng: torch.Generator) -> Tensor:
        return self.fn(site.last.to(self.device, self.dtype))


def as_vector(given: Any, device: torch.device, dtype: torch.dtype) -> VectorFn:
    """`given` is `fn(site, rng)`, `fn(h)`, or tensors as a file may hold them."""
    if not callable(given):
        check_shape(given)
        return saved_vector(given, {})
    return given if _takes_site(given) else StateFunction(given, device, dtype)


def _takes_site(fn: Callable[..., Any]) -> bool:
    if inspect.isbuiltin(fn):  # such as torch.zeros_like, which has no signature
        return False
    parameters = inspect.signature(fn.forward if isinstance(fn, torch.nn.Module) else fn).parameters.values()
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return len(positional) > 1 and (positional[1].default is positional[1].empty or positional[1].name == "rng")


@contextmanager
def named(fn: VectorFn) -> Iterator[str]:
    """Yield a name for `fn`. One that it has is kept, since a vector's name seeds its `rng`."""
    if known := next((name for name, registered in _VECTORS.items() if registered is fn), None):
        yield known
        return
    names = (f"given-{number}" for number in count(1))
    name = next(name for name in names if name not in _VECTORS)
    vector(name)(fn)
    try:
        yield name
    finally:
        del _VECTORS[name]
