"""All that carries information from one token to another: attention, a short convolution, and a recurrence."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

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


class Mixer(ABC):
    """An instance serves one step: it works out its indices once, and every block reuses them."""

    def __init__(self, cache: PagedCache, packing: Packing) -> None:
        self.cache = cache
        self.planned = packing  # where the caller made it, which for torch's kernels is the host
        self.packing = packing.to(cache.device)
        self._windows: dict[int, tuple[Tensor, Tensor]] = {}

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
        pool, (slots, by_time, alive_counts) = self.cache.states[state], self._timetable
        q, k = (x * (x * x).sum(-1, keepdim=True).add_(1e-6).rsqrt_() for x in (q, k))
        q, k = (x.repeat_interleave(v.shape[1] // x.shape[1], 1) for x in (q * q.shape[-1] ** -0.5, k))
        overlap = (q * k).sum(-1, keepdim=True)
        inputs = q, k, v, decay[..., None], beta[..., None], overlap
        moments = zip(*(x.index_select(0, by_time).split(alive_counts) for x in inputs), strict=True)

        # Small states are gathered, and updated many at once. A large one is updated in place, while it is in cache.
        group = _UNSPLIT // pool[0].numel() if pool.device.type == "cpu" else len(slots)
        in_place = pool.device.type == "cpu" and group < 2
        states = pool if in_place else pool.index_select(0, slots)
        homes = slots if in_place else torch.arange(len(slots), device=pool.device)
        own_states = [pool[slot] for slot in slots.tolist()] if in_place else []
        heads, width = k.shape[1:]
        rows = (homes[:, None] * heads * width + torch.arange(heads * width, device=pool.device)).int()
        bounds = torch.arange(len(slots) * heads + 1, dtype=torch.int32, device=pool.device) * width

        outputs = []
        for alive, (queries, keys, values, fade, strength, overlaps) in zip(alive_counts, moments, strict=True):
            bags = rows[:alive].view(-1), bounds[: alive * heads + 1]
            held, seen = (weighted_sums(states, *bags, x).view(alive, heads, -1).mul_(fade) for x in (keys, queries))
            change = (values - held).mul_(strength)
            outputs.append(seen.add_(overlaps * change))
            fade, keys, change = fade[..., None], keys[..., None], change[..., None, :]
            if in_place:
                for one, own_fade, own_key, own_change in zip(own_states, fade, keys, change, strict=False):
                    one.mul_(own_fade).addcmul_(own_key, own_change)
            else:
                faded = states[:alive].mul_(fade)
                parts = (x.split_with_sizes(_sizes(alive, group)) for x in (faded, keys, change))
                for some, own_keys, own_changes in zip(*parts, strict=True):
                    some.addcmul_(own_keys, own_changes)
        if not in_place:
            pool.index_copy_(0, slots, states)
        return v.new_empty(v.shape).index_copy_(0, by_time, torch.cat(outputs))

    @cached_property
    def _timetable(self) -> tuple[Tensor, Tensor, list[int]]:
        """The sequences' slots; their first tokens, then their second, and so on; and how many there are of each.

        The longest sequence comes first, so that those with a token left are always the first few.
        """
        counts, order = self.planned.counts.sort(descending=True, stable=True)
        offsets = torch.arange(int(counts[0]))[:, None]
        alive = counts > offsets
        by_time = (self.planned.starts[order] + offsets)[alive]
        device = self.cache.device
        return self.planned.slots[order].to(device), by_time.to(device), alive.sum(1).tolist()


def _sizes(count: int, most: int) -> list[int]:
    return [min(most, count - start) for start in range(0, count, most)]


def weighted_sums(pool: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Sums of a pool's rows, read in place and added in the order given."""
    table = pool.view(-1, pool.shape[-1])
    sums, *_ = torch.embedding_bag(table, rows, offsets, per_sample_weights=weights.view(-1), include_last_offset=True)
    return sums
