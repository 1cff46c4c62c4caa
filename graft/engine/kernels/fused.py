"""Attention on an accelerator without Triton: gather each sequence's pages, and call torch's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange, repeat
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from graft.engine.cache import PAGE, PagedCache, pages_for
from graft.engine.kernels.mixer import AttentionParams, Mixer
from graft.engine.kernels.packing import Packing
from graft.models.hardware import upload

_GATHER_LIMIT = 1 << 19  # cached tokens per call, which bounds the copy
_SMALL = 1 << 16  # below this, padding costs less than another call
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.OVERRIDEABLE]


@contextmanager
def without_cudnn() -> Iterator[None]:
    """Keep torch's attention off cuDNN, which builds a plan for each shape: decoding has a new one at every step."""
    with sdpa_kernel(_BACKENDS):
        yield


@dataclass(frozen=True)
class _Group:
    """Sequences of like size, padded to one rectangle."""

    pages: Tensor  # [sequences * pages]
    tokens: Tensor  # [sequences, queries]; short sequences repeat their last token
    bias: Tensor  # [sequences, 1, queries * group or 1, keys]


class FusedMixer(Mixer):
    def __init__(self, cache: PagedCache, packing: Packing) -> None:
        super().__init__(cache, packing)
        self.positions, _, self.starts, self.counts, _, self.pages = (part.numpy() for part in packing)
        self.lengths = self.positions[self.starts] + self.counts
        self._groups: dict[tuple[int, int | None], list[_Group]] = {}

    def store(self, layer: int, k: Tensor, v: Tensor) -> None:
        page, place = self.places
        for pool, new in zip(self.cache.layers[layer], (k, v), strict=True):
            pool.unflatten(-1, (PAGE, -1))[:, page, place] = new.to(pool.dtype)

    def attend(self, layer: int, q: Tensor, params: AttentionParams) -> Tensor:
        pools = self.cache.layers[layer]
        heads = len(pools[0])
        kind = len(q) // heads, params.window
        if kind not in self._groups:
            self._groups[kind] = [self._plan(rows, *kind, pools[0].dtype) for rows in self._split()]

        out = q.new_empty(q.shape[1], len(q), pools[1].shape[-1] // PAGE)
        for group in self._groups[kind]:
            rows, count = group.tokens.shape
            keys, values = (
                rearrange(pool.index_select(1, group.pages), "h (r p) (s d) -> r h (p s) d", r=rows, s=PAGE)
                for pool in pools
            )
            # The heads that share a key head go in as extra queries, so keys are never repeated.
            queries = rearrange(q[:, group.tokens], "(h g) r n d -> r h (n g) d", h=heads).to(keys.dtype)
            if params.cap or params.sinks is not None:
                mixed = _weights(queries @ keys.mT, group.bias, params, count).to(values.dtype) @ values
            else:
                with without_cudnn():
                    mixed = F.scaled_dot_product_attention(queries, keys, values, group.bias, scale=params.scale)
            out[group.tokens] = rearrange(mixed, "r h (n g) d -> r n (h g) d", n=count).to(out.dtype)
        return out

    def _split(self) -> list[list[int]]:
        groups: list[list[int]] = []
        longest = queries = 0
        for row in np.lexsort((-self.lengths, -np.ceil(np.log2(self.counts)))).tolist():
            length, count = self.lengths[row], self.counts[row]
            held = len(groups[-1]) * longest if groups else 0
            wasteful = length < longest // 2 and held > _SMALL
            if not groups or count <= queries // 2 or wasteful or held >= _GATHER_LIMIT:
                groups.append([])
                longest, queries = length, count
            groups[-1].append(row)
        return groups

    def _plan(self, rows: list[int], group: int, window: int | None, dtype: torch.dtype) -> _Group:
        device, width = self.cache.device, pages_for(self.lengths[rows].max())
        counts = self.counts[rows, None]
        tokens = self.starts[rows, None] + np.minimum(np.arange(counts.max()), counts - 1)
        positions = upload(self.positions[tokens].repeat(group if counts.max() > 1 else 1, axis=1), device)
        distance = positions[:, None, :, None] - torch.arange(width * PAGE, device=device)
        hidden = (distance < 0) | (distance >= window) if window else distance < 0
        bias = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
        return _Group(upload(self.pages[rows, :width].ravel(), device), upload(tokens, device), bias)


def _weights(products: Tensor, bias: Tensor, params: AttentionParams, count: int) -> Tensor:
    """The softmax written out, since the fused kernel has neither a cap nor sinks."""
    scores = products.float() * params.scale
    scores = (params.cap * (scores / params.cap).tanh() if params.cap else scores) + bias
    total = scores.logsumexp(-1, keepdim=True)
    if params.sinks is not None:
        total = total.logaddexp(repeat(params.sinks.float(), "(h g) -> h (n g) 1", h=scores.shape[1], n=count))
    return (scores - total).exp()
