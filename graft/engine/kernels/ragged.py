"""Attention on a CPU: both products are weighted sums of cache rows, which `embedding_bag` reads in place.

Nothing is gathered or padded, and each query sums in position order, so a token's result has the same bits
whatever else is in the step and however its prompt was split into chunks. The cache is float32 for any model.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graft.engine.cache import PAGE, PagedCache
from graft.engine.kernels.batch_invariant import outside_mode
from graft.engine.kernels.mixer import AttentionParams, Mixer, weighted_sums
from graft.engine.kernels.packing import Packing


@dataclass(frozen=True)
class _Bags:
    """An item is one (query, page) pair; a query is one (key head, token, head of its group)."""

    query_of_item: Tensor
    item_offsets: Tensor  # [queries + 1]
    key_rows: Tensor
    key_offsets: Tensor
    value_rows: Tensor
    value_offsets: Tensor
    bias: Tensor  # [items of one key head, PAGE]: 0, or -inf where the query must not look


class RaggedMixer(Mixer):
    def __init__(self, cache: PagedCache, packing: Packing) -> None:
        super().__init__(cache, packing)
        self._bags: dict[tuple[int, int, int, int | None], _Bags] = {}

    @cached_property
    def _value_places(self) -> Tensor:
        page, place = self.places
        return page * PAGE + place

    def _pools(self, layer: int) -> tuple[Tensor, Tensor]:
        """Keys [heads, pages, width, PAGE] and values [heads, tokens, width]."""
        keys, values = self.cache.layers[layer]
        heads, pages, _ = keys.shape
        return keys.view(heads, pages, -1, PAGE), values.view(heads, pages * PAGE, -1)

    @outside_mode
    def store(self, layer: int, k: Tensor, v: Tensor) -> None:
        (keys, values), (page, place) = self._pools(layer), self.places
        keys.mT[:, page, place] = k.float()
        values.index_copy_(1, self._value_places, v.float())

    @outside_mode
    def attend(self, layer: int, q: Tensor, params: AttentionParams) -> Tensor:
        keys, values = self._pools(layer)
        heads, (query_heads, tokens, width) = keys.shape[0], q.shape
        group = query_heads // heads
        kind = heads, group, width, params.window
        if kind not in self._bags:
            self._bags[kind] = self._plan(*kind)
        bags = self._bags[kind]

        queries = (q.float() * params.scale).view(heads, group, tokens, width).transpose(1, 2).reshape(-1, width)
        weights = queries.index_select(0, bags.query_of_item)
        scores = weighted_sums(keys, bags.key_rows, bags.key_offsets, weights)  # [items, PAGE]
        if params.cap:
            scores.div_(params.cap).tanh_().mul_(params.cap)
        scores.view(heads, -1, PAGE).add_(bags.bias)
        peak = torch.segment_reduce(scores.amax(-1), "max", offsets=bags.item_offsets, unsafe=True)
        scores.sub_(peak.index_select(0, bags.query_of_item)[:, None]).exp_()
        total = torch.segment_reduce(scores.sum(-1), "sum", offsets=bags.item_offsets, unsafe=True)
        if params.sinks is not None:
            sinks = params.sinks.float().view(heads, 1, group).expand(heads, tokens, group).flatten()
            total += (sinks - peak).exp_()
        mixed = weighted_sums(values, bags.value_rows, bags.value_offsets, scores).div_(total[:, None])
        return mixed.view(heads, tokens, group, -1).transpose(0, 1).reshape(tokens, query_heads, -1).to(q.dtype)

    @outside_mode
    def convolve(self, state: int, x: Tensor, weight: Tensor) -> Tensor:
        """Where every sequence adds one token, each token's window is simply its sequence's history."""
        slots = self.packing.slots
        if len(x) > len(slots):
            return super().convolve(state, x, weight)
        x, history = x.float(), self.cache.states[state]
        past = history.index_select(0, slots)
        history.index_copy_(0, slots, torch.cat([past[:, 1:], x[:, None]], 1))
        weights = weight.T.float().contiguous()
        out = x * weights[-1]
        for weighted in past.mul_(weights[:-1]).unbind(1):
            out += weighted
        return out

    @outside_mode
    def recur(self, state: int, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor) -> Tensor:
        return super().recur(state, q, k, v, decay, beta)

    def _plan(self, heads: int, group: int, key_width: int, window: int | None) -> _Bags:
        positions, owners, *_, pages = (part.numpy() for part in self.planned)
        token = np.tile(np.repeat(np.arange(len(positions)), group), heads)
        head = np.repeat(np.arange(heads), len(token) // heads)
        newest = positions[token]
        oldest = np.maximum(newest - window + 1, 0) if window else np.zeros_like(newest)
        spans = newest // PAGE - oldest // PAGE + 1
        offsets = np.concatenate([[0], spans.cumsum()])
        query = np.repeat(np.arange(len(token)), spans)
        nth = np.arange(len(query)) + (oldest // PAGE - offsets[:-1])[query]
        page = pages[owners[token[query]], nth] + head[query] * (self.cache.capacity // PAGE)

        own = query[: len(query) // heads, None]  # every key head has the same mask
        seen = nth[: len(own), None] * PAGE + np.arange(PAGE)
        bias = np.where((oldest[own] <= seen) & (seen <= newest[own]), np.float32(0), np.float32(-np.inf))

        def rows(per_page: int) -> Tensor:
            first = torch.from_numpy(page * per_page).int()
            return (first[:, None] + torch.arange(per_page, dtype=torch.int32)).view(-1)

        return _Bags(
            query_of_item=torch.from_numpy(query),
            item_offsets=torch.from_numpy(offsets),
            key_rows=rows(key_width),
            key_offsets=torch.arange(len(query) + 1, dtype=torch.int32) * key_width,
            value_rows=rows(PAGE),
            value_offsets=torch.from_numpy(offsets * PAGE).int(),
            bias=torch.from_numpy(bias),
        )
