"""TransformerLens: grafts go through the bridge's hook points."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor

from graft.errors import GraftError
from graft.interop.host import Host, token_set
from graft.models.anatomy import BlockHook, JointHook, joint_of, private_copy, through_head, width_of
from graft.models.taps import Tap


class LensHost(Host):
    def __init__(self, bridge: Any) -> None:
        super().__init__(bridge.original_model)
        self.bridge = bridge
        self.silent_pad = getattr(bridge.tokenizer, "pad_token_id", None)
        self._processed = getattr(bridge, "_weights_processed", False)

    @property
    def generators(self) -> list[Any]:
        return [self.bridge, self.model]

    def end_tokens(self, options: Mapping[str, Any]) -> frozenset[int]:
        if not options.get("stop_at_eos", True):
            return frozenset()
        given = options.get("eos_token_id")
        return token_set(getattr(self.bridge.tokenizer, "eos_token_id", None) if given is None else given)

    def width(self, tap: Tap) -> int:
        return width_of(self.model if tap.head is None else self._rebuilt(), tap)

    def hooked(self, tap: Tap, hook: BlockHook) -> AbstractContextManager[None]:
        return self._at_module(tap, hook) if tap.head is None else self._at_head(tap, hook)

    def _at_head(self, tap: Tap, hook: BlockHook) -> AbstractContextManager[None]:
        """The output projection's `hook_in` is the bridge's `hook_z`, which may give each head a dimension."""
        joint = joint_of(self.model, tap, self._rebuilt)
        projection = self.bridge.blocks[tap.block].original_component.get_submodule(joint.last)
        if not hasattr(projection, "hook_in"):
            raise GraftError(f"This bridge has no hook on block {tap.block}'s heads. Graft attn, or the block itself.")

        def graft(heads: Tensor, **_: Any) -> Tensor | None:
            assert joint.columns
            new = through_head(hook, tap.block, joint.columns, projection, [heads.flatten(2)])
            return None if new is None else new[0].reshape(heads.shape)

        return _first_hook(projection.hook_in, graft)

    @contextmanager
    def _at_module(self, tap: Tap, hook: BlockHook) -> Iterator[None]:
        joint = joint_of(self.model, tap, self._rebuilt)
        branch = last = self.bridge.blocks[tap.block]
        if tap.component != "block":
            block = last.original_component
            branch, last = block.get_submodule(joint.branch), block.get_submodule(joint.last)
        if not (hasattr(branch, "hook_in") and hasattr(last, "hook_out")):
            raise GraftError(f"This bridge has no hook on block {tap.block}'s {tap.component}. Graft the block itself.")
        at_joint = JointHook(joint, hook)
        entering: dict[str, Tensor] = {}

        def graft(outputs: Tensor, **_: Any) -> Tensor | None:
            return at_joint(tap.block, entering.pop("state"), outputs)

        # The module's own input, after any of the user's edits to it, whenever those were added.
        watch = branch.hook_in.register_forward_hook(lambda _, __, state: entering.update(state=state))
        keep_last = branch.hook_in.register_forward_pre_hook(lambda at, _: at._forward_hooks.move_to_end(watch.id))
        with watch, keep_last, _first_hook(last.hook_out, graft):
            yield

    def plain(self, device: torch.device | None = None, dtype: torch.dtype | None = None) -> Any:
        if self._processed:
            raise GraftError(
                "This bridge's weights were processed by enable_compatibility_mode, which changes the residual "
                "stream. Use a bridge without it, or pass no_processing=True."
            )
        return private_copy(self._rebuilt(), device, dtype)

    def _rebuilt(self) -> Any:
        """The bridge has wrapped the model's modules, so this gives their tensors to a fresh set."""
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
        return model.eval()

    def unhooked(self) -> Any:
        return self.model if self._processed else self.plain()

    @property
    def has_hooks(self) -> bool:
        return any(point.fwd_hooks for point in self.bridge.hook_dict.values())

    def tokenizer(self) -> Any:
        # The bridge's own is altered: it adds a BOS token, and invents one for a model that has none.
        return super().tokenizer() or self.bridge.tokenizer


@contextmanager
def _first_hook(point: Any, hook: Callable[..., Tensor | None]) -> Iterator[None]:
    """It is first in line, so that caches see it, and permanent, so that `run_with_hooks` does not clear it."""
    handle = point.add_hook(hook, prepend=True, is_permanent=True)
    try:
        yield
    finally:
        handle.hook.remove()
        point.fwd_hooks[:] = [other for other in point.fwd_hooks if other is not handle]


def _tensors(model: Any) -> list[tuple[str, Tensor]]:
    return [*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)]
