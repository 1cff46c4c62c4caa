"""Teacher-forced passes that show each block's output and attention as they go by."""

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from graft.engine.reference import tolerance
from graft.models.anatomy import BlockHook, blocks_of, cached_forward, hooked, private_copy

AttentionHook = Callable[[int, Tensor], None]  # a block, and its [heads, tokens, keys] weights
_CHUNK = 32


class Passes:
    def __init__(self, model: Any) -> None:
        self.model = private_copy(model)
        self.model.config._attn_implementation = "eager"  # the only one that gives its weights
        self.blocks = blocks_of(self.model)
        self._forward = cached_forward(self.model)
        self.chunk = _CHUNK if self._continues_in_chunks() else 1

    def extend(
        self, cache: Any, tokens: Sequence[int], on_block: BlockHook, on_attention: AttentionHook | None = None
    ) -> Any:
        """Run `tokens` after those in `cache`, and return the longer cache."""
        with ExitStack() as stack:
            stack.enter_context(hooked(self.blocks, range(len(self.blocks)), on_block))
            for layer, block in enumerate(self.blocks):
                if on_attention and (module := next((m for m in block.modules() if _attends(m)), None)):
                    stack.callback(module.register_forward_hook(partial(_show_weights, on_attention, layer)).remove)
            return self._forward([list(tokens)], cache)[1]

    def unembed(self, states: Tensor) -> Tensor:
        """Logits for `states` [n, width], put in as the last block's output so that any final norm or cap applies."""
        ids = torch.zeros(len(states), 1, dtype=torch.long, device=self.model.device)
        with hooked(self.blocks, [len(self.blocks) - 1], lambda _, __, out: states[:, None].to(out)):
            logits: Tensor = self.model(input_ids=ids, use_cache=False).logits[:, 0]
        return logits

    @torch.inference_mode()
    def _continues_in_chunks(self) -> bool:
        """Some recurrent blocks read their cache only when given one token at a time."""
        ids = list(range(3, 11))
        want = self._forward([ids], None)[0].float()
        try:
            got = self._forward([ids[4:]], copy.deepcopy(self._forward([ids[:4]], None)[1]))[0].float()
        except (RuntimeError, ValueError):
            return False
        return bool((got - want).norm() <= tolerance(self.model.dtype) * (want - want.mean()).norm())


def _attends(module: Any) -> bool:
    return "Attention" in type(module).__name__


def _show_weights(hook: AttentionHook, layer: int, _: Any, __: Any, output: Any) -> None:
    for part in output[1:] if isinstance(output, tuple) else ():
        if isinstance(part, Tensor) and part.ndim == 4:
            hook(layer, part[0])
            return
