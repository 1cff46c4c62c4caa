"""The host's sampler without a sort: the same point of the same distribution, found by bisection on the logits.

Equal logits rank by token id.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from graft.arms.base import HEAT_STEP
from graft.engine.base import Decoding
from graft.engine.kernels.cuda import operand

GENERATED, PROMPTED = 1, 2  # marks on a token that a chain has seen; the first replaces the second


@triton.jit
def _scores(row: tl.tuple, start: int, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> tl.tensor:
    """`row` is (logits, marks on the tokens seen, presence penalty, repetition penalty)."""
    at = start + tl.arange(0, BLOCK)
    x = tl.load(row[0] + at, at < SIZE, float("-inf")).to(tl.float32)
    marks = tl.load(row[1] + at, at < tl.where((row[2] != 0) | (row[3] != 1), SIZE, 0), 0)
    if row[3] != 1:
        x = tl.where(marks != 0, tl.where(x < 0, x * row[3], tl.div_rn(x, tl.full([BLOCK], row[3], tl.float32))), x)
    return x - (marks & 1).to(tl.float32) * row[2]


@triton.jit
def _weights(x: tl.tensor, wanted: tl.tensor, peak: float, coldness: float) -> tl.tensor:
    """With a coldness of 0, they count tokens."""
    return tl.where(wanted, tl.exp(tl.where(wanted, x - peak, 0.0) * coldness), 0.0)


@triton.jit
def _cut(row: tl.tuple, cut: float, peak: float, coldness: float, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> tl.tuple:
    """The mass at or above `cut`, the least score there, and the greatest below."""
    mass = tl.full([BLOCK], 0.0, tl.float32)
    least, below = mass + float("inf"), mass - float("inf")
    for start in range(0, SIZE, BLOCK):
        x = _scores(row, start, SIZE, BLOCK)
        mass += _weights(x, x >= cut, peak, coldness)
        least = tl.where(x >= cut, tl.minimum(least, x), least)
        below = tl.where(x >= cut, below, tl.maximum(below, x))
    return tl.sum(mass), tl.min(least), tl.max(below)


@triton.jit
def _level(
    row: tl.tuple, low: float, peak: float, coldness: float, target: float, SIZE: tl.constexpr, BLOCK: tl.constexpr
) -> tl.tuple:
    """The score at which the mass from the top passes `target`, and the mass above that score.

    Both bounds snap to scores that occur, and the search starts at the top, where most answers are.
    """
    high, above, reach = peak, 0.0, 0.0
    while low < high:
        cut = tl.maximum(0.5 * low + 0.5 * high, high - reach)
        mass, least, below = _cut(row, tl.where(cut > low, cut, high), peak, coldness, SIZE, BLOCK)
        passed = mass > target
        low, high, above = tl.where(passed, least, low), tl.where(passed, high, below), tl.where(passed, above, mass)
        reach = 2.0 * reach + 1.0
    return low, above


@triton.jit
def _walk(
    row: tl.tuple, low: float, high: float, coldness: float, target: float, SIZE: tl.constexpr, BLOCK: tl.constexpr
) -> tl.tensor:
    """Among the scores from `low` to `high`, in order of id, the token at which the mass passes `target`."""
    start, token = 0, 0
    while (start < SIZE) & (target >= 0):
        x = _scores(row, start, SIZE, BLOCK)
        weights = _weights(x, (x >= low) & (x <= high), high, coldness)
        mass, at = tl.sum(weights), start + tl.arange(0, BLOCK)
        if mass > 0:
            first = tl.min(tl.where((weights > 0) & (tl.cumsum(weights) > target), at, SIZE))
            token = tl.minimum(first, tl.max(tl.where(weights > 0, at, 0)))
        target -= mass
        start += BLOCK
    return token


@triton.jit
def _pick(
    Logits: tl.tensor,
    Seen: tl.tensor,
    Positions: tl.tensor,
    Seats: tl.tensor,
    Points: tl.tensor,
    Ranks: tl.tensor,
    Forced: tl.tensor,
    Colds: tl.tensor,
    Out: tl.tensor,
    row_stride: int,
    TOP_P: tl.constexpr,
    TOP_K: tl.constexpr,
    PENALTY: tl.constexpr,
    REPETITION: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    index = tl.program_id(0).to(tl.int64)
    if tl.load(Positions + index) >= 0:
        point, rank, forced = tl.load(Points + index), tl.load(Ranks + index).to(tl.float32), tl.load(Forced + index)
        seen, cold = Seen + tl.load(Seats + index) * SIZE, tl.load(Colds + index)
        row = Logits + index * row_stride, seen, tl.where(point >= 0, PENALTY, 0.0), REPETITION
        highs = tl.full([BLOCK], float("-inf"), tl.float32)
        lows = -highs
        for start in range(0, SIZE, BLOCK):
            x = _scores(row, start, SIZE, BLOCK)
            highs = tl.maximum(highs, tl.where(x == x, x, float("inf")))
            lows = tl.where(x > float("-inf"), tl.minimum(lows, x), lows)
        peak, floor = tl.max(highs), tl.min(lows)
        token = -1
        if tl.abs(peak) < float("inf"):
            low, high, coldness, target = peak, peak, 0.0, 0.0
            if rank > 0:
                low, above = _level(row, floor, peak, 0.0, rank, SIZE, BLOCK)
                high, target = low, rank - above
            elif point >= 0:
                if TOP_K > 0:
                    floor, above = _level(row, floor, peak, 0.0, TOP_K - 1.0, SIZE, BLOCK)
                total = _cut(row, floor, peak, cold, SIZE, BLOCK)[0]
                if TOP_P >= 1:
                    low, coldness, target = floor, coldness + cold, point * total
                else:
                    floor, above = _level(row, floor, peak, cold, TOP_P * total, SIZE, BLOCK)
                    each = tl.maximum(tl.exp((floor - peak) * cold), 1e-30)
                    aim = point * (above + tl.maximum(tl.ceil((TOP_P * total - above) / each), 1.0) * each)
                    low, above = _level(row, floor, peak, cold, aim, SIZE, BLOCK)
                    high, target = low, (aim - above) / tl.maximum(tl.exp((low - peak) * cold), 1e-30)
            token = tl.where(forced >= 0, forced.to(tl.int32), _walk(row, low, high, coldness, target, SIZE, BLOCK))
            if PENALTY != 0 or REPETITION != 1:
                tl.store(seen + token, 1)
        tl.store(Out + index, token)


def pick(
    logits: Tensor,
    decoding: Decoding,
    seen: Tensor,
    positions: Tensor,
    seats: Tensor,
    points: Tensor,
    ranks: Tensor,
    forced: Tensor,
    heats: Tensor | None = None,
) -> Tensor:
    """Each row's token: -1 if its logits are not finite, and 0 if its position is idle.

    A row is sampled if its point is not negative, and otherwise takes the token of its rank, from 0. A forced token
    that is not negative wins over both. With either penalty, `seen` [seats, vocabulary] is read and marked.
    """
    logits, out = operand(logits), torch.zeros_like(forced)
    size, rungs = logits.shape[1], out if heats is None else heats
    colds = (1 / (decoding.temperature + HEAT_STEP * rungs.double())).float()
    block = min(triton.next_power_of_2(size), 1 << 16 if logits.device.type == "cpu" else 4096)
    _pick[(len(logits),)](
        *(logits, seen, positions, seats, points, ranks, forced, colds, out, logits.stride(0)),
        *(float(decoding.top_p), decoding.top_k or 0, float(decoding.presence_penalty)),
        *(float(decoding.repetition_penalty), size, block),
        num_warps=8,
    )
    return out
