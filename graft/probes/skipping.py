"""Passes in which some blocks compute nothing, and give back what they gave in an earlier pass."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

from torch import Tensor, nn


class BlockOutput(NamedTuple):
    """What a block returned."""

    states: Tensor  # [..., tokens, width]
    extras: int | None  # how many values followed the states; None if they came bare

    def at(self, positions: slice | Tensor) -> "BlockOutput":
        return self._replace(states=self.states[..., positions, :])

    def returned(self, *_: Any, **__: Any) -> Any:
        """Stand in for the block's `forward`."""
        return self.states if self.extras is None else (self.states, *[None] * self.extras)


@contextmanager
def recording(blocks: nn.ModuleList, layers: Iterable[int]) -> Iterator[dict[int, list[BlockOutput]]]:
    """Yield the outputs of each of `layers`, which gain an item for each pass."""
    outputs: dict[int, list[BlockOutput]] = {layer: [] for layer in layers}

    def keep(layer: int, _: nn.Module, __: Any, output: Any) -> None:
        if isinstance(output, Tensor):
            outputs[layer].append(BlockOutput(output.clone(), None))
        else:
            outputs[layer].append(BlockOutput(output[0].clone(), len(output) - 1))

    with ExitStack() as stack:
        for layer in outputs:
            stack.enter_context(blocks[layer].register_forward_hook(partial(keep, layer)))
        yield outputs


@contextmanager
def skipping(blocks: nn.ModuleList, outputs: Mapping[int, BlockOutput]) -> Iterator[None]:
    """Have these blocks return these outputs. Their hooks still run. The model must be a private copy."""
    with ExitStack() as stack:
        for layer, output in outputs.items():
            stack.enter_context(mock.patch.object(blocks[layer], "forward", output.returned))
        yield
