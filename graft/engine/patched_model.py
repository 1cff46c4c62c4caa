"""Connects a model's attention and recurrent blocks to the mixer of the pass in hand."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from graft.engine import hybrid
from graft.engine.base import Unsupported
from graft.engine.cache import CacheShape, KeyShape
from graft.engine.kernels.mixer import AttentionParams, Mixer
from graft.models.hardware import free_memory

_ATTENDING = ("full_attention", "sliding_attention")


def _attention(
    module: nn.Module, q: Tensor, k: Tensor, v: Tensor, attention_mask: Any = None, **kwargs: Any
) -> tuple[Tensor, None]:
    patched: PatchedModel | None = kwargs.get("graft_patched")
    if patched is None or attention_mask is not None:
        raise Unsupported("its attention does not take transformers' standard arguments")
    scale = kwargs.get("scaling") or q.shape[-1] ** -0.5
    params = AttentionParams(scale, kwargs.get("sliding_window"), kwargs.get("softcap"), kwargs.get("s_aux"))
    return patched.attend(q, k, v, params)[None], None


AttentionInterface.register("graft", _attention)


def _windows(config: Any, delta_nets: int) -> list[int | None]:
    """Each attention block's sliding window. Refuses what shows only on long text, which a short test would miss."""
    window = getattr(config, "sliding_window", None) or None
    kinds = list(getattr(config, "layer_types", None) or ["sliding_attention"] * config.num_hidden_layers)
    known = set(_ATTENDING)
    if kinds.count("linear_attention") == delta_nets:
        known.add("linear_attention")
    if unknown := set(kinds) - known:
        raise Unsupported(f"it has {', '.join(sorted(unknown))} blocks")
    rope = str(getattr(config, "rope_parameters", ""))
    if "dynamic" in rope or "longrope" in rope:
        raise Unsupported("its rotary embedding depends on the length of the text")
    if getattr(config, "attn_temperature_tuning", False) or getattr(config, "index_topk", None):
        raise Unsupported("its attention depends on the length of the text")
    return [window if kind == "sliding_attention" else None for kind in kinds if kind in _ATTENDING]


@dataclass
class _Pass:
    mixer: Mixer | None  # None while the shapes are being read
    calls: int = 0


class PatchedModel:
    """Alters a private copy. Its first pass computes nothing, and reads the shapes, which configs name in many ways."""

    def __init__(self, model: Any) -> None:
        self.model = model
        nets = [module for module in model.modules() if hybrid.is_delta_net(module)]
        self.windows = _windows(model.config.get_text_config(), len(nets))
        self.states = tuple(shape for net in nets for shape in hybrid.state_shapes(net))
        self._written: list[tuple[Tensor, Tensor]] = []  # in the first pass
        self._sources: list[tuple[int, bool]] = []  # each attention's layer of the cache, and whether it writes it
        self._pass = _Pass(None)
        model.config._attn_implementation = "graft"
        for module in model.modules():
            if hasattr(module, "warn_if_padding_and_no_attention_mask"):  # it reads the tokens on the host
                module.warn_if_padding_and_no_attention_mask = lambda *_: None
        for index, net in enumerate(nets):
            net.forward = partial(self._delta_net, net, 2 * index)

    def shape(self) -> CacheShape:
        keys = tuple(KeyShape(k.shape[1], k.shape[-1], v.shape[-1]) for k, v in self._written)
        # A model spread over cards keeps its cache on the emptiest: a step's own keys are cheap to move.
        device = max({v.device for _, v in self._written} or {self.model.device}, key=free_memory)
        return CacheShape(keys, self.states, torch.float32 if device.type == "cpu" else self.model.dtype, device)

    def forward(self, mixer: Mixer | None, tokens: Tensor, positions: Tensor, keep: Tensor) -> Tensor:
        """Return the logits of the tokens at `keep`."""
        self._pass = _Pass(mixer)
        device = self.model.device
        try:
            logits: Tensor = self.model(
                input_ids=tokens[None].to(device),
                position_ids=positions.clamp(min=0)[None].to(device),
                use_cache=False,
                logits_to_keep=keep,
                graft_patched=self,
            ).logits[0]
            if self._pass.calls != len(self.windows) or len(logits) != len(keep):
                raise Unsupported("not all of its blocks use transformers' attention interface")
        finally:
            self._pass = _Pass(None)  # or the cache would outlive its engine
        return logits

    def attend(self, q: Tensor, k: Tensor, v: Tensor, params: AttentionParams) -> Tensor:
        call, mixer = self._pass.calls, self._pass.mixer
        if call >= len(self.windows):
            raise Unsupported("its blocks attend more than once")
        self._pass.calls += 1
        if mixer is None:
            # Gemma's later blocks are handed the very keys of an earlier one.
            shared = next((i for i, (old_k, old_v) in enumerate(self._written) if old_k is k and old_v is v), None)
            self._sources.append((len(self._written), True) if shared is None else (shared, False))
            self._written += [(k, v)] * (shared is None)
            return v.new_zeros(q.shape[2], q.shape[1], v.shape[-1])
        (layer, writes), home = self._sources[call], mixer.cache.device
        if writes:
            mixer.store(layer, k[0].to(home), v[0].to(home))
        sinks = None if params.sinks is None else params.sinks.to(home)
        params = AttentionParams(params.scale, params.window or self.windows[call], params.cap, sinks)
        return mixer.attend(layer, q[0].to(home), params).to(q.device)

    def _delta_net(self, net: nn.Module, state: int, hidden_states: Tensor, *_: Any, **__: Any) -> Tensor:
        mixer = self._pass.mixer
        return hidden_states if mixer is None else hybrid.delta_net(net, hidden_states, mixer, state)
