"""Weights that are in memory once: packed while the engine multiplies by them, and dense while anything else does."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from graft.engine.kernels.matmul import Multiply, Packed, Products
from graft.models.weights import give_back, is_owned, lend, trim_heap

_LARGE = 1 << 20  # elements, for which it pays to trim the heap


def lendable(model: nn.Module) -> set[int]:
    """The ids of the weights that a product may take. A user's must stay, and so must one that is an embedding too."""
    weights = [weight for _, weight in model.named_parameters(remove_duplicate=False)]
    uses = Counter(id(weight) for weight in weights if is_owned(weight))
    return {key for key, count in uses.items() if count == 1}


class Matrices:
    """The product of `weights` joined along their outputs, or one product an expert if they are stacks.

    Packing loses no bit, so a plain pass gives the same values before and after. It changes the layout back, and
    the engine's next step changes it again, so passes and steps are best not interleaved.
    """

    def __init__(
        self, products: Products, weights: Sequence[Tensor], bias: Tensor | None, transposed: bool, lends: bool
    ) -> None:
        self.weights = weights
        self.transposed = transposed  # whether a weight is [inputs, outputs]
        self.lends = lends
        self.stacked = weights[0].ndim == 3
        self.biases: list[Tensor | None] = [bias]
        if self.stacked:
            self.biases = [None] * len(weights[0]) if bias is None else list(bias)
        self.widths = [weight.shape[-1 if transposed else -2] for weight in weights]
        self._multiplies: list[Multiply] = []
        matrices = self._matrices()
        self.product = products.choose(matrices[0], bias is not None)
        self._pack(matrices)

    def __getitem__(self, index: int) -> Multiply:
        if not self._multiplies:
            self._pack(self._matrices())
        return self._multiplies[index]

    def multiply(self, x: Tensor) -> Tensor:
        return self[0](x)

    def _matrices(self) -> list[Tensor]:
        parts = [weight.detach().mT if self.transposed else weight.detach() for weight in self.weights]
        joined = torch.cat(parts, -2) if len(parts) > 1 else parts[0]
        return list(joined) if self.stacked else [joined]

    @torch.inference_mode(False)
    def _pack(self, matrices: list[Tensor]) -> None:
        self._multiplies = list(map(self.product, matrices, self.biases))
        matrices.clear()
        if self.lends and isinstance(self._multiplies[0], Packed):
            for weight in self.weights:
                lend(weight, self._unpack)
            self._trim()

    @torch.inference_mode(False)
    def _unpack(self) -> None:
        with torch._C.DisableTorchFunction():  # a mode that is open is meant for the model's arithmetic
            matrices = [packed.unpack() for packed in self._multiplies if isinstance(packed, Packed)]
            joined = torch.stack(matrices) if self.stacked else matrices[0]
            for weight, part in zip(self.weights, joined.split(self.widths, -2), strict=True):
                give_back(weight, part.mT.contiguous() if self.transposed else part)
        self._multiplies = []
        self._trim()

    def _trim(self) -> None:
        if self.weights[0].numel() > _LARGE:
            trim_heap()
