"""What each operation makes of a state, given its vector."""

from typing import NamedTuple

import torch
from torch import Tensor

from graft.edits import Edit
from graft.errors import GraftError


class Affine(NamedTuple):
    """Any operation with its vector fixed: h becomes keep * h + (gain - drop * h.v) * v."""

    keep: float
    gain: float
    drop: float
    vector: Tensor  # [width], in float32

    @staticmethod
    def of(edit: Edit, vector: Tensor) -> "Affine":
        if edit.operation == "ablate":
            return Affine(1.0, 0.0, edit.strength, _unit(edit, vector))
        if edit.operation == "clamp":
            return Affine(1.0, edit.strength, 1.0, _unit(edit, vector))
        keep = 1.0 if edit.operation == "add" else 1.0 - edit.strength
        return Affine(keep, 1.0, 0.0, edit.strength * vector)


def affine(states: Tensor, keep: Tensor | float, gain: Tensor | float, drop: Tensor | float, vector: Tensor) -> Tensor:
    """Apply an `Affine` to `states` [..., width] in float32. Each row may have its own, with numbers of [rows, 1]."""
    wide = states.float()
    along = (wide * vector).sum(-1, keepdim=True)  # a matrix product would round by the number of rows
    return (keep * wide + (gain - drop * along) * vector).to(states.dtype)


def edited(edit: Edit, states: Tensor, vector: Tensor) -> Tensor:
    """Return what `edit` makes of `states` [..., width], given its `vector` [width]. Neither is altered."""
    vector = vector.to(states.device, torch.float32)
    if edit.operation != "replace":
        return affine(states, *Affine.of(edit, vector))
    if edit.strength == 1:
        return vector.expand_as(states).to(states.dtype, copy=True)
    return torch.lerp(states.float(), vector, edit.strength).to(states.dtype)


def _unit(edit: Edit, vector: Tensor) -> Tensor:
    largest = vector.abs().max()
    if largest == 0:
        raise GraftError(
            f"Vector {edit.base_vector!r} is zero at block {edit.layer}, so {edit.graft!r} has no direction to "
            f"{edit.operation}. Use another vector, or another block."
        )
    scaled = vector / largest  # whose squares neither overflow nor vanish
    unit: Tensor = scaled / scaled.norm()
    return unit
