"""Follows a host's passes, to know which token of which prompt or chain each column holds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from graft.edits import Decode, Edit
from graft.errors import GraftError
from graft.interop.edits import resolve_write
from graft.interop.host import Host
from graft.interop.rows import GraftedRow
from graft.models.taps import Tap


class Follower:
    """Appends to `applied`, for each prompt that it sees, whether the graft has changed a state of it."""

    def __init__(
        self,
        host: Host,
        edit: Edit,
        seed: int,
        bos: Mapping[Tap, Tensor],
        decode: Decode | None,
        prompt_lengths: Sequence[int] | None,
        applied: list[bool],
    ) -> None:
        self.host, self.edit, self.seed, self.bos, self.applied = host, edit, seed, bos, applied
        self.decode = decode  # if the place is named by its token
        self.prompt_lengths = prompt_lengths  # one for all rows or one for each, if the input may hold a reply
        self.in_chain = edit.place.is_sought or edit.place.positions(1).stop > 1  # whether it goes past the prompt
        self.generating = self.fired = False
        self.announced = False  # whether the pass in hand was seen to start
        self.asked: Tensor | None = None  # the ids that `generate` was given
        self.ends = host.end_tokens({})
        self.own: range | None = None  # the rows to graft, if the context opened during a call
        self.rows: list[GraftedRow] | None = None
        self.batch = self.input_width = 0
        self.span = range(0)  # the columns of the pass in hand

    def generate(self, inner: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        draft = kwargs.get("assistant_model")
        if draft is getattr(inner, "__self__", self) or kwargs.get("assistant_early_exit"):
            raise GraftError("A model cannot draft for itself under a graft. Use another draft model, or none.")
        if self.edit.place.is_sought and (self.host.setting(kwargs, "num_beams") or 1) > 1:
            raise GraftError(f"Beams swap their replies, so {self.edit.place.name} is lost. Use num_beams=1.")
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
        if cached and self.in_chain and not (len(ids) == self.batch and self.input_width <= cached <= self.span.stop):
            raise GraftError(
                f"To find {self.edit.place.name}, a call with a cache must continue the latest prompt that ran inside "
                "`graft.grafted`. Decode one batch at a time."
            )
        # Without a cache, generate recomputes the prompt at each step, and the graft must stay in place.
        if not cached and (first_step or not self.generating):
            self._begin(ids, args[1] if len(args) > 1 else kwargs.get("attention_mask"), kwargs.get("position_ids"))
        self.announced, self.span = True, range(cached, cached + ids.shape[1])
        if self.in_chain:
            self._read_replies(ids)

    def _begin(self, ids: Tensor, mask: Any, positions: Tensor | None) -> None:
        self.batch, self.input_width, self.rows = len(ids), self._input_width(ids), []
        real = _real_tokens(ids, mask, positions, self.host.silent_pad)[:, : self.input_width].cpu()
        given = ids[:, : self.input_width].cpu()
        indices = [index for index in range(self.batch) if self.own is None or index in self.own]
        for index, length in zip(indices, self._lengths(len(indices)), strict=True):
            columns, tokens = real[index].nonzero()[:, 0].tolist(), given[index, real[index]].tolist()
            if length and length > len(tokens):
                raise GraftError(
                    f"prompt_length is {length}, and row {index} has only {len(tokens)} tokens. Count each row's "
                    "prompt without its padding."
                )
            length = length or len(tokens)
            prompt, reply, slot = tokens[:length], tokens[length:], len(self.applied)
            self.rows.append(GraftedRow(index, slot, columns, self.input_width, prompt, reply, self.edit.place))
            self.applied.append(False)

    def _lengths(self, rows: int) -> Sequence[int | None]:
        if self.prompt_lengths is None:
            return [None] * rows
        # For beams and for several samples, `generate` repeats each row in place.
        repeats, left = divmod(rows, len(self.prompt_lengths))
        asked = rows if self.asked is None or self.own is not None else len(self.asked)
        if left or len(self.prompt_lengths) not in (1, asked):
            raise GraftError(f"prompt_length has {len(self.prompt_lengths)} numbers for {asked} rows. Give one a row.")
        return [length for length in self.prompt_lengths for _ in range(repeats)]

    def _input_width(self, ids: Tensor) -> int:
        """`generate`'s first pass may hold less than the prompt, or a draft's tokens after it."""
        asked = ids if self.asked is None else self.asked.to(ids.device)
        if ids.shape[1] < asked.shape[1]:
            raise GraftError("A graft reads the whole prompt at once. Call generate without prefill_chunk_size.")
        return asked.shape[1] if torch.equal(ids[0, : asked.shape[1]], asked[0].to(ids)) else ids.shape[1]

    def _read_replies(self, ids: Tensor) -> None:
        first = max(self.span.start, self.input_width)
        generated = ids[:, first - self.span.start :].tolist()
        for row in self.rows or ():
            row.read(first, generated[row.index], self.ends if self.generating else frozenset(), self.decode)

    def after_module(self, block: int, inputs: Tensor, outputs: Tensor) -> Tensor | None:
        if self.own is not None and self.rows is None:
            raise GraftError("A graft reads the prompt. In a trace, open graft.grafted before reading any module.")
        if not self.announced:
            raise GraftError("The grafted block ran outside a call of its model. Call the model, or its generate.")
        is_last = block == self.edit.layers[-1]
        self.announced = not is_last
        if self.span.start and not self.in_chain:
            return None
        if outputs.shape[:2] != (self.batch, len(self.span)):
            raise GraftError(
                f"Block {block} did not compute every position of this call. Graft an earlier block, or pass "
                "logits_to_keep=0."
            )
        self.fired |= is_last
        new = None
        for row in self.rows or ():
            if not self.span.start:
                prompt = row.index, row.columns[: len(row.prompt)]
                states = inputs[prompt], outputs[prompt]
                row.writes[block] = resolve_write(self.edit.at(block), row.prompt, self.seed, self.bos, *states)
            if (write := row.writes[block]) and (columns := row.columns_to_edit(self.span)):
                new = outputs.clone() if new is None else new
                at = row.index, [column - self.span.start for column in columns.values()]
                new[at] = write.result(list(columns), inputs[at], outputs[at])
                self.applied[row.slot] |= row.end is None or min(columns.values()) < row.end
        return new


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
