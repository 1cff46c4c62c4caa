"""Attention on the paged cache, split over keys so that one long chain can fill a card.

A token's keys are cut into splits of `SPLIT` positions, which are dealt in turn to a fixed number of lanes. A lane sums
its splits in position order, and a second kernel merges the lanes. That order depends on the token's position and the
model alone. The batch decides only which program works on which lane, and every batch runs the same two kernels, so a
token rounds alike in a prefill, in a decode and in any batch.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from graft.engine.cache import PAGE
from graft.engine.kernels.cuda import operand
from graft.engine.kernels.mixer import AttentionParams
from graft.engine.kernels.packing import Packing

SPLIT = 256  # keys
WORKSPACE_BYTES = 1 << 27  # the most that the lanes' sums take; a step with more tokens is done in several launches
_TILE_BYTES = 1 << 14  # of keys or values, so that two stages of both fit the smallest card's shared memory
_NO_WINDOW = 1 << 30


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


@triton.jit
def _reach(position: tl.tensor, window: int, SPLIT: tl.constexpr, LANES: tl.constexpr) -> tl.tuple:
    """The oldest key that a token sees, and how many lanes its splits fill."""
    oldest = tl.maximum(position - window + 1, 0)
    return oldest, tl.minimum(position // SPLIT - oldest // SPLIT + 1, LANES)


# No number that varies with the batch is specialised on, or batches would run different builds.
@triton.jit(do_not_specialize=["first_token", "held_lanes", "pool_pages", "table_width", "window"])
def _attend(
    Q: tl.tensor,
    Keys: tl.tensor,
    Values: tl.tensor,
    Sums: tl.tensor,
    Peaks: tl.tensor,
    Totals: tl.tensor,
    Positions: tl.tensor,
    Owners: tl.tensor,
    Pages: tl.tensor,
    first_token: int,
    held_lanes: int,
    head_stride: int,
    token_stride: int,
    pool_pages: int,
    table_width: int,
    window: int,
    SCALE: tl.constexpr,
    CAP: tl.constexpr,
    GROUP: tl.constexpr,
    GROUP_SPAN: tl.constexpr,
    KEY: tl.constexpr,
    KEY_SPAN: tl.constexpr,
    VALUE: tl.constexpr,
    VALUE_SPAN: tl.constexpr,
    PAGE: tl.constexpr,
    BLOCK: tl.constexpr,
    SPLIT: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """The grid is tokens, key heads, and programs that share out the lanes. A span is a width as a power of two.

    Each lane leaves its highest score, its total weight relative to that, and its weighted sum of values.
    """
    index, head = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    token = first_token + index
    position = tl.load(Positions + token).to(tl.int32)
    if position >= 0:
        oldest, lanes = _reach(position, window, SPLIT, LANES)
        g, dk, dv = tl.arange(0, GROUP_SPAN), tl.arange(0, KEY_SPAN)[None, :], tl.arange(0, VALUE_SPAN)[None, :]
        own, real = head * GROUP + g, g < GROUP
        table = Pages + tl.load(Owners + token) * table_width
        for lane in range(tl.program_id(2), lanes, tl.num_programs(2)):
            q = tl.load(Q + token * token_stride + own[:, None] * head_stride + dk, real[:, None] & (dk < KEY), 0.0)
            peak = tl.full([GROUP_SPAN], float("-inf"), tl.float32)
            total = tl.full([GROUP_SPAN], 0.0, tl.float32)
            mixed = tl.full([GROUP_SPAN, VALUE_SPAN], 0.0, tl.float32)
            for split in range((oldest // SPLIT + lane) * SPLIT, position + 1, LANES * SPLIT):
                # Each block holds a key that the token sees, so the peak is finite from the first.
                begin = tl.maximum(oldest // BLOCK * BLOCK, split)
                for start in range(begin, tl.minimum(position + 1, split + SPLIT), BLOCK):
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
            cell = (index * tl.num_programs(1) * GROUP + own) * held_lanes + lane
            tl.store(Peaks + cell, peak, real)
            tl.store(Totals + cell, total, real)
            tl.store(Sums + cell[:, None] * VALUE + dv, mixed, real[:, None] & (dv < VALUE))


@triton.jit(do_not_specialize=["first_token", "tokens", "held_lanes", "window"])
def _merge(
    Sums: tl.tensor,
    Peaks: tl.tensor,
    Totals: tl.tensor,
    Sinks: tl.tensor,
    Out: tl.tensor,
    Positions: tl.tensor,
    first_token: int,
    tokens: int,
    held_lanes: int,
    window: int,
    SINKS: tl.constexpr,
    HEADS: tl.constexpr,
    VALUE: tl.constexpr,
    VALUE_SPAN: tl.constexpr,
    SPLIT: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """A row is one query head of one token. Its sum always has `LANES` terms, of which the unused ones are zero."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    index, head = row // HEADS, row % HEADS
    position = tl.load(Positions + first_token + index, index < tokens, -1).to(tl.int32)
    live, lanes = position >= 0, _reach(position, window, SPLIT, LANES)[1]
    lane, dv = tl.arange(0, LANES)[None, :], tl.arange(0, VALUE_SPAN)
    cell, used = row[:, None] * held_lanes + lane, live[:, None] & (lane < lanes[:, None])
    peaks = tl.load(Peaks + cell, used, float("-inf"))
    peak = tl.where(live, tl.max(peaks, 1), 0.0)
    if SINKS:
        sink = tl.load(Sinks + head).to(tl.float32)
        peak = tl.maximum(peak, sink)
    shares = tl.exp(peaks - peak[:, None])
    total = tl.sum(shares * tl.load(Totals + cell, used, 0.0), 1)
    if SINKS:
        total += tl.exp(sink - peak)
    sums = tl.load(
        Sums + cell[:, :, None] * VALUE + dv[None, None, :], used[:, :, None] & (dv < VALUE)[None, None, :], 0.0
    )
    mixed = tl.sum(shares[:, :, None] * sums, 1) / tl.where(live, total, 1.0)[:, None]
    out = Out + ((first_token + index) * HEADS + head)[:, None] * VALUE + dv[None, :]
    tl.store(out, mixed, (index < tokens)[:, None] & (dv < VALUE)[None, :])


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


