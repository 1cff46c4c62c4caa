"""The check at load of Triton's attention on long chains, which the check's short prompts never reach."""

from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any

import torch
import triton
from einops import rearrange
from torch import Tensor

from graft.engine.base import Unsupported
from graft.engine.cache import PAGE, KeyShape, PagedCache, PageTable, pages_for
from graft.engine.kernels.cuda import attention
from graft.engine.kernels.cuda.attention import SPLIT, lane_count
from graft.engine.kernels.cuda.suite import TritonMixer
from graft.engine.kernels.mixer import AttentionParams
from graft.engine.kernels.packing import Packing
from graft.engine.runner import Runner, Segment


@torch.inference_mode()
def check_attention(runner: Runner, rows: int) -> bool:
    """Try each kind of attention that the model has on random keys, on both sides of a split's edge.

    Raises `Unsupported` if it is wrong. Returns whether a token alone has the same bits as among `rows` others.
    """
    device = runner.shape.device
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():  # Triton launches on the current card
        invariant = [_check_one(*call, runner.shape.dtype, rows) for call in _attention_calls(runner)]
    return all(invariant)


def _attention_calls(runner: Runner) -> list[tuple[Tensor, KeyShape, AttentionParams]]:
    """One token's queries, keys' shape and parameters, for each kind of attention in a pass."""
    calls: dict[Any, tuple[Tensor, KeyShape, AttentionParams]] = {}

    class NotingMixer(TritonMixer):
        def attend(self, layer: int, q: Tensor, params: AttentionParams) -> Tensor:
            shape = runner.shape.keys[layer]
            kind = len(q), shape, params.scale, params.window, params.cap, params.sinks is None
            calls[kind] = q, shape, params
            return q.new_zeros(q.shape[1], len(q), shape.value_width)

    noting = copy(runner)
    noting.suite = replace(runner.suite, mixer=NotingMixer)
    cache, table = PagedCache(runner.shape, PAGE, slots=1), PageTable()
    cache.reserve(table, 1)
    noting(cache, [Segment(table, [0])])
    return list(calls.values())


def _check_one(like: Tensor, shape: KeyShape, params: AttentionParams, dtype: torch.dtype, rows: int) -> bool:
    device, rng = like.device, torch.Generator().manual_seed(0)
    # The last token's splits go round the lanes and begin again. The interpreter is too slow for that.
    splits = 2 if triton.knobs.runtime.interpret else lane_count(shape.heads) + 1
    probes = [SPLIT - 1, SPLIT, splits * SPLIT + 7]
    length = probes[-1] + 1
    pages = torch.randperm(pages_for(length), generator=rng).to(device)
    keys, values = (
        torch.randn(shape.heads, len(pages), PAGE * width, generator=rng).to(device, dtype) for width in shape[1:]
    )
    positions = [at % length for at in range(rows)] + probes
    # Scores get a spread of 1 whatever the model's scale, so that every split carries weight.
    q = torch.randn(len(like), len(positions), shape.key_width, generator=rng)
    q = (q / (params.scale * shape.key_width**0.5)).to(like)

    together = attention.attend(q, keys, values, _packing(positions, pages), params)
    tolerance = max(4 * torch.finfo(q.dtype).eps, 1e-4)
    invariant = True
    for token, position in enumerate(probes, start=rows):
        own = pages[: pages_for(position + 1)]
        want = _plain_attention(q[:, token], keys[:, own], values[:, own], position, params)
        error = float((together[token] - want).norm() / want.norm())
        if not error <= tolerance:
            raise Unsupported(f"its attention over {position + 1} keys differs from torch's by {error:.1e}")
        alone = attention.attend(q[:, token : token + 1], keys, values, _packing([position], own), params)
        invariant &= torch.equal(alone[0], together[token])
    return invariant


def _packing(positions: list[int], pages: Tensor) -> Packing:
    """Tokens of one sequence. Attention reads only their positions, owners and pages."""
    at = torch.tensor(positions, device=pages.device)
    zeros = torch.zeros_like(at)
    return Packing(positions=at, owners=zeros, starts=zeros, counts=zeros, slots=zeros, pages=pages[None])


def _plain_attention(q: Tensor, keys: Tensor, values: Tensor, position: int, params: AttentionParams) -> Tensor:
    """One token's attention in float64, from its queries [heads, width] and its own pages."""
    oldest = max(position + 1 - params.window, 0) if params.window else 0
    keys, values = (
        rearrange(pool, "h p (s d) -> h (p s) d", s=PAGE)[:, oldest : position + 1].double() for pool in (keys, values)
    )
    scores = q.double().unflatten(0, (len(keys), -1)) @ keys.mT * params.scale
    if params.cap:
        scores = params.cap * (scores / params.cap).tanh()
    total = scores.logsumexp(-1, keepdim=True)
    if params.sinks is not None:
        total = total.logaddexp(params.sinks.double().view_as(total))
    return ((scores - total).exp() @ values).flatten(0, 1)
