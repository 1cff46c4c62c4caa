"""Follows a host's passes, to know which token of which prompt or chain each column holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from graft.edits import Edit
from graft.errors import GraftError
from graft.interop.edits import resolve_write, within
from graft.interop.host import Host
from graft.models.taps import Tap
from graft.vectors.writes import Write


@dataclass
class _Row:
    index: int  # in the batch
    columns: Tensor  # of the prompt's real tokens
    prompt: list[int]
    slot: int  # in `applied`
    write: Write | None = None
    end: int | None = None  # the column of the token that ended its chain, after which `generate` feeds it padding


class Follower:
    """Appends to `applied`, for each prompt that it sees, whether the graft has changed a state of it."""

    def __init__(self, host: Host, edit: Edit, seed: int, bos: Mapping[Tap, Tensor], applied: list[bool]) -> None:
        self.host, self.edit, self.seed, self.bos, self.applied = host, edit, seed, bos, applied
        self.in_chain = edit.place.positions(1).stop > 1  # whether the place goes past the prompt
        self.generating = self.fired = False
        self.announced = False  # whether the pass in hand was seen to start
        self.asked: Tensor | None = None  # the ids that `generate` was given
        self.ends = host.end_tokens({})
        self.own: range | None = None  # the rows to graft, if the context opened during a call
        self.rows: list[_Row] | None = None
        self.batch = self.prompt_width = 0
        self.span = range(0)  # the columns of the pass in hand

    def generate(self, inner: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        draft = kwargs.get("assistant_model")
        if draft is getattr(inner, "__self__", self) or kwargs.get("assistant_early_exit"):
            raise GraftError("A model cannot draft for itself under a graft. Use another draft model, or none.")
        given = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
        self.generating, self.rows, self.asked = True, None, given if getattr(given, "ndim", 0) == 2 else None
        self.ends = self.host.end_tokens(kwargs)
        try:
            result = inner(*args, **kwargs)
        finally:
            self.generating, self.asked = False, None
        if self.rows is None:
            raise GraftError("This `generate` did not run the prompt through the grafted block. Use plain decoding.")
        return result

    def before_decoder(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self.announced:
            self.before_forward(module, args, kwargs)

    def before_forward(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        caches = (value for value in (*args, *kwargs.values()) if isinstance(value, Cache))
        cached = max((int(cache.get_seq_length()) for cache in caches), default=0)
        first_step = self.generating and self.rows is None
        if cached and first_step:
            raise GraftError("A graft reads the whole prompt. Call generate without a prefilled cache.")
        ids = args[0] if args else kwargs.get("input_ids")
        if ids is None:
            ids = torch.zeros(kwargs["inputs_embeds"].shape[:2], dtype=torch.long)
        if cached and self.in_chain and not (len(ids) == self.batch and self.prompt_width <= cached <= self.span.stop):
            raise GraftError(
                f"To find {self.edit.place.name}, a call with a cache must continue the latest prompt that ran inside "
                "`graft.grafted`. Decode one batch at a time."
            )
        # Without a cache, generate recomputes the prompt at each step, and the graft must stay in place.
        if not cached and (first_step or not self.generating):
            self._begin(ids, args[1] if len(args) > 1 else kwargs.get("attention_mask"), kwargs.get("position_ids"))
        self.announced, self.span = True, range(cached, cached + ids.shape[1])
        if self.generating and self.in_chain:
            self._find_ends(ids)

    def _begin(self, ids: Tensor, mask: Any, positions: Tensor | None) -> None:
        self.batch, self.prompt_width, self.rows = len(ids), self._prompt_width(ids), []
        real = _real_tokens(ids, mask, positions, self.host.silent_pad)[:, : self.prompt_width].cpu()
        for index, (keep, tokens) in enumerate(zip(real, ids[:, : self.prompt_width].cpu(), strict=True)):
            if self.own is None or index in self.own:
                self.rows.append(_Row(index, keep.nonzero()[:, 0], tokens[keep].tolist(), len(self.applied)))
                self.applied.append(False)

    def _prompt_width(self, ids: Tensor) -> int:
        """`generate`'s first pass may hold less than the prompt, or a draft's tokens after it."""
        asked = ids if self.asked is None else self.asked.to(ids.device)
        if ids.shape[1] < asked.shape[1]:
            raise GraftError("A graft reads the whole prompt at once. Call generate without prefill_chunk_size.")
        return asked.shape[1] if torch.equal(ids[0, : asked.shape[1]], asked[0].to(ids)) else ids.shape[1]

    def _find_ends(self, ids: Tensor) -> None:
        first = max(self.span.start, self.prompt_width)
        generated = ids[:, first - self.span.start :].tolist()
        for row in self.rows or ():
            if row.end is None or row.end >= first:  # a rejected draft's columns come again
                row.end = next((at for at, token in enumerate(generated[row.index], first) if token in self.ends), None)

    def after_module(self, _: int, inputs: Tensor, outputs: Tensor) -> Tensor | None:
        if self.own is not None and self.rows is None:
            raise GraftError("A graft reads the prompt. In a trace, open graft.grafted before reading any module.")
        announced, self.announced = self.announced, False
        if not announced:
            raise GraftError("The grafted block ran outside a call of its model. Call the model, or its generate.")
        if self.span.start and not self.in_chain:
            return None
        if outputs.shape[:2] != (self.batch, len(self.span)):
            raise GraftError(
                f"Block {self.edit.layer} did not compute every position of this call. Graft an earlier block, or pass "
                "logits_to_keep=0."
            )
        self.fired, new = True, None
        for row in self.rows or ():
            if not self.span.start:
                states = inputs[row.index, row.columns], outputs[row.index, row.columns]
                row.write = resolve_write(self.edit, row.prompt, self.seed, self.bos, *states)
            if row.write and (columns := self._columns(row, row.write.positions)):
                at, new = (row.index, list(columns.values())), outputs.clone() if new is None else new
                new[at] = row.write.result(list(columns), inputs[at], outputs[at])
                self.applied[row.slot] |= row.end is None or self.span.start + at[1][0] < row.end
        return new

    def _columns(self, row: _Row, positions: range) -> dict[int, int]:
        """Those of `positions` that the pass in hand holds, each with its column there."""
        length, start = len(row.prompt), self.span.start
        in_prompt = {at: int(row.columns[at]) for at in within(positions, 0, 0 if start else length)}
        padding = self.prompt_width - length
        in_chain = within(positions, max(length, start - padding), self.span.stop - padding)
        return in_prompt | {at: at + padding - start for at in in_chain}


def _real_tokens(ids: Tensor, mask: Any, positions: Tensor | None, pad: int | None) -> Tensor:
    """[batch, tokens], False at padding."""
    if isinstance(mask, Tensor) and mask.shape == ids.shape:
        return mask.bool()
    if mask is not None and positions is not None and positions.shape == ids.shape:
        # A static cache gets an expanded mask, but positions still count real tokens from the left.
        return torch.arange(ids.shape[1], 0, -1, device=positions.device) <= positions[:, -1:] + 1
    if mask is None and pad is not None:
        real = (ids != pad).flip(1).cumsum(1).flip(1) > 0
        if real[:, -1].any() and real[:, 0].all():  # padding leaves the longest row alone, and no row empty
            return real
    return torch.ones_like(ids, dtype=torch.bool)
