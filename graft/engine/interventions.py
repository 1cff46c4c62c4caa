"""What a graft does and where, and the one masked write that carries out any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from graft.errors import GraftError
from graft.records import Arm

Component = Literal["block", "attn", "mlp"]
_PARTS = {"attn": ("self_attn", "linear_attn", "attn", "attention", "self_attention"), "mlp": ("mlp", "feed_forward")}
NOWHERE = -1  # the tap of a token that is left alone


class Tap(NamedTuple):
    """A module whose output can be read and changed."""

    block: int
    component: Component = "block"

    def module(self, blocks: nn.ModuleList) -> nn.Module:
        if self.component == "block":
            return blocks[self.block]
        parts = dict(blocks[self.block].named_children())
        if name := next((name for name in _PARTS[self.component] if name in parts), None):
            return parts[name]
        raise GraftError(f"Block {self.block} of this model has no {self.component} module. Graft the block itself.")


class Place(NamedTuple):
    """Step 0 is the last prompt token, and `every` is that step and all later ones."""

    kind: Literal["step", "prompt", "every"] = "step"
    number: int = 0

    def positions(self, prompt_length: int) -> range:
        if self.kind == "prompt":
            return range(prompt_length)[self.number :][:1] if self.number >= -prompt_length else range(0)
        first = prompt_length - 1 + self.number
        return range(first, 1 << 31 if self.kind == "every" else first + 1)


LAST = Place()


@dataclass(frozen=True)
class Intervention:
    """With state h, vector v and strength s: `replace` gives h + s(v - h), so v itself at 1; `add` gives h + sv."""

    vector: str
    block: int
    operation: Literal["replace", "add"] = "replace"
    strength: float = 1.0
    component: Component = "block"
    place: Place = LAST

    @staticmethod
    def of(arm: Arm) -> "Intervention | None":
        return Intervention(arm.vector, arm.layer, strength=arm.strength) if arm.kind == "graft" else None

    @property
    def tap(self) -> Tap:
        return Tap(self.block, self.component)


class Write(NamedTuple):
    """An intervention resolved for one prompt: at these positions, h becomes keep * h + vector."""

    tap: Tap
    positions: range
    keep: float
    vector: Tensor  # [width], in float32 on the CPU


class Writes(NamedTuple):
    """The writes of a pass's tokens. Being tensors, they can change between the replays of a graph."""

    taps: Tensor  # [tokens]: an index into the runner's taps
    keeps: Tensor  # [tokens, 1]
    vectors: Tensor  # [tokens, width]

    @staticmethod
    def of(taps: Sequence[Tap], spans: Sequence[tuple[Write, slice]], tokens: int) -> "Writes":
        width = len(spans[0][0].vector)
        writes = Writes(torch.full((tokens,), NOWHERE), torch.zeros(tokens, 1), torch.zeros(tokens, width))
        for write, span in spans:
            writes.taps[span], writes.keeps[span], writes.vectors[span] = (
                taps.index(write.tap),
                write.keep,
                write.vector,
            )
        return writes

    def apply(self, tap: int, outputs: Tensor) -> None:
        """Edit `outputs` [tokens, width] in place."""
        taps, keeps, vectors = (part.to(outputs.device) for part in self)
        outputs.copy_(torch.where((taps == tap)[:, None], keeps * outputs + vectors, outputs))
