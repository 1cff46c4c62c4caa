"""The modules that a graft can change."""

from collections.abc import Iterable
from typing import NamedTuple

from torch import nn

from graft.edits import Component, Edit
from graft.errors import GraftError

_PARTS = {
    "attn": ("self_attn", "linear_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}


class Tap(NamedTuple):
    """A block's output, or what its attention or MLP adds to the residual stream. It can be read and changed."""

    block: int
    component: Component = "block"

    @staticmethod
    def of(edit: Edit) -> "Tap":
        return Tap(edit.layer, edit.component)

    def name_in(self, block: nn.Module) -> str | None:
        """That of the block's attention or MLP module, if it has one."""
        parts = dict(block.named_children())
        return next((name for name in _PARTS[self.component] if name in parts), None)

    def check_module(self, blocks: nn.ModuleList) -> None:
        if self.component != "block" and not self.name_in(blocks[self.block]):
            raise GraftError(
                f"Block {self.block} of this model has no {self.component} module. Graft the block itself."
            )


def as_taps(taps: Iterable[int | Tap]) -> tuple[Tap, ...]:
    """A number is a block's output."""
    return tuple(dict.fromkeys(tap if isinstance(tap, Tap) else Tap(tap) for tap in taps))
