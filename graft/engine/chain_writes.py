"""What one chain's edit writes at each of its blocks."""

import copy

import torch
from torch import Tensor

from graft.edits import RANDOM, Edit
from graft.engine.sites import Sites
from graft.models.taps import Tap
from graft.vectors.definitions import lookup, positions_of
from graft.vectors.saved import SavedVector
from graft.vectors.writes import Write


class ChainWrites:
    """Each block's write is fixed, live or unresolved.

    An edit of the prompt changes the states that its later blocks see. A vector that reads those is unresolved until
    the chain's own pass over the prompt gets there.
    """

    def __init__(self, sites: Sites, edit: Edit) -> None:
        first = sites.write(edit.at(edit.layer))
        self.positions = first.positions
        self.fixed: dict[Tap, Write] = {}
        self.live: dict[Tap, Write] = {}
        self.unresolved: dict[Tap, Edit] = {}
        self._table: Tensor | None = None
        self._add(first)
        in_prompt = self.positions.start < len(sites.prompt)
        for tap in Tap.all_of(edit)[1:]:
            here = edit.at(tap.block)
            write = sites.constant_write(here, stale=True) if in_prompt else sites.write(here)
            if write:
                self._add(write)
            else:
                self.unresolved[tap] = here

    @staticmethod
    def of(sites: Sites, edit: Edit, reusable: dict[Edit, "ChainWrites"]) -> "ChainWrites":
        """A saved vector is the same for every prompt, so its writes are worked out once and kept in `reusable`."""
        length = len(sites.prompt)
        positions = positions_of(edit, length, sites.around)
        is_saved = isinstance(lookup(edit.base_vector), SavedVector) and not edit.vector.startswith(RANDOM)
        if not is_saved or edit.place.kind == "token" or positions == range(length - 1, length):
            return ChainWrites(sites, edit)
        if edit not in reusable:
            reusable[edit] = ChainWrites(sites, edit)
            reusable[edit].table()  # which its copies then share
        writes = copy.copy(reusable[edit])
        writes.positions = positions
        return writes

    def table(self) -> Tensor:
        """Return the rows of the fixed writes, in their order."""
        if self._table is None:
            self._table = torch.stack([write.row for write in self.fixed.values()])
        return self._table

    def resolve(self, sites: Sites, tap: Tap, start: int, inputs: Tensor, outputs: Tensor) -> Write:
        """Return the tap's write, given the chain's own states there, from `start` to the prompt's end at least."""
        if tap in self.unresolved:
            self._add(sites.arriving(tap, start, inputs, outputs).write(self.unresolved[tap]))
            del self.unresolved[tap]
        return self.live.get(tap) or self.fixed[tap]

    def _add(self, write: Write) -> None:
        (self.live if write.live else self.fixed)[write.tap] = write
        self._table = None
