"""Gives the leaf modules of a private copy other arithmetic. Its blocks stay transformers' own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from graft.engine.kernels import batch_invariant
from graft.engine.kernels.experts import Grouped, GroupedProduct, experts_forward, is_experts, one_by_one
from graft.engine.kernels.matmul import Multiply, Products
from graft.engine.kernels.single_copy import Matrices, lendable
from graft.models.quantised import is_quantised

_SIBLINGS = ("q_proj", "k_proj", "v_proj")
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "SiLU": batch_invariant.silu,
    "SiLUActivation": batch_invariant.silu,
    "GELUTanh": partial(batch_invariant.gelu, approximate="tanh"),
}


def is_placed(module: nn.Module) -> bool:
    """Whether accelerate moves its weights or inputs, in a forward of its own."""
    return hasattr(module, "_hf_hook")


def _is_linear(module: nn.Module | None) -> bool:
    return module is not None and type(module) in (nn.Linear, Conv1D) and not is_placed(module)


def _bias(source: Any) -> Tensor | None:
    bias = getattr(source, "bias", None)
    return None if bias is None else bias.detach()


def _shape(source: Any) -> tuple[int, int]:
    """Its outputs and its inputs."""
    rows, columns = source.weight.shape
    return (columns, rows) if isinstance(source, Conv1D) else (rows, columns)


def _joined_bias(sources: Sequence[Any]) -> Tensor | None:
    biases = [_bias(source) for source in sources]
    if not (present := [bias for bias in biases if bias is not None and bias.any()]):
        return None
    zeros = [present[0].new_zeros(_shape(source)[0]) for source in sources]
    return torch.cat([zero if bias is None else bias for zero, bias in zip(zeros, biases, strict=True)])


def _over_rows(multiply: Multiply, x: Tensor) -> Tensor:
    *rows, width = x.shape
    return multiply(x.reshape(-1, width)).view(*rows, -1)


class _Fused:
    """Projections of one input as a single product, which the first of them to be called computes for all."""

    def __init__(self, matrices: Matrices) -> None:
        self.widths = matrices.widths
        self.multiply = matrices.multiply
        self.input: Tensor | None = None
        self.outputs: dict[int, Tensor] = {}

    def part(self, index: int, x: Tensor) -> Tensor:
        if x is not self.input or index not in self.outputs:
            self.input, self.outputs = x, dict(enumerate(_over_rows(self.multiply, x).split(self.widths, -1)))
        output = self.outputs.pop(index)
        if not self.outputs:
            self.input = None
        return output


def swap_products(model: nn.Module, products: Products, grouped: GroupedProduct | None = None) -> dict[int, Multiply]:
    """Returns the products for routers, which call `F.linear` themselves, by the id of their weight.

    Without a `grouped` product, experts are multiplied one by one.
    """
    spare = lendable(model)

    def matrices(sources: Sequence[Any], bias: Tensor | None) -> Matrices:
        weights = [source.weight for source in sources]
        lends = all(id(weight) in spare for weight in weights)
        return Matrices(products, weights, bias, isinstance(sources[0], Conv1D), lends)

    def expert_layer(stack: Tensor, biases: Tensor | None, transposed: bool) -> Grouped:
        if grouped:
            return grouped(stack.detach().mT if transposed else stack.detach(), biases)
        return partial(one_by_one, Matrices(products, [stack], biases, transposed, id(stack) in spare))

    routers: dict[int, Multiply] = {}
    fused: set[nn.Module] = set()
    for module in model.modules():
        siblings: list[Any] = [getattr(module, name, None) for name in _SIBLINGS]
        if products.copies_weights and all(map(_is_linear, siblings)) and _same_input(siblings):
            product = _Fused(matrices(siblings, _joined_bias(siblings)))
            for index, sibling in enumerate(siblings):
                sibling.forward = partial(product.part, index)
            fused.update(siblings)
        elif module in fused or isinstance(module, nn.Embedding):
            continue
        elif _is_linear(module):
            module.forward = partial(_over_rows, matrices([module], _bias(module)).multiply)
        elif is_experts(module) and not is_placed(module):
            module.forward = experts_forward(module, expert_layer)
        elif isinstance(module, nn.Linear | Conv1D) or is_quantised(module) or "Experts" in type(module).__name__:
            products.invariant = False  # quantised or offloaded, and left as it is
        elif getattr(module._parameters.get("weight"), "ndim", 0) == 2 and not is_placed(module):
            router: Any = module.weight
            routers[id(router)] = partial(_over_rows, products(router.detach(), _bias(module)))
    return routers


def _same_input(linears: Sequence[Any]) -> bool:
    return len({(type(linear), _shape(linear)[1]) for linear in linears}) == 1


def swap_activations(model: nn.Module) -> None:
    """The commonest ones, so that most models need no `BatchInvariantMode`, which slows every call."""
    for module in model.modules():
        if type(module).__name__ in _ACTIVATIONS and not is_placed(module):
            module.forward = _ACTIVATIONS[type(module).__name__]
