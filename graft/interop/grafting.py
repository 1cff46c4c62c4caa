"""Grafts inside a loaded model's own `generate` and `forward`."""

import math
import os
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, get_args

import torch
from torch import Tensor

from graft.arms.graft import GraftArm
from graft.edits import Decode, Edit, Operation, Place, component_of, parse_blocks, resolve_layer
from graft.errors import GraftError, log
from graft.interop import host_of
from graft.interop.following import Follower
from graft.interop.host import Host, wrapped
from graft.models.anatomy import bos_states, depth_of
from graft.models.prompts import Prompter
from graft.models.taps import Tap
from graft.vectors.definitions import is_built_in, lookup
from graft.vectors.files import check_block, check_depth, check_width, load_vectors
from graft.vectors.given import StateFunction, as_vector, named
from graft.vectors.saved import SavedVector, holds_vector

_Path = str | os.PathLike[str]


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
    graft: str | Tensor | Mapping[int, Tensor] | Callable[..., Tensor],
    *,
    layer: int | float | range | str | None = None,
    strength: float | None = None,
    operation: Operation | None = None,
    at: str = "last",
    component: str = "block",
    prompt_length: int | Sequence[int] | Tensor | None = None,
    vectors: _Path | Sequence[_Path] = (),
    seed: int = 0,
    tokenizer: Any = None,
) -> Grafting:
    """Inside this context, `model.generate` grafts each prompt's chain, and so does a direct call of the model.

    `graft` is a name as `--grafts` takes it, a stored arm's name, a tensor, or a function: `fn(h)` of the state, or
    `fn(site, rng)`. The tensor or the function's result replaces the state, unless `operation` is "add", "ablate" or
    "clamp". `vectors` names files, as `--vectors` does.

    A call's input is the prompt, unless it continues a cache. With `prompt_length`, only that many of each row's real
    tokens are the prompt and the rest are its reply, so one pass over a finished text gives the states of its decoding.

    `model` is from transformers, TransformerLens or nnsight; inside an nnsight trace, only that invoke is grafted.
    Chains equal those of `graft.run` with the same seed. `tokenizer` names the BOS token and spells `token:TEXT`, and
    defaults to the one saved beside the model. Compiled code runs uncompiled meanwhile. A call that cannot be grafted
    raises `GraftError`, and so does a context in which no prompt ran. A prompt or chain that lacks the place is left
    alone: a warning counts them, and the context's `applied` says which.
    """

    @contextmanager
    def opener(applied: list[bool]) -> Iterator[Any]:
        _check_arguments(graft, layer, strength, operation, seed, tokenizer, at, component)
        lengths = _prompt_lengths(prompt_length)
        host = host_of(model)
        load_vectors(_paths(vectors))
        with ExitStack() as stack:
            if isinstance(graft, str):
                name = graft
            else:
                name = stack.enter_context(named(as_vector(graft, host.model.device, host.model.dtype)))
            edit = _edit(name, layer, strength, operation, component, at, depth_of(host.model.config))
            _check_vector(host, edit)
            bos, decode = _bos_for(host, edit, tokenizer), _decode_for(host, edit, tokenizer)
            yield stack.enter_context(
                _grafting(model, host, Follower(host, edit, int(seed), bos, decode, lengths, applied))
            )

    return Grafting(opener)


def _edit(
    name: str, layer: Any, strength: float | None, operation: Operation | None, component: str, at: str, depth: int
) -> Edit:
    if "@" in name:
        if layer is not None or operation or (component, at) != ("block", "last"):
            raise GraftError(
                f"The arm {name!r} says what it does and where. Leave out layer, operation, component, at."
            )
        if not (arm := GraftArm.parse(name)):
            raise GraftError(f"{name!r} is not a graft's arm. Those look like zero@26 or ablate:calm@10..19/every.")
        edit = arm.edit if strength is None else replace(arm.edit, strength=float(strength))
    else:
        if operation and Edit.parse(name).operation not in ("replace", operation):
            raise GraftError(f"The graft {name!r} has an operation of its own. Leave out operation=.")
        if operation and operation != Edit.parse(name).operation:
            name = f"{operation}:{name}"
        edit = Edit.parse(name, _blocks(layer, depth), strength, component_of(component), Place.parse(at))
    for block in (edit.layers[0], edit.layers[-1]):
        resolve_layer(block, depth)  # refuses one that the model lacks
    return edit


def _blocks(layer: Any, depth: int) -> int | range:
    if isinstance(layer, str):
        return parse_blocks(layer)
    return layer if isinstance(layer, range) else resolve_layer(layer, depth)


def _check_vector(host: Host, edit: Edit) -> None:
    if donor := edit.donor:
        raise GraftError(
            f"The graft {donor!r} takes another problem's state, so it needs a run: use graft.run. "
            "Here, pass the state that you want as a tensor."
        )
    check_depth(edit.base_vector, depth_of(host.model.config))
    for tap in Tap.all_of(edit):
        check_block(edit.base_vector, tap.block)
        check_width(edit.base_vector, host.width(tap))


