"""All that carries information from one token to another: attention, a short convolution, and a recurrence."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.engine.cache import PAGE, PagedCache
from graft.engine.kernels.packing import Packing

# torch gives no more elements than this to one thread, so that no row is split between vector and scalar code.
_UNSPLIT = 32768


class AttentionParams(NamedTuple):
    """How one block attends."""

    scale: float
    window: int | None
    cap: float | None  # on the scores
    sinks: Tensor | None  # [heads]: the score of a key that has no value


class _Timetable(NamedTuple):
    """A step's sequences, longest first so that those with a token left are always the first few, and then by slot."""

    slots: Tensor
    by_time: Tensor  # their first tokens, then their second, and so on
    alive: list[int]  # how many there are of each


@dataclass(slots=True)
class _Run:
    """Recurrent states that lie side by side, so that one call updates them all."""

    start: int  # the first one's place in the timetable
    home: int  # and where it lies
    size: int = 1


class _Layout(NamedTuple):
    rows: Tensor  # [sequences, heads * key width]: the rows of each state, for `weighted_sums`
    bounds: Tensor  # where each head's rows begin
    runs: list[_Run]


class Mixer(ABC):
    """An instance serves one step: it works out its indices once, and every block reuses them."""

    def __init__(self, cache: PagedCache, packing: Packing) -> None:
        self.cache = cache
        self.planned = packing  # where the caller made it, which for torch's kernels is the host
        self.packing = packing.to(cache.device)
        self._windows: dict[int, tuple[Tensor, Tensor]] = {}
        self._layouts: dict[torch.Size, _Layout] = {}

    @abstractmethod
    def store(self, layer: int, k: Tensor, v: Tensor) -> None:
        """Takes [heads, tokens, width]."""

    @abstractmethod
    def attend(self, layer: int, q: Tensor, params: AttentionParams) -> Tensor:
        """Takes [heads, tokens, width]; gives [tokens, heads, width]."""

    @cached_property
    def places(self) -> tuple[Tensor, Tensor]:
        """Each token's page, and its place there."""
        at = self.packing.positions
        return self.packing.pages[self.packing.owners, at // PAGE], at % PAGE

    def convolve(self, state: int, x: Tensor, weight: Tensor) -> Tensor:
        """A causal convolution of `x` [tokens, channels] with `weight` [channels, taps], in float32."""
        history, taps = self.cache.states[state], weight.shape[1]
        if taps not in self._windows:
            self._windows[taps] = self._window(taps)
        window, kept = self._windows[taps]
        tape = torch.cat([x.float(), history.index_select(0, self.packing.slots).flatten(0, 1)])
        history.index_copy_(0, self.packing.slots, tape.index_select(0, kept).unflatten(0, (-1, taps - 1)))
        weights = weight.T.float().contiguous()
        out = tape[: len(x)] * weights[-1]
        for tap in range(taps - 1):
            out += tape.index_select(0, window[tap]).mul_(weights[tap])
        return out

    def _window(self, taps: int) -> tuple[Tensor, Tensor]:
        """The rows of the tape that each token reads, [taps, tokens], and those that the next step needs."""
        _, owners, starts, counts, *_ = self.packing
        back = torch.arange(1 - taps, 1, device=owners.device)[:, None] + torch.arange(
            len(owners), device=owners.device
        )
        within = back - starts[owners]
        window = torch.where(within >= 0, back, len(owners) + (owners + 1) * (taps - 1) + within)
        return window, window[1:].index_select(1, starts + counts - 1).T.flatten()

    def recur(self, state: int, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor) -> Tensor:
        """The gated delta rule, a token at a time, so that a prompt rounds alike however it is split.

        All are float32: `q`, `k` and `v` are [tokens, heads, width], `decay` and `beta` [tokens, heads].
        """
        pool, timetable = self.cache.states[state], self._timetable
        if pool.shape not in self._layouts:
            self._layouts[pool.shape] = _layout(timetable, pool)
        rows, bounds, runs = self._layouts[pool.shape]
        heads = v.shape[1]

        q, k, v, decay, beta = (x.index_select(0, timetable.by_time) for x in (q, k, v, decay, beta))
        q, k = (x.mul_((x * x).sum(-1, keepdim=True).add_(1e-6).rsqrt_()) for x in (q, k))
        q.mul_(q.shape[-1] ** -0.5)
        overlap = (q * k).sum(-1, keepdim=True)
        q, k, overlap = (x.repeat_interleave(heads // x.shape[1], 1) for x in (q, k, overlap))
        inputs = q, k, v, decay[..., None], beta[..., None], overlap
        moments = zip(*(x.split_with_sizes(timetable.alive) for x in inputs), strict=True)

        # A CPU updates the states where they lie, a run at a time while it is in cache. A device gathers them.
        in_place = pool.device.type == "cpu"
        states = pool if in_place else pool.index_select(0, timetable.slots)

        outputs = []
        for alive, (queries, keys, values, fade, strength, overlaps) in zip(timetable.alive, moments, strict=True):
            bags = rows[:alive].view(-1), bounds[: alive * heads + 1]
            held, seen = (weighted_sums(states, *bags, x).view(alive, heads, -1).mul_(fade) for x in (keys, queries))
            change = values.sub_(held).mul_(strength)
            outputs.append(seen.add_(overlaps * change))
            sizes = [min(run.size, alive - run.start) for run in runs if run.start < alive]
            parts = (x.split_with_sizes(sizes) for x in (fade[..., None], keys[..., None], change[..., None, :]))
            for run, size, own_fades, own_keys, own_changes in zip(runs, sizes, *parts, strict=False):
                states[run.home : run.home + size].mul_(own_fades).addcmul_(own_keys, own_changes)
        if not in_place:
            pool.index_copy_(0, timetable.slots, states)
        return torch.empty_like(v).index_copy_(0, timetable.by_time, torch.cat(outputs))

    @cached_property
    def _timetable(self) -> _Timetable:
        slots, counts, starts = self.planned.slots.numpy(), self.planned.counts.numpy(), self.planned.starts.numpy()
        order = np.lexsort((slots, -counts))
        offsets = np.arange(counts.max())[:, None]
        alive = counts[order] > offsets
        by_time = (starts[order] + offsets)[alive]
        device = self.cache.device
        return _Timetable(
            slots=torch.from_numpy(slots[order]).to(device),
            by_time=torch.from_numpy(by_time).to(device),
            alive=alive.sum(1).tolist(),
        )


def _layout(timetable: _Timetable, pool: Tensor) -> _Layout:
    """Work out where the sequences' states will lie: in `pool` on a CPU, and gathered in their order on a device."""
    _, heads, width, _ = pool.shape
    sequences = len(timetable.slots)
    indices = partial(torch.arange, dtype=torch.int32, device=pool.device)
    if pool.device.type == "cpu":
        homes = timetable.slots.int()
        runs = _runs(homes.tolist(), longest=_UNSPLIT // pool[0].numel())
    else:
        homes = indices(sequences)
        runs = [_Run(0, 0, sequences)]
    rows = homes[:, None] * (heads * width) + indices(heads * width)
    return _Layout(rows, indices(sequences * heads + 1) * width, runs)


def _runs(slots: list[int], longest: int) -> list[_Run]:
    runs: list[_Run] = []
    for start, slot in enumerate(slots):
        if runs and runs[-1].home + runs[-1].size == slot and runs[-1].size < longest:
            runs[-1].size += 1
        else:
            runs.append(_Run(start, slot))
    return runs


def weighted_sums(pool: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Sums of a pool's rows, read in place and added in the order given."""
    table = pool.view(-1, pool.shape[-1])
    sums, *_ = torch.embedding_bag(table, rows, offsets, per_sample_weights=weights.view(-1), include_last_offset=True)
    return sums
