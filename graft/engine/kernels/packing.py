"""Where a step's tokens, packed into one sequence, belong in the cache."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.engine.cache import SCRATCH, PageTable
from graft.models.hardware import upload

IDLE = -1  # the position of a token that only fills its bucket


def bucket(rows: int) -> int:
    """The next of the few sizes that a device's steps come in. Each has its graph, and its check at load."""
    return max(1 << (rows - 1).bit_length(), 16) if rows < 128 else -(-rows // 128) * 128


def page_matrix(tables: Sequence[PageTable]) -> np.ndarray:
    """A short table repeats a page of its own, which is masked and known to be finite."""
    sizes = np.array([len(table.pages) for table in tables])
    flat = np.fromiter(chain.from_iterable([table.pages for table in tables]), np.int64)
    return flat[(sizes.cumsum() - sizes)[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)]


class Packing(NamedTuple):
    positions: Tensor  # [tokens]
    owners: Tensor  # [tokens]: each one's sequence
    starts: Tensor  # [sequences]: each one's first token
    counts: Tensor  # [sequences]
    slots: Tensor  # [sequences]
    pages: Tensor  # [sequences, most pages]

    @staticmethod
    def of(tables: Sequence[PageTable], added: Sequence[int], idle: int = 0) -> "Packing":
        """Sequence i adds `added[i]` tokens to `tables[i]`. One more sequence holds the `idle` tokens."""
        tables = [*tables, PageTable([0], 0, SCRATCH)] if idle else tables
        counts = np.array([*added, idle] if idle else added)
        starts = counts.cumsum() - counts
        owners = np.repeat(np.arange(len(tables)), counts)
        positions = np.arange(len(owners)) + (np.array([table.length for table in tables]) - starts)[owners]
        positions[len(owners) - idle :] = IDLE
        slots = np.array([table.slot for table in tables])
        return Packing(*map(torch.from_numpy, (positions, owners, starts, counts, slots, page_matrix(tables))))

    def to(self, device: torch.device) -> "Packing":
        return Packing(*(upload(part, device) for part in self))
