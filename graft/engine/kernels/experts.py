"""Mixture-of-experts layers: tokens sorted by expert, and each token's experts added in their ranked order."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from graft.engine.kernels.single_copy import Matrices
from graft.models.weights import LentWeight

Grouped = Callable[[Tensor, Tensor], Tensor]  # takes rows sorted by expert, and the experts' bounds among them
GroupedProduct = Callable[[Tensor, Tensor | None], Grouped]  # from matrices [experts, outputs, inputs] and biases
ExpertLayer = Callable[[Tensor, Tensor | None, bool], Grouped]  # from a stack, its biases, and if it is transposed


def is_experts(module: nn.Module) -> bool:
    """Whether it keeps its experts stacked, as transformers does when they are not quantised."""
    down: Any = getattr(module, "down_proj", None)
    if type(down) not in (nn.Parameter, LentWeight):
        return False
    stacked = down.ndim == 3 and down.dtype.is_floating_point and down.itemsize > 1
    return stacked and hasattr(module, "is_transposed")


def one_by_one(experts: Matrices, x: Tensor, bounds: Tensor) -> Tensor:
    parts = x.split(bounds.diff().tolist())
    return torch.cat([experts[index](part) for index, part in enumerate(parts) if len(part)])


def experts_forward(module: Any, expert_layer: ExpertLayer) -> Callable[..., Tensor]:
    def layer(name: str) -> Grouped:
        biases = getattr(module, f"{name}_bias", None)
        return expert_layer(getattr(module, name), None if biases is None else biases.detach(), module.is_transposed)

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
