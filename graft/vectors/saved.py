"""A vector that is given as numbers: one for any block, or one for each block."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from graft.errors import GraftError
from graft.vectors.definitions import Site
from graft.vectors.formats import as_float32, is_array

MOST_BLOCKS = 512  # a matrix with more rows is refused unread


@dataclass(frozen=True, eq=False)
class SavedVector:
    values: Tensor  # [width], or [blocks, width]
    metadata: Mapping[str, str] = field(default_factory=dict)  # of the safetensors file that it came from
    blocks: tuple[int, ...] | None = None  # the block of each row, where the source names them

    def __post_init__(self) -> None:
        if not self.values.isfinite().all():
            raise GraftError("A vector holds NaN or infinity. Keep it finite.")

    def __call__(self, site: Site, rng: torch.Generator) -> Tensor:
        return self.at(site.layer)

    @property
    def width(self) -> int:
        return self.values.shape[-1]

    def has(self, block: int) -> bool:
        return self.values.ndim == 1 or block in self.row_blocks

    @property
    def row_blocks(self) -> Sequence[int]:
        return self.blocks or range(len(self.values))

    def at(self, block: int) -> Tensor:
        return self.values if self.values.ndim == 1 else self.values[self.row_blocks.index(block)]


def is_by_block(content: Any) -> bool:
    """Whether `content` is a dict whose keys are blocks' numbers."""
    return isinstance(content, Mapping) and bool(content) and all(re.fullmatch(r"-?\d+", str(key)) for key in content)


def holds_vector(content: Any) -> bool:
    """Whether `content` is an array, or has one for each block, in a list or under the block's number."""
    if is_by_block(content):
        return all(map(is_array, content.values()))
    if isinstance(content, list | tuple):
        return bool(content) and all(map(is_array, content))
    return is_array(content)


def rows_of(shape: Sequence[int]) -> int | None:
    """Count the rows of an array, less any dimensions of size 1. It is None for what is no vector or matrix."""
    if 0 in shape or sum(size != 1 for size in shape[:-1]) > 1:
        return None
    return math.prod(shape[:-1])


def check_shape(content: Any) -> None:
    """Refuse what `saved_vector` cannot take, without reading it."""
    if is_array(content):
        rows = rows_of(content.shape)
        if rows is None or rows > MOST_BLOCKS:
            raise GraftError(
                f"A tensor of shape {tuple(content.shape)} is neither one vector nor one row for each block. "
                "To take one row of a matrix, write FILE:ROW."
            )
        return
    if is_by_block(content) and (lowest := min(map(int, content))) < 0:
        raise GraftError(f"There is no block {lowest}. Count blocks from 0.")
    shapes = [tuple(array.shape) for array in (content.values() if is_by_block(content) else content)]
    for shape in shapes:
        if rows_of(shape) != 1 or shape[-1] != shapes[0][-1]:
            raise GraftError(f"One block's tensor has shape {shape}. Give each block one vector, all of one width.")


def saved_vector(content: Any, metadata: Mapping[str, str]) -> SavedVector:
    """Read what `holds_vector` and `check_shape` have passed."""
    if is_array(content):
        rows = as_float32(content[:]).reshape(-1, content.shape[-1])
        return SavedVector(rows.squeeze(0), metadata)
    if is_by_block(content):
        keys = sorted(content, key=int)
        return SavedVector(_stacked([content[key] for key in keys]), metadata, tuple(map(int, keys)))
    return SavedVector(_stacked(content).squeeze(0), metadata)


def _stacked(arrays: Sequence[Any]) -> Tensor:
    return torch.stack([as_float32(array[:]).reshape(-1) for array in arrays])
