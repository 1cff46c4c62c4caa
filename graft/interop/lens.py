"""TransformerLens: grafts go through the bridge's hook points."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from graft.engine.anatomy import BlockHook, private_copy
from graft.errors import GraftError
from graft.interop.host import Host


class LensHost(Host):
    def __init__(self, bridge: Any) -> None:
        super().__init__(bridge.original_model)
        self.bridge = bridge
        self.silent_pad = getattr(bridge.tokenizer, "pad_token_id", None)
        self._processed = getattr(bridge, "_weights_processed", False)

    @property
    def generators(self) -> list[Any]:
        return [self.bridge, self.model]

    @contextmanager
    def hooked(self, layer: int, hook: BlockHook) -> Iterator[None]:
        block = self.bridge.blocks[layer]
        entering: list[Tensor] = []

        def graft(outputs: Tensor, **_: Any) -> Tensor | None:
            return hook(layer, entering.pop(), outputs)

        # The block's own input, after any of the user's edits to it.
        with block.original_component.register_forward_pre_hook(
            lambda _, args, kwargs: entering.append(args[0] if args else kwargs["hidden_states"]), with_kwargs=True
        ):
            # First in line, so that caches see it; permanent, so that `run_with_hooks` does not clear it.
            handle = block.hook_out.add_hook(graft, prepend=True, is_permanent=True)
            try:
                yield
            finally:
                handle.hook.remove()
                block.hook_out.fwd_hooks[:] = [other for other in block.hook_out.fwd_hooks if other is not handle]

    def plain(self, device: torch.device | None = None, dtype: torch.dtype | None = None) -> Any:
        if self._processed:
            raise GraftError(
                "This bridge's weights were processed by enable_compatibility_mode, which changes the residual "
                "stream. Use a bridge without it, or pass no_processing=True."
            )
        # The bridge has wrapped the model's modules, so give their tensors to a fresh set.
        config = copy.deepcopy(self.model.config)
        config.output_attentions = False
        with torch.device("meta"):
            model = type(self.model)(config)
        model.generation_config = copy.deepcopy(self.model.generation_config)
        held = {name.replace("._original_component", ""): tensor for name, tensor in _tensors(self.model)}
        for name, _ in _tensors(model):
            if name not in held:
                raise GraftError(f"Cannot find {name} in this bridge. Pass the model's name instead.")
            parent, _, leaf = name.rpartition(".")
            setattr(model.get_submodule(parent), leaf, held[name])
        return private_copy(model, device, dtype)

    def unhooked(self) -> Any:
        return self.model if self._processed else self.plain()

    @property
    def has_hooks(self) -> bool:
        return any(point.fwd_hooks for point in self.bridge.hook_dict.values())

    def tokenizer(self) -> Any:
        # The bridge's own is altered: it adds a BOS token, and invents one for a model that has none.
        return super().tokenizer() or self.bridge.tokenizer


def _tensors(model: Any) -> list[tuple[str, Tensor]]:
    return [*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)]