def _bos_for(host: Host, edit: Edit, tokenizer: Any) -> Mapping[Tap, Tensor]:
    name = edit.base_vector
    if (name != "bos" and is_built_in(name)) or isinstance(lookup(name), SavedVector | StateFunction):
        return {}
    return bos_states(host.unhooked(), _bos_token(host, tokenizer), Tap.all_of(edit))


def _decode_for(host: Host, edit: Edit, tokenizer: Any) -> Decode | None:
    if not edit.place.is_sought:
        return None
    if (source := tokenizer or host.tokenizer()) is None:
        raise GraftError(f"To find {edit.place.name}, pass tokenizer=: none is saved beside this model.")
    return Prompter(source, "{question}").decode  # which spells a reply as a run does


@contextmanager
def _grafting(model: Any, host: Host, state: Follower) -> Iterator[Any]:
    taps = Tap.all_of(state.edit)
    with ExitStack() as stack:
        stack.callback(host.entrance.register_forward_pre_hook(state.before_forward, with_kwargs=True).remove)
        # `model.forward(...)` runs none of the model's own hooks, but it does call the decoder.
        stack.callback(host.decoder.register_forward_pre_hook(state.before_decoder, with_kwargs=True).remove)
        for tap in taps:
            stack.enter_context(host.hooked(tap, state.after_module))
        for owner in host.generators:
            stack.enter_context(wrapped(owner, "generate", state.generate))
        last = None if state.in_chain else taps[-1]
        state.own = stack.enter_context(host.call_in_progress(last, lambda: state.fired))
        state.generating = state.own is not None
        if state.own is None and "torch._dynamo" in sys.modules:  # compiled code ignores hooks that came after it
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield model
    if not state.fired:
        raise GraftError("The graft was never applied: no call inside `graft.grafted` ran a prompt through this model.")
    if missed := state.applied.count(False):
        why = "their chains did not get that far" if state.in_chain else "they have no such position"
        log.warning("%s was not applied to %d of %d prompts: %s.", state.edit.name, missed, len(state.applied), why)


def _check_arguments(
    graft: Any, layer: Any, strength: Any, operation: Any, seed: Any, tokenizer: Any, at: Any, component: Any
) -> None:
    is_graft = isinstance(graft, str) or callable(graft) or holds_vector(graft)
    is_span = (isinstance(layer, str) and ".." in layer) or (isinstance(layer, range) and layer and layer.step == 1)
    for name, value, sound, wanted in (
        ("graft", graft, is_graft, "a name such as 'avg', an arm such as 'avg@26', a tensor or a function"),
        ("layer", layer, layer is None or _is_number(layer) or is_span, "a block, a fraction of depth or '10..19'"),
        ("strength", strength, strength is None or _is_number(strength), "a finite number"),
        ("operation", operation, operation in (None, *get_args(Operation)), "'replace', 'add', 'ablate' or 'clamp'"),
        ("seed", seed, _is_number(seed, Integral), "a whole number"),
        ("tokenizer", tokenizer, tokenizer is None or hasattr(tokenizer, "bos_token_id"), "a loaded tokenizer"),
        ("at", at, isinstance(at, str), "one place: 'last', 'prompt:I..J', 'step:N', 'token:TEXT' or 'every'"),
        ("component", component, isinstance(component, str), "one of 'block', 'attn', 'mlp' and 'head:N'"),
    ):
        if not sound:
            raise GraftError(f"Bad {name} {reprlib.repr(value)}: give {wanted}.")


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def _prompt_lengths(given: Any) -> list[int] | None:
    """Return one length for all rows, or one for each."""
    if given is None:
        return None
    plain = given.tolist() if hasattr(given, "tolist") else given
    lengths = plain if isinstance(plain, list | tuple) else [plain]
    if not lengths or not all(_is_number(length, Integral) and length > 0 for length in lengths):
        raise GraftError(f"Bad prompt_length {reprlib.repr(given)}: give a count of tokens above 0, or one a row.")
    return [int(length) for length in lengths]


def _paths(given: Any) -> list[str]:
    paths = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise GraftError(f"Bad vectors {reprlib.repr(given)}: give files. A tensor goes in the graft's place.")
    return [os.fspath(path) for path in paths]


def _bos_token(host: Host, tokenizer: Any) -> int | None:
    # The tokenizer decides: Qwen's config names a BOS token that its tokenizer does not have.
    source = tokenizer or host.tokenizer() or host.model.config.get_text_config()
    token: int | None = getattr(source, "bos_token_id", None)
    return token if token is not None and token < host.model.config.get_text_config().vocab_size else None
