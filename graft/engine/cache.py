"""A preallocated cache that the chains of a problem share: keys and values in pages, recurrent states in slots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.models.hardware import upload

PAGE = 32  # tokens
SCRATCH = 0  # the slot of every sequence that has none: it takes the writes of idle rows


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class KeyShape(NamedTuple):
    heads: int
    key_width: int
    value_width: int


@dataclass(frozen=True)
class CacheShape:
    keys: tuple[KeyShape, ...]  # one for each block that writes keys and values
    states: tuple[tuple[int, ...], ...]  # of one sequence's recurrent and convolution states, in float32
    dtype: torch.dtype
    device: torch.device

    @property
    def bytes_per_token(self) -> int:
        return max(sum(heads * (key + value) for heads, key, value in self.keys) * self.dtype.itemsize, 1)

    @property
    def bytes_per_slot(self) -> int:
        return 4 * sum(map(math.prod, self.states))


@dataclass(slots=True)
class PageTable:
    """One sequence's pages, of which the first `length` tokens are filled, and its state after those."""

    pages: list[int] = field(default_factory=list)
    length: int = 0
    slot: int = SCRATCH


class _Units:
    """Slices of `pools` along `dim`, counted by reference and copied on write."""

    def __init__(self, pools: Sequence[Tensor], dim: int, numbers: range) -> None:
        self.pools, self.dim = pools, dim
        self.users = [0] * numbers.stop
        self.free = list(reversed(numbers))
        self._blank: set[int] = set()
        self._copies: dict[int, int] = {}  # new unit -> its source

    def blank(self) -> int:
        unit = self._take()
        self._blank.add(unit)
        return unit

    def copy(self, source: int) -> int:
        unit = self._take()
        self._copies[unit] = self._copies.get(source, source)
        self.drop(source)
        return unit

    def drop(self, unit: int) -> None:
        self.users[unit] -= 1
        if not self.users[unit]:
            self.free.append(unit)
            self._copies.pop(unit, None)
            self._blank.discard(unit)

    def flush(self, device: torch.device) -> None:
        if self._copies:
            new, old = upload(np.array([list(self._copies), list(self._copies.values())]), device)
            for pool in self.pools:
                pool.index_copy_(self.dim, new, pool.index_select(self.dim, old))
            self._copies.clear()
        if self._blank:
            # States start at 0. An unfilled key gets weight 0, which would not cancel a stray NaN.
            blank = upload(np.array(list(self._blank)), device)
            for pool in self.pools:
                pool.index_fill_(self.dim, blank, 0)
            self._blank.clear()

    def _take(self) -> int:
        unit = self.free.pop()
        self.users[unit] = 1
        return unit


class PagedCache:
    """The attention decides a page's inner layout. Left untouched, a CPU page or slot costs no memory."""

    def __init__(self, shape: CacheShape, tokens: int, slots: int = 0) -> None:
        count = pages_for(tokens)
        self.capacity, self.device, self.recurrent = count * PAGE, shape.device, bool(shape.states)
        pools, pairs = [], {}
        for kind in dict.fromkeys(shape.keys):  # blocks of one shape share a tensor, so that one call copies a page
            size = shape.keys.count(kind), kind.heads, count
            pools += [torch.empty(*size, PAGE * width, dtype=shape.dtype, device=self.device) for width in kind[1:]]
            pairs[kind] = zip(*pools[-2:], strict=True)
        self.layers = [next(pairs[kind]) for kind in shape.keys]  # keys and values: [heads, pages, PAGE * width]
        self.states = [torch.empty(slots + 1, *size, dtype=torch.float32, device=self.device) for size in shape.states]
        for state in self.states:
            state[SCRATCH] = 0
        self._pages = _Units(pools, 2, range(count))
        self._slots = _Units(self.states, 0, range(1, slots + 1))

    @property
    def free_pages(self) -> int:
        return len(self._pages.free)

    @property
    def free_slots(self) -> float:
        return len(self._slots.free) if self.recurrent else math.inf

    def unshared_pages(self, table: PageTable) -> int:
        """Count the pages that releasing `table` would free."""
        return sum(self._pages.users[page] == 1 for page in table.pages)

    def fork(self, table: PageTable, length: int | None = None) -> PageTable:
        """A sequence that shares the first `length` tokens of `table`. A recurrent state forks only at its end."""
        length = table.length if length is None else length
        assert length == table.length or not self.recurrent
        pages = table.pages[: pages_for(length)]
        for page in pages:
            self._pages.users[page] += 1
        slot = table.slot if length else SCRATCH
        if slot:
            self._slots.users[slot] += 1
        return PageTable(pages, length, slot)

    def release(self, table: PageTable) -> None:
        for page in table.pages:
            self._pages.drop(page)
        if table.slot:
            self._slots.drop(table.slot)
        table.pages, table.length, table.slot = [], 0, SCRATCH

    def reserve(self, table: PageTable, tokens: int) -> bool:
        """Make room for `tokens` more, or change nothing and return False."""
        pages, current = table.pages, table.length // PAGE
        shared = current < len(pages) and self._pages.users[pages[current]] > 1
        fresh = max((table.length + tokens - 1) // PAGE + 1 - len(pages), 0)
        needs_slot = self.recurrent and self._slots.users[table.slot] != 1
        if fresh + shared > len(self._pages.free) or (needs_slot and not self._slots.free):
            return False
        if shared:
            pages[current] = self._pages.copy(pages[current])
        if fresh:
            pages += [self._pages.blank() for _ in range(fresh)]
        if needs_slot:
            table.slot = self._slots.copy(table.slot) if table.slot else self._slots.blank()
        return True

    def flush(self) -> None:
        """Carry out the copies and clearings that `reserve` noted, all at once."""
        self._pages.flush(self.device)
        self._slots.flush(self.device)