def lane_count(key_heads: int) -> int:
    """The lanes of each key head: enough that one token's lanes cover a large card's 128 or so multiprocessors."""
    return int(min(triton.next_power_of_2(triton.cdiv(128, key_heads)), 64))


def _programs_wanted() -> int:
    """Lanes get programs of their own until a launch has this many. The interpreter runs programs in turn."""
    return 1 if triton.knobs.runtime.interpret else 4096


def attend(q: Tensor, keys: Tensor, values: Tensor, packing: Packing, params: AttentionParams) -> Tensor:
    """Takes [heads, tokens, width] and gives [tokens, heads, width], with zeros for idle tokens.

    Grids and the workspace follow from shapes alone, so a captured graph holds for any positions.
    """
    queries, (heads, tokens, key) = operand(q), q.shape
    key_heads, value = len(keys), values.shape[-1] // PAGE
    group, lanes = heads // key_heads, lane_count(key_heads)
    window = min(params.window or _NO_WINDOW, _NO_WINDOW)
    sinks = queries if params.sinks is None else operand(params.sinks)

    # The workspace holds only the lanes that the page table and the window leave within reach.
    most_splits = min(triton.cdiv(packing.pages.shape[1] * PAGE, SPLIT), triton.cdiv(window, SPLIT) + 1)
    held_lanes = min(lanes, most_splits)
    token_bytes = heads * held_lanes * (value + 2) * 4
    together = min(max(WORKSPACE_BYTES // token_bytes, 1), tokens)
    sums = q.new_empty(together, heads, held_lanes, value, dtype=torch.float32)
    peaks = sums.new_empty(together, heads, held_lanes)
    totals = torch.empty_like(peaks)
    out = queries.new_empty(tokens, heads, value)

    row_bytes = _span(max(key, value)) * keys.itemsize
    block = min(max(_TILE_BYTES // row_bytes, 16), 64)
    merged_terms = 1 << 16 if triton.knobs.runtime.interpret else 1 << 13  # that one program holds
    merged_rows = max(merged_terms // (lanes * _span(value)), 1)
    for first in range(0, tokens, together):
        count = min(together, tokens - first)
        programs = min(triton.cdiv(_programs_wanted(), count * key_heads), held_lanes)
        _attend[count, key_heads, programs](
            *(queries, keys, values, sums, peaks, totals, packing.positions, packing.owners, packing.pages),
            *(first, held_lanes, queries.stride(0), queries.stride(1), keys.shape[1], packing.pages.stride(0), window),
            *(float(params.scale), float(params.cap or 0), group, _span(group), key, _span(key), value, _span(value)),
            *(PAGE, block, SPLIT, lanes),
            num_warps=4,
            num_stages=2 if block * row_bytes <= _TILE_BYTES else 1,
        )
        _merge[(triton.cdiv(count * heads, merged_rows),)](
            *(sums, peaks, totals, sinks, out, packing.positions, first, count, held_lanes, window),
            *(params.sinks is not None, heads, value, _span(value), SPLIT, lanes, merged_rows),
            num_warps=8,
            enable_fp_fusion=False,  # or the compiler could round a product in some rows of a tile and not in others
        )
    return out.to(q.dtype)
