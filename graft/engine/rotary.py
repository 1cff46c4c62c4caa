"""Phi's `longrope`: once a text outgrows a set length, every position of it takes another rotary table.

An uncached pass does that by itself. A cached chain must be computed again from its start, at the switch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def switch_length(config: Any) -> int | None:
    """The longest text that has the short table."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return int(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else None


def choose_by_token(model: Any, switch: int, is_long: Callable[[], Tensor]) -> None:
    """Let short and long texts share a pass. `is_long` gives the current pass's [tokens] flags."""

    def wrapped(tables: Callable[..., tuple[Tensor, Tensor]]) -> Callable[..., tuple[Tensor, ...]]:
        def forward(x: Tensor, position_ids: Tensor) -> tuple[Tensor, ...]:
            # The module picks its table by the highest position that it is shown.
            short = tables(x, position_ids.clamp(max=switch - 1))
            long = tables(x, torch.cat([position_ids, torch.full_like(position_ids[:, :1], switch)], 1))
            flags = is_long().to(x.device)[:, None]
            return tuple(torch.where(flags, far[:, :-1], near) for near, far in zip(short, long, strict=True))

        return forward

    for module in model.modules():
        if getattr(module, "rope_type", None) == "longrope":
            module.forward = wrapped(module.forward)
