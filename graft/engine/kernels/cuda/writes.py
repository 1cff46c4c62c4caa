"""A tap's writes as one kernel, which sums a row in the same order in any batch and reads only edited rows."""

import triton
import triton.language as tl
from torch import Tensor

from graft.engine.kernels.cuda import operand
from graft.vectors.writes import NUMBERS


@triton.jit(do_not_specialize=["tokens"], do_not_specialize_on_alignment=["Rows"])
def _write(
    X: tl.tensor,
    Rows: tl.tensor,
    Table: tl.tensor,
    tokens: int,
    STRIDE: tl.constexpr,
    TABLE_STRIDE: tl.constexpr,
    NUMBERS: tl.constexpr,
    WIDTH: tl.constexpr,
    SPAN: tl.constexpr,
    TOKENS: tl.constexpr,
) -> None:
    token = (tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS))[:, None]
    d = tl.arange(0, SPAN)[None, :]
    row = tl.load(Rows + token, token < tokens, -1)
    edited = row >= 0
    real = edited & (d < WIDTH)
    own = Table + tl.maximum(row, 0) * TABLE_STRIDE
    keep = tl.load(own, edited, 0.0)
    gain = tl.load(own + 1, edited, 0.0)
    drop = tl.load(own + 2, edited, 0.0)
    vector = tl.load(own + NUMBERS + d, real, 0.0)
    x = tl.load(X + token * STRIDE + d, real, 0.0).to(tl.float32)
    along = tl.sum(x * vector, 1)[:, None]
    tl.store(X + token * STRIDE + d, keep * x + (gain - drop * along) * vector, real)


def write_rows(outputs: Tensor, rows: Tensor, table: Tensor) -> None:
    """As `graft.vectors.writes.write_rows`. It fuses no product with a sum, so that it rounds as that does."""
    x = operand(outputs)
    tokens, width = x.shape
    span = triton.next_power_of_2(width)
    together = 64 if x.device.type == "cpu" else max(2048 // span, 1)  # the interpreter pays for each program
    _write[(triton.cdiv(tokens, together),)](
        x, rows, table, tokens, x.stride(0), table.stride(0), NUMBERS, width, span, together, enable_fp_fusion=False
    )
    if x is not outputs:
        outputs.copy_(x)
