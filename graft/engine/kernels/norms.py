"""A CPU's RMS norms as one call each, wherever that gives the very bits of the model's own."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from graft.engine.kernels.elementwise import is_placed

Norm = Callable[[Tensor], Tensor]
_TRIAL_ROWS = 16


def _gain_before_rounding(gain: Tensor, epsilon: float, x: Tensor) -> Tensor:
    if x.dtype == gain.dtype:
        return torch.rms_norm(x, gain.shape, gain, epsilon)
    return torch.rms_norm(x.float(), gain.shape, gain, epsilon).to(x.dtype)


def _gain_after_rounding(gain: Tensor, epsilon: float, x: Tensor) -> Tensor:
    return gain * torch.rms_norm(x, gain.shape, None, epsilon)


def _candidates(weight: Tensor, epsilon: float) -> Iterator[Norm]:
    """Llama's, then OLMo's and Gemma's. In float32 the first two are the same."""
    if weight.dtype != torch.float32:
        yield partial(_gain_after_rounding, weight, epsilon)
    yield partial(_gain_before_rounding, weight.float(), epsilon)
    yield partial(_gain_before_rounding, 1 + weight.float(), epsilon)


@torch.no_grad()
def swap_norms(model: nn.Module) -> None:
    rng = torch.Generator().manual_seed(0)
    for module in model.modules():
        weight = module._parameters.get("weight")
        epsilon = getattr(module, "variance_epsilon", getattr(module, "eps", None))
        if not type(module).__name__.endswith("RMSNorm") or weight is None or epsilon is None or is_placed(module):
            continue
        if weight.ndim != 1 or len(inspect.signature(module.forward).parameters) != 1:
            continue
        # Rows of many sizes, so that the epsilon counts in some.
        x = torch.randn(1, _TRIAL_ROWS, len(weight), generator=rng) * torch.logspace(-4, 2, _TRIAL_ROWS)[:, None]
        trials = [x.to(dtype) for dtype in {weight.dtype, torch.float32}]  # some models keep their stream in float32
        wanted = [module.forward(trial) for trial in trials]
        for norm in _candidates(weight.detach(), epsilon):
            if all(map(_identical, map(norm, trials), wanted)):
                module.forward = norm
                break


def _identical(got: Tensor, want: Tensor) -> bool:
    return got.dtype == want.dtype and torch.equal(got, want)
