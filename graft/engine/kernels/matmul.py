"""Matrix products whose result for a row does not depend on the other rows.

Libraries pick their kernel by row count and processor, so no product is trusted until it has been tried.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graft.engine.kernels.batch_invariant import outside_mode
from graft.models.hardware import free_memory
from graft.models.weights import is_owned

Multiply = Callable[[Tensor], Tensor]  # [rows, inputs] to [rows, outputs]
Product = Callable[[Tensor, Tensor | None], Multiply]  # from a matrix [outputs, inputs] and a bias
_BLOCK_ROWS, _MOST_ROWS = 32, 256
_MOST_OUTPUTS = 1 << 29  # only the logits could have more, and a prefill needs none
_CPU_ROWS = (1, 2, 3, 8, 17, 70, _MOST_ROWS)


class Packed:
    """Weights laid out once for oneDNN, in `dtype`, which is also up to twice as fast on a few dozen rows."""

    def __init__(self, matrix: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.weights = torch.ops.mkldnn._reorder_linear_weight(matrix.detach().to(dtype).contiguous(), 128)
        self.bias = None if bias is None else bias.to(dtype)
        self.dtype, self.dense_dtype = dtype, matrix.dtype

    @outside_mode
    def __call__(self, x: Tensor) -> Tensor:
        return self._multiply(x) if x.dtype == self.dtype else self._multiply(x.to(self.dtype)).to(x.dtype)

    def _multiply(self, x: Tensor) -> Tensor:
        rows = x.shape[0]
        if rows > _MOST_ROWS:  # more than were tried
            return torch.cat([self._multiply(part) for part in x.tensor_split(-(-rows // _MOST_ROWS))])
        if rows == 1:  # with AVX-512, a lone row's sum is split and rounds differently
            return self._multiply(torch.cat([x, x]))[:1]
        out: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, self.weights, self.bias, "none", [], "")
        return out

    def unpack(self) -> Tensor:
        """Return the matrix that was packed, bit for bit."""
        matrix: Tensor = self.weights.to_dense().to(self.dense_dtype)
        return matrix


def packed(matrix: Tensor, bias: Tensor | None) -> Multiply:
    return Packed(matrix, bias, matrix.dtype)


def widened(matrix: Tensor, bias: Tensor | None) -> Multiply:
    """Half precision summed in float32 and rounded once, as processors with instructions for it do."""
    return Packed(matrix, bias, torch.float32)


def blocked(matrix: Tensor, bias: Tensor | None) -> Multiply:
    """Always multiply the same number of rows. It needs no copy of the weights."""

    def multiply(x: Tensor) -> Tensor:
        blocks = F.pad(x, (0, 0, 0, -len(x) % _BLOCK_ROWS)).split(_BLOCK_ROWS)
        return torch.cat([F.linear(block, matrix, bias) for block in blocks])[: len(x)]

    return multiply


def plain(matrix: Tensor, bias: Tensor | None) -> Multiply:
    return lambda x: F.linear(x, matrix, bias)


@dataclass
class Products:
    """Gives each matrix the first of `candidates` that is invariant for its shape."""

    candidates: Sequence[Product]
    rows: tuple[int, ...] = _CPU_ROWS  # the row counts to try
    invariant: bool = True  # so far

    @property
    def copies_weights(self) -> bool:
        return self.candidates[0] in (packed, widened)

    def __call__(self, matrix: Tensor, bias: Tensor | None) -> Multiply:
        return self.choose(matrix, bias is not None)(matrix, bias)

    def choose(self, matrix: Tensor, biased: bool) -> Product:
        kind = tuple(matrix.shape), matrix.is_contiguous(), biased, matrix.dtype, matrix.device
        rows = tuple(count for count in self.rows if count * len(matrix) <= _MOST_OUTPUTS)
        for product in self.candidates:
            if is_invariant(product, *kind, rows, torch.get_num_threads()):
                return product
        self.invariant = False
        return self.candidates[0]


@cache
@torch.inference_mode()
def is_invariant(
    product: Product,
    shape: tuple[int, int],
    contiguous: bool,
    biased: bool,
    dtype: torch.dtype,
    device: torch.device,
    rows: tuple[int, ...],
    threads: int,
) -> bool:
    """Tried on sums whose terms cancel, so that all that is left is rounding, which half precision would hide."""
    (outputs, inputs), rng = shape, torch.Generator().manual_seed(0)
    order = torch.randperm(inputs, generator=rng)

    def paired(count: int, sign: int) -> Tensor:
        half = torch.randn(count, (inputs + 1) // 2, generator=rng).mul_(0.1)
        half *= torch.randn(half.shape, generator=rng).mul_(2).exp_().clamp_(max=100)  # or the sums would be exact
        return torch.cat([half, sign * half], 1)[:, order].to(device, dtype)

    matrix = paired(min(outputs, 257), -1)[torch.arange(outputs, device=device) % 257]
    multiply = product(matrix if contiguous else matrix.T.contiguous().T, matrix.new_zeros(outputs) if biased else None)
    del matrix  # a packed product has its own copy
    x = paired(max(rows), 1)
    whole = multiply(x)
    return all(torch.equal(multiply(x[-count:].clone()), whole[-count:]) for count in rows if count < len(x))


def can_pack(size: int) -> bool:
    return torch.backends.mkldnn.is_available() and free_memory(torch.device("cpu")) >= 1.5 * size


def cpu_products(model: nn.Module, dtype: torch.dtype) -> Products:
    """A user's weights stay beside the packed ones. graft's own give way to them."""
    weights = sum(weight.numel() for weight in model.parameters())
    freed = sum(weight.numel() for weight in model.parameters() if is_owned(weight)) * dtype.itemsize
    candidates: list[Product] = []
    if packed_dtype(dtype) == dtype and can_pack(weights * dtype.itemsize - freed):
        candidates.append(packed)
    if dtype != torch.float32 and can_pack(weights * 4 - freed):
        candidates.append(widened)
    return Products([*candidates, blocked])


def packed_dtype(dtype: torch.dtype) -> torch.dtype:
    """oneDNN also takes bfloat16 on processors where it only emulates it, at a third of float32's speed."""
    supported = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype if dtype == torch.bfloat16 and supported and torch.cpu._is_avx512_bf16_supported() else torch.float32
