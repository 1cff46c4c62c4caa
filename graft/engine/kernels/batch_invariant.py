"""Stand-ins for torch functions whose last bit depends on the batch.

On a CPU, the one-kernel activations round differently at the end of each thread's share of a tensor.
exp, tanh, erf and log1p do not.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def sigmoid(x: Tensor) -> Tensor:
    return x.float().neg().exp_().add_(1).reciprocal_().to(x.dtype)


def silu(x: Tensor, inplace: bool = False) -> Tensor:
    wide = x.float()
    denominator = wide.neg().exp_().add_(1)
    out = torch.div(wide, denominator, out=denominator).to(x.dtype)
    return x.copy_(out) if inplace else out


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    wide = x.float()
    if approximate == "tanh":
        rise = torch.tanh(math.sqrt(2.0 / math.pi) * (wide + 0.044715 * torch.pow(wide, 3.0)))
    else:
        rise = torch.erf(wide * math.sqrt(0.5))
    return (0.5 * wide * (1.0 + rise)).to(x.dtype)


def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    scaled = x.float() * beta
    return torch.where(scaled > threshold, x, scaled.exp().log1p_().div_(beta).to(x.dtype))


ACTIVATIONS: Mapping[Any, Callable[..., Tensor]] = {
    torch.sigmoid: sigmoid,
    Tensor.sigmoid: sigmoid,
    F.silu: silu,
    F.gelu: gelu,
    F.softplus: softplus,
}


class BatchInvariantMode(TorchFunctionMode):
    """Reaches what a model calls as a function, and so cannot be swapped as a module."""

    def __init__(
        self, functions: Mapping[Any, Callable[..., Tensor]], linears: Mapping[int, Callable[[Tensor], Tensor]]
    ) -> None:
        """`linears` are the products for `F.linear`, by the id of their weight."""
        super().__init__()
        self.functions, self.linears = functions, linears
        self.needed = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func is F.linear and len(args) > 1 and id(args[1]) in self.linears:
            self.needed = True
            return self.linears[id(args[1])](args[0])
        if func in self.functions:
            self.needed, func = True, self.functions[func]
        return func(*args, **(kwargs or {}))


def outside_mode(kernel: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Spare a kernel the mode's detour through Python at every call. It must be invariant, and take plain tensors."""

    @wraps(kernel)
    def spared(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with torch._C.DisableTorchFunction():
            return kernel(*args, **kwargs)

    return spared
