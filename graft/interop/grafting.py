"""Grafts inside a loaded model's own `generate` and `forward`."""

import math
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from graft.edits import Edit, Place, component_of, resolve_layer
from graft.errors import GraftError, log
from graft.interop import host_of
from graft.interop.following import Follower
from graft.interop.host import Host, wrapped
from graft.models.anatomy import bos_states, depth_of
from graft.models.taps import Tap
from graft.vectors.definitions import is_built_in, lookup


class Grafting(ContextDecorator):
    """The context of `grafted`. It yields the model."""

    def __init__(self, opener: Callable[[list[bool]], AbstractContextManager[Any]]) -> None:
        self.applied: list[bool] = []  # for each prompt that has run in it, in order: whether a state was changed
        self._opener = opener
        self._open: list[AbstractContextManager[Any]] = []

    def __enter__(self) -> Any:
        self.applied = []
        context = self._opener(self.applied)
        model = context.__enter__()
        self._open.append(context)
        return model

    def __exit__(self, *raised: Any) -> bool | None:
        return self._open.pop().__exit__(*raised)


def grafted(
    model: Any,
    graft: str,
    *,
    layer: int | float | None = None,
    strength: float | None = None,
    seed: int = 0,
    tokenizer: Any = None,
    at: str = "last",
    component: str = "block",
) -> Grafting:
    """Inside this context, `model.generate` grafts each prompt's chain, at one place and one component of a block.

    So does a direct call of the model, whose input is the prompt unless it continues a cache. `model` is from
    transformers, TransformerLens or nnsight; inside an nnsight trace, only that invoke is grafted. Chains equal those
    of `graft.run` with the same seed. `tokenizer` names the BOS token, and defaults to the one saved beside the model.
    Compiled code runs uncompiled meanwhile. A call that cannot be grafted raises `GraftError`, and so does a context
    in which no prompt ran. A prompt or chain that lacks the place is left alone: a warning counts them, and the
    context's `applied` says which.
    """

    def opener(applied: list[bool]) -> AbstractContextManager[Any]:
        _check_arguments(graft, layer, strength, seed, tokenizer, at, component)
        where = component_of(component), Place.parse(at)
        host = host_of(model)
        edit = Edit.parse(graft, resolve_layer(layer, depth_of(host.model.config)), strength, *where)
        _check_vector(edit)
        return _grafting(model, host, Follower(host, edit, int(seed), _bos_for(host, edit, tokenizer), applied))

    return Grafting(opener)


def _check_vector(edit: Edit) -> None:
    lookup(edit.base_vector)
    if donor := edit.donor:
        raise GraftError(
            f"The graft {donor!r} takes another problem's state, so it needs a run: use graft.run. "
            "Here, register the state that you want with @graft.vector."
        )


def _bos_for(host: Host, edit: Edit, tokenizer: Any) -> Mapping[Tap, Tensor]:
    if edit.base_vector != "bos" and is_built_in(edit.base_vector):
        return {}
    return bos_states(host.unhooked(), _bos_token(host, tokenizer), [Tap.of(edit)])


@contextmanager
def _grafting(model: Any, host: Host, state: Follower) -> Iterator[Any]:
    tap = Tap.of(state.edit)
    with ExitStack() as stack:
        stack.callback(host.entrance.register_forward_pre_hook(state.before_forward, with_kwargs=True).remove)
        # `model.forward(...)` runs none of the model's own hooks, but it does call the decoder.
        stack.callback(host.decoder.register_forward_pre_hook(state.before_decoder, with_kwargs=True).remove)
        stack.enter_context(host.hooked(tap, state.after_module))
        for owner in host.generators:
            stack.enter_context(wrapped(owner, "generate", state.generate))
        state.own = stack.enter_context(host.call_in_progress(None if state.in_chain else tap, lambda: state.fired))
        state.generating = state.own is not None
        if state.own is None and "torch._dynamo" in sys.modules:  # compiled code ignores hooks that came after it
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield model
    if not state.fired:
        raise GraftError("The graft was never applied: no call inside `graft.grafted` ran a prompt through this model.")
    if missed := state.applied.count(False):
        why = "their chains did not get that far" if state.in_chain else "they have no such position"
        log.warning("%s was not applied to %d of %d prompts: %s.", state.edit.name, missed, len(state.applied), why)


def _check_arguments(graft: Any, layer: Any, strength: Any, seed: Any, tokenizer: Any, at: Any, component: Any) -> None:
    def is_number(value: Any, kind: type = Real) -> bool:
        return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]

    for name, value, sound, wanted in (
        ("graft", graft, isinstance(graft, str), "a name such as 'avg'; register your own with @graft.vector"),
        ("layer", layer, layer is None or is_number(layer), "one block such as 26, or a fraction of depth"),
        ("strength", strength, strength is None or is_number(strength), "a finite number"),
        ("seed", seed, is_number(seed, Integral), "a whole number"),
        ("tokenizer", tokenizer, tokenizer is None or hasattr(tokenizer, "bos_token_id"), "a loaded tokenizer"),
        ("at", at, isinstance(at, str), "one place: 'last', 'prompt:I', 'step:N' or 'every'"),
        ("component", component, isinstance(component, str), "one of 'block', 'attn' and 'mlp'"),
    ):
        if not sound:
            raise GraftError(f"Bad {name} {reprlib.repr(value)}: give {wanted}.")


def _bos_token(host: Host, tokenizer: Any) -> int | None:
    # The tokenizer decides: Qwen's config names a BOS token that its tokenizer does not have.
    source = tokenizer or host.tokenizer() or host.model.config.get_text_config()
    token: int | None = getattr(source, "bos_token_id", None)
    return token if token is not None and token < host.model.config.get_text_config().vocab_size else None
