"""The gated delta rule, a token at a time, with each sequence's state held in registers."""

import triton
import triton.language as tl
from torch import Tensor

from graft.engine.kernels.packing import Packing


@triton.jit
def _recur(
    Q: tl.tensor,
    K: tl.tensor,
    V: tl.tensor,
    Decay: tl.tensor,
    Beta: tl.tensor,
    States: tl.tensor,
    Out: tl.tensor,
    Starts: tl.tensor,
    Counts: tl.tensor,
    Slots: tl.tensor,
    SCALE: tl.constexpr,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    KEY: tl.constexpr,
    KEY_SPAN: tl.constexpr,
    VALUE: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One program for each sequence, value head and few columns of its state."""
    sequence, head = tl.program_id(0), tl.program_id(1)
    slot = tl.load(Slots + sequence)
    if slot > 0:
        dk, dv = tl.arange(0, KEY_SPAN), tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
        cells = States + ((slot * HEADS + head) * KEY + dk[:, None]) * VALUE + dv[None, :]
        real = (dk < KEY)[:, None] & (dv < VALUE)[None, :]
        state, first = tl.load(cells, real, 0.0), tl.load(Starts + sequence)
        for offset in range(tl.load(Counts + sequence).to(tl.int32)):
            at = (first + offset) * HEADS + head
            q = tl.load(Q + at // GROUP * KEY + dk, dk < KEY, 0.0)
            k = tl.load(K + at // GROUP * KEY + dk, dk < KEY, 0.0)
            q, k = q * (tl.rsqrt(tl.sum(q * q) + 1e-6) * SCALE), k * tl.rsqrt(tl.sum(k * k) + 1e-6)
            state *= tl.load(Decay + at)
            v = tl.load(V + at * VALUE + dv, dv < VALUE, 0.0)
            state += k[:, None] * ((v - tl.sum(state * k[:, None], 0)) * tl.load(Beta + at))[None, :]
            tl.store(Out + at * VALUE + dv, tl.sum(state * q[:, None], 0), dv < VALUE)
        tl.store(cells, state, real)


def recur(states: Tensor, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor, packing: Packing) -> Tensor:
    (_, heads, value), key = v.shape, k.shape[-1]
    out, columns = v.new_zeros(v.shape), min(triton.next_power_of_2(value), 32)
    _recur[len(packing.slots), heads, triton.cdiv(value, columns)](
        *(x.contiguous() for x in (q, k, v, decay, beta)),
        *(states, out, packing.starts, packing.counts, packing.slots),
        *(key**-0.5, heads, heads // k.shape[1], key, triton.next_power_of_2(key), value, columns),
    )
    return out
