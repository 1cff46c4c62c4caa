"""Attention on the paged cache. Keys are summed in position order, in fixed blocks and never split among
programs, so a token rounds alike in a prefill and in a decode, and in any batch."""

import triton
import triton.language as tl
from torch import Tensor

from graft.engine.cache import PAGE
from graft.engine.kernels.cuda import operand
from graft.engine.kernels.mixer import AttentionParams
from graft.engine.kernels.packing import Packing

_TILE_BYTES = 1 << 14  # of keys or values, so that two stages of both fit the smallest card's shared memory


@triton.jit(do_not_specialize=["tokens", "pool_pages", "table_width"])
def _store(
    New: tl.tensor,
    Pool: tl.tensor,
    Positions: tl.tensor,
    Owners: tl.tensor,
    Pages: tl.tensor,
    head_stride: int,
    token_stride: int,
    tokens: int,
    pool_pages: int,
    table_width: int,
    WIDTH: tl.constexpr,
    SPAN: tl.constexpr,
    PAGE: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    token, head = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), tl.program_id(1).to(tl.int64)
    position = tl.load(Positions + token, token < tokens, -1)
    live, d = position >= 0, tl.arange(0, SPAN)[None, :]
    page = tl.load(Pages + tl.load(Owners + token, live, 0) * table_width + position // PAGE, live, 0)
    wanted = live[:, None] & (d < WIDTH)
    new = tl.load(New + head * head_stride + token[:, None] * token_stride + d, wanted)
    tl.store(Pool + (((head * pool_pages + page) * PAGE + position % PAGE) * WIDTH)[:, None] + d, new, wanted)


@triton.jit(do_not_specialize=["pool_pages", "table_width", "window"])
def _attend(
    Q: tl.tensor,
    Keys: tl.tensor,
    Values: tl.tensor,
    Sinks: tl.tensor,
    Out: tl.tensor,
    Positions: tl.tensor,
    Owners: tl.tensor,
    Pages: tl.tensor,
    head_stride: int,
    token_stride: int,
    pool_pages: int,
    table_width: int,
    window: int,
    SCALE: tl.constexpr,
    CAP: tl.constexpr,
    SINKS: tl.constexpr,
    GROUP: tl.constexpr,
    GROUP_SPAN: tl.constexpr,
    KEY: tl.constexpr,
    KEY_SPAN: tl.constexpr,
    VALUE: tl.constexpr,
    VALUE_SPAN: tl.constexpr,
    PAGE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each token and key head. A span is a width rounded up to a power of two."""
    token, head = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    position = tl.load(Positions + token).to(tl.int32)
    if position >= 0:
        g, dk, dv = tl.arange(0, GROUP_SPAN), tl.arange(0, KEY_SPAN)[None, :], tl.arange(0, VALUE_SPAN)[None, :]
        own, real = head * GROUP + g, g < GROUP
        q = tl.load(Q + token * token_stride + own[:, None] * head_stride + dk, real[:, None] & (dk < KEY), 0.0)
        table = Pages + tl.load(Owners + token) * table_width
        oldest = tl.maximum(position - window + 1, 0)
        peak = tl.full([GROUP_SPAN], float("-inf"), tl.float32)
        total = tl.full([GROUP_SPAN], 0.0, tl.float32)
        if SINKS:
            peak, total = tl.load(Sinks + own, real, 0.0).to(tl.float32), total + 1.0
        mixed = tl.full([GROUP_SPAN, VALUE_SPAN], 0.0, tl.float32)
        for start in range(oldest // BLOCK * BLOCK, position + 1, BLOCK):
            at = start + tl.arange(0, BLOCK)
            seen = (at >= oldest) & (at <= position)
            row = ((head * pool_pages + tl.load(table + at // PAGE, seen, 0)) * PAGE + at % PAGE)[:, None]
            keys = tl.load(Keys + row * KEY + dk, seen[:, None] & (dk < KEY), 0.0)
            scores = tl.dot(q.to(keys.dtype), tl.trans(keys), input_precision="ieee") * SCALE
            if CAP > 0:
                scores = CAP * (1.0 - 2.0 / (tl.exp(tl.minimum(scores * (2.0 / CAP), 80.0)) + 1.0))  # tanh
            scores = tl.where(seen[None, :], scores, float("-inf"))
            higher = tl.maximum(peak, tl.max(scores, 1))
            weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
            values = tl.load(Values + row * VALUE + dv, seen[:, None] & (dv < VALUE), 0.0)
            mixed = tl.dot(weights.to(values.dtype), values, mixed * fade[:, None], input_precision="ieee")
            peak, total = higher, total * fade + tl.sum(weights, 1)
        out = Out + (token * tl.num_programs(1) * GROUP + own)[:, None] * VALUE + dv
        tl.store(out, mixed / total[:, None], real[:, None] & (dv < VALUE))


def _span(width: int) -> int:
    return int(max(triton.next_power_of_2(width), 16))


def store(pool: Tensor, new: Tensor, packing: Packing) -> None:
    """`new` is [heads, tokens, width], and `pool` [heads, pages, PAGE * width]."""
    new, rows = operand(new), 16
    heads, tokens, width = new.shape
    _store[triton.cdiv(tokens, rows), heads](
        *(new, pool, packing.positions, packing.owners, packing.pages),
        *(new.stride(0), new.stride(1), tokens, pool.shape[1], packing.pages.stride(0)),
        *(width, _span(width), PAGE, rows),
    )


def attend(q: Tensor, keys: Tensor, values: Tensor, packing: Packing, params: AttentionParams) -> Tensor:
    queries, group = operand(q), len(q) // len(keys)
    key, value = q.shape[-1], values.shape[-1] // PAGE
    out = queries.new_zeros(q.shape[1], len(q), value)
    row_bytes = _span(max(key, value)) * keys.itemsize
    block = 256 if q.device.type == "cpu" else min(max(_TILE_BYTES // row_bytes, 16), 64)
    _attend[q.shape[1], len(keys)](
        *(queries, keys, values, queries if params.sinks is None else operand(params.sinks), out),
        *(packing.positions, packing.owners, packing.pages),
        *(queries.stride(0), queries.stride(1), keys.shape[1], packing.pages.stride(0), params.window or 1 << 30),
        *(float(params.scale), float(params.cap or 0), params.sinks is not None),
        *(group, _span(group), key, _span(key), value, _span(value), PAGE, block),
        num_warps=4,
        num_stages=2 if block * row_bytes <= _TILE_BYTES else 1,
    )
    return out.to(q.dtype)
