"""Mixture-of-experts layers: tokens sorted by expert, and each token's experts added in their ranked order."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from graft.engine.kernels.matmul import Products

Grouped = Callable[[Tensor, Tensor], Tensor]  # takes rows sorted by expert, and the experts' bounds among them
GroupedProduct = Callable[[Tensor, Tensor | None], Grouped]  # from matrices [experts, outputs, inputs] and biases


def is_experts(module: nn.Module) -> bool:
    """Whether it keeps its experts stacked, as transformers does when they are not quantised."""
    down = getattr(module, "down_proj", None)
    stacked = type(down) is nn.Parameter and down.ndim == 3 and down.dtype.is_floating_point and down.itemsize > 1
    return stacked and hasattr(module, "is_transposed")


def one_by_one(products: Products, matrices: Tensor, biases: Tensor | None) -> Grouped:
    experts = [products(matrix, None if biases is None else biases[i]) for i, matrix in enumerate(matrices)]

    def multiply(x: Tensor, bounds: Tensor) -> Tensor:
        parts = x.split(bounds.diff().tolist())
        return torch.cat([expert(part) for expert, part in zip(experts, parts, strict=True) if len(part)])

    return multiply


def experts_forward(module: Any, product: GroupedProduct) -> Callable[..., Tensor]:
    def layer(name: str) -> Grouped:
        matrices, biases = getattr(module, name).detach(), getattr(module, f"{name}_bias", None)
        return product(matrices.mT if module.is_transposed else matrices, None if biases is None else biases.detach())

    gated = getattr(module, "has_gate", True)
    up, down = layer("gate_up_proj" if gated else "up_proj"), layer("down_proj")
    activate = module._apply_gate if gated else module.act_fn
    finish = module.post_expert_norm if getattr(module, "has_post_expert_norm", False) else nn.Identity()

    def forward(x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        ranks = chosen.shape[1]
        experts, order = chosen.flatten().sort(stable=True)
        bounds = torch.searchsorted(experts, torch.arange(len(module.down_proj) + 1, device=x.device))
        out = finish(down(activate(up(x.index_select(0, order // ranks), bounds)), bounds))
        out = torch.empty_like(out).index_copy_(0, order, out).unflatten(0, (-1, ranks))
        total = out[:, 0] * weights[:, :1].float()
        for rank in range(1, ranks):
            total += out[:, rank] * weights[:, rank, None].float()
        return total.to(x.dtype)

    return forward
