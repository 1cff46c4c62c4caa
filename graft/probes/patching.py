"""Activation patching: what one of a donor's states does to the log-probability of a recipient's last tokens."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from graft.engine.reference import tolerance
from graft.errors import GraftError
from graft.models.anatomy import blocks_of, private_copy, tapped
from graft.models.rotary import switch_length
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.probes.alignment import align, shared_opening
from graft.probes.skipping import BlockOutput, recording, skipping

_PASS_TOKENS = {"cpu": 2048}  # in all the rows of one pass; a CPU does best on what stays in its cache
_DEVICE_PASS_TOKENS = 8192
_PASS_LOGITS = 1 << 26
_FEWEST_ROWS = 4  # or the one clean row of each pass would be much of its cost
_ATTENDING = {"full_attention", "sliding_attention"}
_REFUSALS = (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)  # of a model's own code


class Patch(NamedTuple):
    """The donor's states at one tap, for these positions of the recipient."""

    tap: Tap
    positions: tuple[int, ...]


class PatchMap(NamedTuple):
    changes: Tensor  # [blocks, positions or heads], in nats; NaN where there is no state to copy
    recipient: float  # the answer's log-probability in the unpatched recipient
    donor: float  # the same after the donor's text
    aligned: list[int | None]  # the donor's position for each of the recipient's
    shared: bool  # whether the patches shared their prefixes


Track = Callable[[Sequence[list[Patch]]], Iterable[list[Patch]]]  # shows the progress through a map's passes


def head_taps(model: Any) -> list[Tap]:
    """Return a tap for each query head. The recurrent blocks of a hybrid model have none."""
    blocks = blocks_of(model)
    heads = getattr(model.config.get_text_config(), "num_attention_heads", 0)
    taps = []
    for layer in range(len(blocks)):
        try:
            Tap(layer, "head:0").head_input(blocks, model.config)
        except GraftError:
            continue
        taps += [Tap(layer, f"head:{head}") for head in range(heads)]
    if not taps:
        raise GraftError("This model has no attention heads that feed an output projection. Use --over position.")
    return taps


@torch.inference_mode()
def patch_map(model: Any, recipient: Prompt, donor: Prompt, answer: Prompt, over: str, track: Track = iter) -> PatchMap:
    """Patch each block's output at each position, or each head's output at all positions at once.

    `answer` is scored after each text. Its tokens but the last are read too, so they are positions of the map.
    """
    model = private_copy(model)
    depth = len(blocks_of(model))
    taps = head_taps(model) if over == "head" else [Tap(layer) for layer in range(depth)]
    recipient, donor = (*recipient, *answer[:-1]), (*donor, *answer[:-1])
    aligned = align(recipient, donor)
    donor_score, donated = _read_donor(model, donor, answer, taps, aligned)
    plain = _PlainPatcher(model, recipient, answer, donated)

    same = _equal_states(model, recipient, donor)
    known = [position for position, theirs in enumerate(aligned) if theirs is not None]
    differing = tuple(position for position in known if position >= same or aligned[position] != position)
    if over == "head":
        changes = torch.full((depth, 1 + max(tap.head or 0 for tap in taps)), math.nan, dtype=torch.float64)
        changes[[tap.block for tap in taps]] = 0
        patches = [Patch(tap, differing) for tap in taps if differing]
    else:
        changes = torch.full((depth, len(recipient)), math.nan, dtype=torch.float64)
        changes[:, known] = 0
        patches = [Patch(tap, (position,)) for position in differing for tap in taps]

    patcher = _sharing(plain, patches) or plain
    for group in track(list(patcher.groups(patches))):
        for (tap, positions), change in zip(group, patcher.changes(group), strict=True):
            changes[tap.block, positions[0] if tap.head is None else tap.head] = change
    return PatchMap(changes, float(_score(plain.clean, answer)), donor_score, aligned, patcher is not plain)


def _equal_states(model: Any, recipient: Prompt, donor: Prompt) -> int:
    """Return how many positions open both texts with the same states, which it changes nothing to copy."""
    switch = switch_length(model.config)
    if switch and (len(recipient) > switch) != (len(donor) > switch):  # they have different rotary tables
        return 0
    return shared_opening(recipient, donor)


