"""All that carries information from one token to another: attention, a short convolution, and a recurrence."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graft.engine.cache import PAGE, PagedCache
from graft.engine.kernels.packing import Packing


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
        pool, out = self.cache.states[state], torch.empty_like(v)
        q, k = (x * (x * x).sum(-1, keepdim=True).add_(1e-6).rsqrt_() for x in (q, k))
        q, k = (x.repeat_interleave(v.shape[1] // x.shape[1], 1) for x in (q * q.shape[-1] ** -0.5, k))
        # Longest first, so that the sequences with a token left are always the first few.
        counts, order = self.planned.counts.sort(descending=True, stable=True)
        starts, slots = (part[order].to(pool.device) for part in (self.planned.starts, self.planned.slots))
        heads, width = k.shape[1:]
        rows = (slots[:, None] * heads * width + torch.arange(heads * width, device=pool.device)).int()
        bounds = torch.arange(len(slots) * heads + 1, dtype=torch.int32, device=pool.device) * width
        overlap, states = (q * k).sum(-1, keepdim=True), [pool[slot] for slot in slots.tolist()]
        for offset, alive in enumerate((counts > torch.arange(int(counts[0]))[:, None]).sum(1).tolist()):
            at, bags = starts[:alive] + offset, (rows[:alive].view(-1), bounds[: alive * heads + 1])
            keys, fade = k.index_select(0, at), decay.index_select(0, at)[..., None]
            held, seen = (weighted_sums(pool, *bags, x).view(alive, heads, -1) * fade for x in (keys, q[at]))
            change = (v[at] - held) * beta[at, :, None]
            out[at] = seen + overlap[at] * change
            terms = fade[..., None], keys[..., None], change[..., None, :]
            if pool.device.type == "cpu":  # each state in place, while it is in the processor's cache
                for one, own_fade, own_key, own_change in zip(states, *terms, strict=False):
                    one.mul_(own_fade).addcmul_(own_key, own_change)
            else:
                pool[slots[:alive]] = pool[slots[:alive]].mul_(terms[0]).addcmul_(*terms[1:])
        return out


def weighted_sums(pool: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Sums of a pool's rows, read in place and added in the order given."""
    table = pool.view(-1, pool.shape[-1])
    return F.embedding_bag(
        rows, table, offsets, mode="sum", per_sample_weights=weights.view(-1), include_last_offset=True
    )
