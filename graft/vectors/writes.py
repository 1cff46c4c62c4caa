"""The one masked write that carries out any graft."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from graft.models.taps import Tap
from graft.vectors.operations import affine

NOWHERE = -1  # the table row of a token that is left alone
NUMBERS = 3  # keep, gain and drop, which come before the vector in a table's row
Live = Callable[[int, Tensor, Tensor], Tensor]  # the new h, from a position, its input and h


class Write(NamedTuple):
    """One block's graft, resolved for one prompt: at these positions, h becomes keep * h + (gain - drop * h.v) * v.

    A vector that reads a state not yet computed is `live`: the host works it out in the middle of the pass.
    """

    tap: Tap
    positions: range
    keep: float
    vector: Tensor  # [width], in float32 on the CPU
    live: Live | None = None
    gain: float = 1.0
    drop: float = 0.0

    @property
    def row(self) -> Tensor:
        """Its row of a table, for `write_rows`."""
        return torch.cat([self.vector.new_tensor([self.keep, self.gain, self.drop]), self.vector])

    def result(self, positions: Sequence[int], inputs: Tensor, outputs: Tensor) -> Tensor:
        """What the module's [positions, width] outputs become."""
        if self.live:
            return torch.stack([self.live(*moment) for moment in zip(positions, inputs, outputs, strict=True)])
        return affine(outputs, self.keep, self.gain, self.drop, self.vector.to(outputs.device))


class Writes(NamedTuple):
    """The writes of a pass's tokens. Being tensors, they can change between the replays of a graph."""

    rows: Tensor  # [the runner's taps, tokens]: a row of the table, or NOWHERE
    table: Tensor  # [writes, NUMBERS + the widest tap's width]


def write_rows(outputs: Tensor, rows: Tensor, table: Tensor) -> None:
    """Edit `outputs` [tokens, width] in place, each by its row of `table`."""
    rows = rows.to(outputs.device)
    own = table.to(outputs.device).index_select(0, rows.clamp(min=0))
    keep, gain, drop = own[:, :NUMBERS].split(1, dim=1)
    new = affine(outputs, keep, gain, drop, own[:, NUMBERS : NUMBERS + outputs.shape[1]])
    outputs.copy_(torch.where((rows != NOWHERE)[:, None], new, outputs))