def _read_donor(
    model: Any, donor: Prompt, answer: Prompt, taps: Sequence[Tap], aligned: Sequence[int | None]
) -> tuple[float, dict[Tap, Tensor]]:
    """Return the answer's log-probability, and each tap's states in the order of the recipient's positions."""
    order = [position or 0 for position in aligned]  # a position that is not aligned is never patched
    states: dict[Tap, Tensor] = {}
    with tapped(model, taps, lambda tap, _, outputs: states.update({tap: outputs[0, order]})):
        logits = _last_logits(model, donor, len(answer))
    return float(_score(logits[0], answer)), states


def _last_logits(model: Any, tokens: Prompt, count: int, cache: Any = None) -> Tensor:
    """Return [rows, count, vocabulary]. There are several rows if a hook has added some."""
    options: dict[str, Any] = {"use_cache": False} if cache is None else {"use_cache": True, "past_key_values": cache}
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        # Given a number, Gemma 4 would also skip the other positions in its later blocks.
        options["logits_to_keep"] = torch.arange(len(tokens) - count, len(tokens), device=model.device)
    logits: Tensor = model(input_ids=torch.tensor([tokens], device=model.device), **options).logits
    return logits[:, -count:].float()


def _score(logits: Tensor, answer: Prompt) -> Tensor:
    """Return the log-probability of as many of the answer's last tokens as `logits` [..., tokens, vocabulary] cover."""
    count = logits.shape[-2]
    logs = logits.log_softmax(-1)[..., list(range(count)), list(answer[-count:])]
    scores = logs.cpu().double().sum(-1)
    if not scores.isfinite().all():
        raise GraftError("The model's logits hold NaN or infinity, so patching has nothing to measure.")
    return scores


class _PlainPatcher:
    """One uncached pass a patch, which is right for any model."""

    def __init__(self, model: Any, text: Prompt, answer: Prompt, donated: Mapping[Tap, Tensor]) -> None:
        self.model = model
        self.text = text
        self.answer = answer
        self.donated = donated
        self.clean = _last_logits(model, text, len(answer))[0]

    def groups(self, patches: Sequence[Patch]) -> Iterator[list[Patch]]:
        return ([patch] for patch in patches)

    def logits(self, patch: Patch) -> Tensor:
        positions = list(patch.positions)

        def copy_in(tap: Tap, _: Tensor, outputs: Tensor) -> Tensor:
            outputs = outputs.clone()
            outputs[0, positions] = self.donated[tap][positions]
            return outputs

        with tapped(self.model, [patch.tap], copy_in):
            return _last_logits(self.model, self.text, len(self.answer))[0]

    def changes(self, group: Sequence[Patch]) -> list[float]:
        clean = _score(self.clean, self.answer)
        return [float(_score(self.logits(patch), self.answer) - clean) for patch in group]


