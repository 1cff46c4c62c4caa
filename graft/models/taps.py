"""The modules that a graft can change."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import nn

from graft.edits import Component, Edit, head_of
from graft.errors import GraftError

_PARTS = {
    "attn": ("self_attn", "linear_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}
_OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "c_proj", "dense", "wo")


class Tap(NamedTuple):
    """A block's output, what its attention or MLP adds to the residual stream, or one query head's output."""

    block: int
    component: Component = "block"

    @staticmethod
    def of(edit: Edit) -> "Tap":
        """Return that of the edit's first block."""
        return Tap(edit.layer, edit.component)

    @staticmethod
    def all_of(edit: Edit) -> list["Tap"]:
        return [Tap(layer, edit.component) for layer in edit.layers]

    @property
    def head(self) -> int | None:
        return head_of(self.component)

    def name_in(self, block: nn.Module) -> str | None:
        """That of the block's attention or MLP module, if it has one."""
        parts = dict(block.named_children())
        return next((name for name in _PARTS[self.component if self.head is None else "attn"] if name in parts), None)

    def check_module(self, blocks: nn.ModuleList, config: Any) -> None:
        if self.head is not None:
            self.head_input(blocks, config)
        elif self.component != "block" and not self.name_in(blocks[self.block]):
            raise GraftError(
                f"Block {self.block} of this model has no {self.component} module. Graft the block itself."
            )

    def head_input(self, blocks: nn.ModuleList, config: Any) -> tuple[str, range]:
        """Return the path of the block's output projection, and the columns of its input that the head fills."""
        assert self.head is not None
        block = blocks[self.block]
        name = self.name_in(block)
        attends = name and name != "linear_attn"
        modules = dict(block.get_submodule(str(name)).named_modules(prefix=str(name))) if attends else {}
        path = next((path for path in modules if path.rpartition(".")[2] in _OUTPUT_PROJECTIONS), None)
        heads = getattr(config.get_text_config(), "num_attention_heads", None)
        if not path or not isinstance(heads, int) or _input_width(modules[path]) % heads:
            raise GraftError(
                f"Block {self.block} of this model has no attention heads that feed an output projection. "
                "Choose another block, or another component."
            )
        if self.head >= heads:
            raise GraftError(
                f"Head {self.head} is out of range: each block has {heads} query heads. Use head:0 to head:{heads - 1}."
            )
        width = _input_width(modules[path]) // heads  # which need not be the model's width over its heads
        return path, range(self.head * width, (self.head + 1) * width)


def _input_width(projection: Any) -> int:
    """GPT-2's projections call it `nx`."""
    return int(getattr(projection, "in_features", None) or projection.nx)


def as_taps(taps: Iterable[int | Tap]) -> tuple[Tap, ...]:
    """A number is a block's output."""
    return tuple(dict.fromkeys(tap if isinstance(tap, Tap) else Tap(tap) for tap in taps))
