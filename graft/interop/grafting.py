"""Grafts inside a loaded model's own `generate` and `forward`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from graft.design import resolve_layer
from graft.engine.anatomy import bos_states, depth_of
from graft.engine.vectors import is_built_in, lookup, replacement
from graft.errors import GraftError
from graft.interop import host_of
from graft.interop.host import Host, wrapped
from graft.records import Arm


@contextmanager
def grafted(
    model: Any,
    graft: str,
    *,
    layer: int | float | None = None,
    strength: float | None = None,
    seed: int = 0,
    tokenizer: Any = None,
) -> Iterator[Any]:
    """Inside this context, `model.generate` grafts the last token of each prompt, once.

    So does a direct call of the model that starts a sequence. `model` is from transformers, TransformerLens or
    nnsight; inside an nnsight trace, only that invoke is grafted. Chains equal those of `graft.run` with the
    same seed. `tokenizer` names the BOS token, and defaults to the one saved beside the model.
    """
    host = host_of(model)
    arm = Arm.of_graft(graft, resolve_layer(layer, depth_of(host.model.config)), strength)
    lookup(arm.vector)
    may_read_bos = arm.vector == "bos" or not is_built_in(arm.vector)
    bos = bos_states(host.unhooked(), _bos_token(host, tokenizer), [arm.layer]) if may_read_bos else {}
    state = _State(arm, seed, bos.get(arm.layer), host.silent_pad)
    with ExitStack() as stack:
        for module in host.entrances:
            stack.callback(module.register_forward_pre_hook(state.before_forward, with_kwargs=True).remove)
        stack.enter_context(host.hooked(arm.layer, state.after_block))
        for owner in host.generators:
            stack.enter_context(wrapped(owner, "generate", state.generate))
        state.rows = stack.enter_context(host.call_in_progress(arm.layer, lambda: state.fired))
        state.generating = state.rows is not None
        yield model


def _bos_token(host: Host, tokenizer: Any) -> int | None:
    # The tokenizer decides: Qwen's config names a BOS token that its tokenizer does not have.
    source = tokenizer or host.tokenizer() or host.model.config.get_text_config()
    token: int | None = getattr(source, "bos_token_id", None)
    return token if token is not None and token < host.model.config.get_text_config().vocab_size else None


class _State:
    def __init__(self, arm: Arm, seed: int, bos: Tensor | None, pad: int | None) -> None:
        self.arm, self.seed, self.bos, self.pad = arm, seed, bos, pad
        self.generating = self.fires = self.fired = False
        self.rows: range | None = None  # set if the context opened during a call
        self.prompts: list[tuple[Tensor, list[int]]] | None = None  # each row's real positions and tokens

    def generate(self, inner: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.generating, self.prompts = True, None
        try:
            return inner(*args, **kwargs)
        finally:
            self.generating = False

    def before_forward(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        cached = any(isinstance(value, Cache) and value.get_seq_length() > 0 for value in kwargs.values())
        first_step = self.generating and self.prompts is None
        if cached and first_step:
            raise GraftError("A graft reads the whole prompt. Call generate without a prefilled cache.")
        self.fires = not cached
        # Without a cache, generate recomputes the prompt at each step, and the graft must stay in place.
        if self.fires and (first_step or not self.generating):
            ids = args[0] if args else kwargs.get("input_ids")
            if ids is None:
                ids = torch.zeros(kwargs["inputs_embeds"].shape[:2], dtype=torch.long)
            mask = args[1] if len(args) > 1 else kwargs.get("attention_mask")
            real = _real_tokens(ids, mask, kwargs.get("position_ids"), self.pad).cpu()
            rows = zip(real, ids.cpu(), strict=True)
            self.prompts = [(keep.nonzero()[:, 0], row[keep].tolist()) for keep, row in rows]

    def after_block(self, layer: int, inputs: Tensor, outputs: Tensor) -> Tensor | None:
        if self.rows is not None and self.prompts is None:
            raise GraftError("A graft reads the prompt. In a trace, open graft.grafted before reading any module.")
        if not self.fires:
            return None
        self.fires, self.fired = False, True
        new = outputs.clone()
        for row, (at, prompt) in enumerate(self.prompts or ()):
            if self.rows is None or row in self.rows:
                entering = inputs[row, at[-1]]
                new[row, at[-1]] = replacement(self.arm, prompt, self.seed, outputs[row, at], entering, self.bos)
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
