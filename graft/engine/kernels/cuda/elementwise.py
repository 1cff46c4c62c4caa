"""Norms and the gated activation, each as one kernel."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from graft.engine.kernels.cuda import operand


@triton.jit(do_not_specialize=["rows"])
def _normalise(
    X: tl.tensor,
    Gain: tl.tensor,
    Out: tl.tensor,
    rows: int,
    EPSILON: tl.constexpr,
    WIDTH: tl.constexpr,
    SPAN: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row, d = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None], tl.arange(0, SPAN)[None, :]
    real = (row < rows) & (d < WIDTH)
    x = tl.load(X + row * WIDTH + d, real, 0.0).to(tl.float32)
    x *= tl.rsqrt(tl.sum(x * x, 1) / WIDTH + EPSILON)[:, None]
    tl.store(Out + row * WIDTH + d, x * tl.load(Gain + d, d < WIDTH, 0.0), real)


@triton.jit
def _gate(Gate: tl.tensor, Up: tl.tensor, Out: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x, up = tl.load(Gate + at, at < count, 0.0).to(tl.float32), tl.load(Up + at, at < count, 0.0).to(tl.float32)
    tl.store(Out + at, x / (1.0 + tl.exp(tl.minimum(-x, 80.0))) * up, at < count)


def _block(x: Tensor) -> int:
    """Elements a program. The interpreter pays for each program, whatever its size."""
    return 1 << 15 if x.device.type == "cpu" else 2048


def normalise(gain: Tensor, epsilon: float, x: Tensor) -> Tensor:
    wide, width = operand(x).contiguous(), x.shape[-1]
    out, rows, span = torch.empty_like(wide), x.numel() // width, triton.next_power_of_2(width)
    together = max(_block(x) // span, 1)
    _normalise[(triton.cdiv(rows, together),)](wide, gain, out, rows, epsilon, width, span, together)
    return out.to(x.dtype)


def gate(x: Tensor, up: Tensor) -> Tensor:
    """silu(x) * up."""
    wide = operand(x).contiguous()
    out = torch.empty_like(wide)
    _gate[(triton.cdiv(x.numel(), _block(x)),)](wide, operand(up).contiguous(), out, x.numel(), _block(x))
    return out.to(x.dtype)


def _gated_forward(mlp: Any, x: Tensor) -> Tensor:
    out: Tensor = mlp.down_proj(gate(mlp.gate_proj(x), mlp.up_proj(x)))
    return out


def _is_gated(module: Any) -> bool:
    """Many families copy Llama's MLP to the letter."""
    from transformers.models.llama.modeling_llama import LlamaMLP  # slow to import, and the kernels do not need it

    code, llamas = getattr(type(module).forward, "__code__", None), LlamaMLP.forward.__code__
    same = code is not None and (code.co_code, code.co_names) == (llamas.co_code, llamas.co_names)
    return same and type(module.act_fn).__name__ in ("SiLU", "SiLUActivation")


@torch.no_grad()
def _norm_terms(module: Any) -> tuple[Tensor, float] | None:
    """The gain and epsilon of a plain RMS norm. Families differ in whether they add 1, so this tries the module."""
    epsilon, weight = getattr(module, "variance_epsilon", getattr(module, "eps", None)), getattr(module, "weight", None)
    if not type(module).__name__.endswith("RMSNorm") or epsilon is None or weight is None or weight.ndim != 1:
        return None
    x = torch.randn(1, 2, len(weight), generator=torch.Generator().manual_seed(0)).add_(1).to(weight)
    want, unit = module.forward(x), nn.functional.rms_norm(x.float(), weight.shape, eps=epsilon)
    for gain in (weight.float(), weight.float() + 1):
        if want.dtype == x.dtype and torch.allclose(unit * gain, want.float(), 8 * torch.finfo(x.dtype).eps, 1e-5):
            return gain.detach(), float(epsilon)
    return None


def swap_elementwise(model: nn.Module) -> None:
    for module in model.modules():
        if _is_gated(module):
            module.forward = partial(_gated_forward, module)
        elif terms := _norm_terms(module):
            module.forward = partial(normalise, *terms)
