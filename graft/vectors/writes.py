"""The one masked write that carries out any graft."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from graft.models.taps import Tap

NOWHERE = -1  # the tap of a token that is left alone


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
