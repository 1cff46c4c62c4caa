"""The modules that a graft can change, and the one masked write that carries out any graft."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from graft.errors import GraftError
from graft.records import Arm, Component

_PARTS = {
    "attn": ("self_attn", "linear_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}
NOWHERE = -1  # the tap of a token that is left alone


class Tap(NamedTuple):
    """A block's output, or what its attention or MLP adds to the residual stream. It can be read and changed."""

    block: int
    component: Component = "block"

    @staticmethod
    def of(arm: Arm) -> "Tap":
        return Tap(arm.layer, arm.component)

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


class Write(NamedTuple):
    """A graft resolved for one prompt: at these positions, h becomes keep * h + vector.

    A vector that reads a state not yet computed is `live`: the host works it out in the middle of the pass.
    """

    tap: Tap
    positions: range
    keep: float
    vector: Tensor  # [width], in float32 on the CPU
    live: Callable[[int, Tensor, Tensor], Tensor] | None = None  # the new h, from a position, its input and h

    def result(self, positions: Sequence[int], inputs: Tensor, outputs: Tensor) -> Tensor:
        """What the module's [positions, width] outputs become."""
        if self.live:
            return torch.stack([self.live(*moment) for moment in zip(positions, inputs, outputs, strict=True)])
        return (self.keep * outputs.float() + self.vector.to(outputs.device)).to(outputs.dtype)


class Writes(NamedTuple):
    """The writes of a pass's tokens. Being tensors, they can change between the replays of a graph."""

    taps: Tensor  # [tokens]: an index into the runner's taps
    keeps: Tensor  # [tokens, 1]
    vectors: Tensor  # [tokens, width]

    @staticmethod
    def of(taps: Sequence[Tap], spans: Sequence[tuple[Write, slice]], tokens: int) -> "Writes":
        width = len(spans[0][0].vector)
        writes = Writes(torch.full((tokens,), NOWHERE), torch.zeros(tokens, 1), torch.zeros(tokens, width))
        rows = torch.tensor([row for _, span in spans for row in range(span.start, span.stop)])
        each = [write for write, span in spans for _ in range(span.start, span.stop)]
        writes.taps[rows] = torch.tensor([taps.index(write.tap) for write in each])
        writes.keeps[rows, 0] = torch.tensor([write.keep for write in each])
        writes.vectors[rows] = torch.stack([write.vector for write in each])
        return writes

    def apply(self, tap: int, outputs: Tensor) -> None:
        """Edit `outputs` [tokens, width] in place."""
        taps, keeps, vectors = (part.to(outputs.device) for part in self)
        outputs.copy_(torch.where((taps == tap)[:, None], keeps * outputs + vectors, outputs))