class _PrefixCache(DynamicCache):
    """The keys and values of a text's first tokens, which any number of rows attend to. It keeps nothing of theirs."""

    def __init__(self, whole: DynamicCache, length: int) -> None:
        super().__init__()
        for index, layer in enumerate(whole.layers):
            super().update(layer.keys[..., :length, :], layer.values[..., :length, :], index)

    def update(self, keys: Tensor, values: Tensor, layer_idx: int, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        def after(prefix: Tensor, new: Tensor) -> Tensor:
            return torch.cat([prefix.expand(len(new), -1, -1, -1), new], -2)

        layer = self.layers[layer_idx]
        return (after(layer.keys, keys), after(layer.values, values)) if self.get_seq_length() else (keys, values)


class _SharingPatcher:
    """Many patches in a pass, none of which computes the positions before it or the blocks under it.

    A pass begins with one clean row, at its patches' first position and lowest block. At its own block, each patch
    joins the batch as a copy of that row.
    """

    def __init__(self, plain: _PlainPatcher) -> None:
        self.plain = plain
        self.blocks = blocks_of(plain.model)
        self.cache = DynamicCache()  # with no config, it keeps the keys outside a sliding window too
        with recording(self.blocks, range(len(self.blocks))) as outputs:
            _last_logits(plain.model, plain.text, 1, self.cache)
        self.outputs: list[BlockOutput] = [passes[0] for passes in outputs.values()]

    def groups(self, patches: Sequence[Patch]) -> Iterator[list[Patch]]:
        """Patches with the same positions must be next to each other, and in the order of their blocks."""
        most_tokens = _PASS_TOKENS.get(self.plain.model.device.type, _DEVICE_PASS_TOKENS)
        for start, alike in groupby(patches, lambda patch: patch.positions[0]):
            rows = max(most_tokens // (len(self.plain.text) - start), _FEWEST_ROWS)
            rows = max(min(rows, _PASS_LOGITS // self.plain.clean.numel()), 1)
            listed = list(alike)
            yield from (listed[first : first + rows] for first in range(0, len(listed), rows))

    def logits(self, group: Sequence[Patch]) -> Tensor:
        """Return the clean row's and then each patch's, for the answer's tokens that the patches can reach."""
        plain = self.plain
        lowest, positions = group[0].tap, list(group[0].positions)
        start = positions[0]
        columns = [position - start for position in positions]
        rows = {patch.tap: row for row, patch in enumerate(group, 1)}

        def copy_in(tap: Tap, _: Tensor, outputs: Tensor) -> Tensor:
            if tap.head is None:
                outputs = _with_copies(outputs, 1)
            outputs[rows[tap], columns] = plain.donated[tap][positions]
            return outputs

        skipped = range(lowest.block + 1 if lowest.head is None else lowest.block)
        known = {layer: self.outputs[layer].at(slice(start, None)) for layer in skipped}
        with ExitStack() as stack:
            stack.enter_context(skipping(self.blocks, known))
            stack.enter_context(tapped(plain.model, list(rows), copy_in))
            # A head's row must exist when its block starts, since the residual stream is read there.
            for layer, heads in groupby((tap for tap in rows if tap.head is not None), lambda tap: tap.block):
                widen = partial(_widen_input, len(list(heads)))
                stack.enter_context(self.blocks[layer].register_forward_pre_hook(widen))
            tokens = plain.text[start:]
            count = min(len(plain.answer), len(tokens))
            return _last_logits(plain.model, tokens, count, _PrefixCache(self.cache, start))

    def changes(self, group: Sequence[Patch]) -> list[float]:
        scores = _score(self.logits(group), self.plain.answer)
        return list((scores[1:] - scores[0]).tolist())

    def agrees(self, group: Sequence[Patch]) -> bool:
        """Return whether each row's logits are a plain pass's, within rounding."""
        got = self.logits(group)
        want = torch.stack([self.plain.clean, *map(self.plain.logits, group)])[:, -got.shape[1] :]
        spread = (want - want.mean(-1, keepdim=True)).norm(dim=-1)
        return bool(((got - want).norm(dim=-1) <= tolerance(self.plain.model.dtype) * spread).all())


def _with_copies(states: Tensor, count: int) -> Tensor:
    """Return the batch with more copies of its first row, which is the clean one."""
    return torch.cat([states, states[:1].expand(count, -1, -1)])


def _widen_input(count: int, _: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    return _with_copies(args[0], count), *args[1:]


def _sharing(plain: _PlainPatcher, patches: Sequence[Patch]) -> _SharingPatcher | None:
    """Return None unless each block has keys of its own and no other memory, and a trial gives the plain numbers."""
    config = plain.model.config.get_text_config()
    if not patches or not _ATTENDING.issuperset(getattr(config, "layer_types", None) or ()):
        return None
    earliest = [patch for patch in patches if patch.positions == patches[0].positions]
    trial = list(dict.fromkeys([earliest[0], earliest[len(earliest) // 2]]))
    try:
        patcher = _SharingPatcher(plain)
        has_own_keys = len(patcher.cache.layers) == len(patcher.blocks)
        return patcher if has_own_keys and patcher.agrees(trial) else None
    except _REFUSALS:
        return None
