"""Holding a model's weights once: reading them without mapping their file, and lending them to a product."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from safetensors import safe_open
from torch import Tensor, nn

_OWNED = "graft_owned"
# What can be asked of a weight without its values.
_METADATA = frozenset(
    ("shape", "size", "ndim", "dim", "numel", "__len__", "dtype", "itemsize", "element_size", "is_floating_point")
) | frozenset(("device", "is_meta", "is_cuda", "requires_grad", "__hash__"))


@contextmanager
def unmapped_reads() -> Iterator[None]:
    """Have transformers read each tensor, for which it has no option. A mapped file would be a second copy."""

    def read(path: str, **options: Any) -> Any:
        return safe_open(path, **{**options, "backend": "pread"})

    with mock.patch("transformers.modeling_utils.safe_open", read):
        yield


def trim_heap() -> None:
    """Return freed memory to the system. glibc keeps what lies between live blocks, or in another thread's heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def mark_owned(weight: nn.Parameter) -> nn.Parameter:
    """Record that graft made this weight itself, so that no user's model holds it."""
    setattr(weight, _OWNED, type(weight) is nn.Parameter and not weight.is_inference())
    return weight


def is_owned(weight: Tensor) -> bool:
    return getattr(weight, _OWNED, False)


class LentWeight(nn.Parameter):
    """A parameter whose values are held elsewhere, in another layout. Any use of them takes them back first.

    A parameter has this class only while it is lent. It stays the same object, which all private copies share.
    """

    take_back: Callable[[], None]

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name not in _METADATA:
            _take_back([*args, *kwargs.values()])
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs)

    def __deepcopy__(self, memo: Any) -> Any:
        self.take_back()
        return self.__deepcopy__(memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.take_back()
        return self.__reduce_ex__(protocol)


def _take_back(values: Sequence[Any]) -> None:
    for value in values:
        if isinstance(value, LentWeight):
            value.take_back()
        elif isinstance(value, list | tuple):
            _take_back(value)


def lend(weight: Any, take_back: Callable[[], None]) -> None:
    """Free the weight's memory. `take_back` must call `give_back` with the same values."""
    with torch._C.DisableTorchFunction():
        placeholder = weight.new_full((), torch.nan).expand(weight.shape)
        weight.take_back = take_back
        weight.__class__ = LentWeight
        weight.data = placeholder


def give_back(weight: Any, values: Tensor) -> None:
    with torch._C.DisableTorchFunction():
        weight.data = values
    weight.__class__ = nn.Parameter
    vars(weight).pop("take_back", None)
