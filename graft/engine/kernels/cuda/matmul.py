"""Matrix products on CUDA that add each row's terms in one order, whatever the number of rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import triton
import triton.language as tl
from torch import Tensor

from graft.engine.kernels.cuda import operand
from graft.engine.kernels.experts import Grouped
from graft.engine.kernels.matmul import Multiply

_ROWS, _COLUMNS, _DEPTH_BYTES = 64, 128, 128  # a tile


@contextmanager
def without_split_sums() -> Iterator[None]:
    """cuBLASLt with split-K off. The switches are process-wide, so they are put back."""
    matmul, names = torch.backends.cuda.matmul, [f"allow_{t}_reduced_precision_reduction" for t in ("bf16", "fp16")]
    before = [(getattr(matmul, name), getattr(matmul, f"{name}_split_k")) for name in names]
    library = torch.backends.cuda.preferred_blas_library()
    try:
        torch.backends.cuda.preferred_blas_library("cublaslt")
        for name in names:
            setattr(matmul, name, (False, False))
        yield
    finally:
        for name, value in zip(names, before, strict=True):
            setattr(matmul, name, value)
        torch.backends.cuda.preferred_blas_library(library)


@triton.jit(do_not_specialize=["rows"])
def _multiply(
    X: tl.tensor,
    Matrix: tl.tensor,
    Bias: tl.tensor,
    Out: tl.tensor,
    Tiles: tl.tensor,
    rows: int,
    row_stride: int,
    expert_stride: tl.int64,  # `int` is 32 bits, and an output matrix can have more elements
    OUTPUT_STRIDE: tl.constexpr,
    INPUT_STRIDE: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
    BIASED: tl.constexpr,
    GROUPED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """When grouped, `Tiles` holds each tile's expert, its first row, and the end of that expert's rows."""
    tile = tl.program_id(0).to(tl.int64)
    if GROUPED:
        expert, first, end = tl.load(Tiles + 3 * tile), tl.load(Tiles + 3 * tile + 1), tl.load(Tiles + 3 * tile + 2)
    else:
        expert, first, end = tile * 0, tile * ROWS, tile * 0 + rows
    if first < end:
        row = (first + tl.arange(0, ROWS))[:, None]
        column = (tl.program_id(1).to(tl.int64) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
        matrix = Matrix + expert * expert_stride + column * OUTPUT_STRIDE
        total = tl.full([ROWS, COLUMNS], 0.0, tl.float32)
        for start in range(0, INPUTS, DEPTH):
            at = start + tl.arange(0, DEPTH)
            x = tl.load(X + row * row_stride + at[None, :], (row < end) & (at < INPUTS)[None, :], 0.0)
            w = tl.load(matrix + at[:, None] * INPUT_STRIDE, (column < OUTPUTS) & (at < INPUTS)[:, None], 0.0)
            total = tl.dot(x, w, total, input_precision="ieee")
        if BIASED:
            total += tl.load(Bias + expert * OUTPUTS + column, column < OUTPUTS, 0.0).to(tl.float32)
        tl.store(Out + row * OUTPUTS + column, total, (row < end) & (column < OUTPUTS))


def _launch(x: Tensor, matrices: Tensor, biases: Tensor | None, tiles: Tensor | None) -> Tensor:
    rows, (_, outputs, inputs) = operand(x), matrices.shape
    matrices, out = matrices.to(rows.dtype), rows.new_empty(len(x), outputs)
    _multiply[triton.cdiv(len(x), _ROWS) if tiles is None else len(tiles), triton.cdiv(outputs, _COLUMNS)](
        *(rows, matrices, rows if biases is None else operand(biases), out, rows if tiles is None else tiles),
        *(len(x), rows.stride(0), *matrices.stride(), outputs, inputs, biases is not None, tiles is not None),
        *(_ROWS, _COLUMNS, _DEPTH_BYTES // rows.itemsize),
        num_warps=4,
        num_stages=3,
    )
    return out.to(x.dtype)


def tiled(matrix: Tensor, bias: Tensor | None) -> Multiply:
    return lambda x: _launch(x, matrix[None], bias, None)


def grouped(matrices: Tensor, biases: Tensor | None) -> Grouped:
    """The host never learns how many rows each expert has: it launches as many tiles as there could be."""

    def multiply(x: Tensor, bounds: Tensor) -> Tensor:
        needed = (bounds.diff() + _ROWS - 1) // _ROWS
        ends = needed.cumsum(0)
        tile = torch.arange(min(len(x) // _ROWS + len(matrices), len(x)), device=x.device)
        expert = torch.searchsorted(ends, tile, right=True).clamp_(max=len(matrices) - 1)
        first = bounds[expert] + (tile - (ends - needed)[expert]) * _ROWS
        return _launch(x, matrices, biases, torch.stack([expert, first, bounds[expert + 1]], 1))

    return multiply
