"""Finding one's way round a transformers model without knowing its architecture."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from graft.errors import GraftError
from graft.models import quantised
from graft.models.joints import Joint, find_joints
from graft.models.taps import Tap, as_taps
from graft.models.weights import mark_owned

# Gets a block's index, input and output, each [batch, tokens, width]; may return a new output.
BlockHook = Callable[[int, Tensor, Tensor], Tensor | None]
_JOINTS: WeakKeyDictionary[nn.Module, dict[Tap, Joint]] = WeakKeyDictionary()  # by model


def depth_of(config: Any) -> int:
    depth = getattr(config.get_text_config(), "num_hidden_layers", None)
    if not depth:
        raise GraftError(f"A {config.model_type} model states no number of blocks. Use a decoder-only model.")
    return int(depth)


def blocks_of(model: Any) -> nn.ModuleList:
    depth = depth_of(model.config)
    for module in chain(model.get_decoder().modules(), model.modules()):
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise GraftError(f"Cannot find the {depth} blocks of {type(model).__name__}. Use a decoder-only model.")


def joint_of(model: Any, tap: Tap, plain: Callable[[], Any] | None = None) -> Joint:
    """Where `tap` is in this model. Refuses a component that is no term of the residual stream.

    `plain` makes the private copy that is tried, for a model that another library has wrapped.
    """
    if tap.component == "block":
        return Joint(tap.block)
    if tap.head is not None:
        projection, columns = tap.head_input(blocks_of(plain() if plain else model), model.config)
        return Joint(tap.block, projection, projection, columns=columns)
    if model not in _JOINTS:
        clone = plain() if plain else private_copy(model, hooks=False)
        _JOINTS[model] = find_joints(clone, blocks_of(clone))
    if tap not in _JOINTS[model]:
        tap.check_module(blocks_of(plain() if plain else model), model.config)
        raise GraftError(
            f"In block {tap.block} of this model, no module's output is what {tap.component} adds to the residual "
            "stream. Graft the block itself."
        )
    return _JOINTS[model][tap]


def width_of(model: Any, tap: Tap) -> int:
    """Return the width of a tap's states."""
    if tap.head is None:
        return int(model.config.get_text_config().hidden_size)
    return len(tap.head_input(blocks_of(model), model.config)[1])


def check_stored_taps(model: Any, taps: Iterable[Tap]) -> None:
    """Refuse to go on with a run of format 1 or 2, which grafted a module's own output, where that is not the tap."""
    for tap in taps:
        if not joint_of(model, tap).is_own_output:
            raise GraftError(
                f"This run grafted the output of block {tap.block}'s {tap.component} module, which in this model is "
                "not what joins the residual stream, so more chains would mix two kinds of graft. Its results still "
                "open. To go on, use another --out."
            )


def input_of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensor:
    """The states that a module was called on."""
    states: Tensor = args[0] if args else kwargs["hidden_states"]
    return states


class JointHook:
    """A hook on a joint's last module, which shows `hook` the branch's input and what joins the stream."""

    def __init__(self, joint: Joint, hook: BlockHook) -> None:
        self.scale = joint.scale
        self.hook = hook
        self.entering: Tensor | None = None

    def enter(self, _: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """To be called as the branch starts, if that is not the last module itself."""
        self.entering = input_of(args, kwargs)

    def __call__(self, index: int, inputs: Tensor, outputs: Tensor) -> Tensor | None:
        if self.entering is not None:
            inputs, self.entering = self.entering, None
        if self.scale == 1:
            return self.hook(index, inputs, outputs)
        clean = outputs * self.scale
        shown = clean.clone()  # a hook may edit it in place
        returned = self.hook(index, inputs, shown)
        new = shown if returned is None else returned
        return torch.where(new == clean, outputs, new / self.scale)  # what was left alone keeps its bits


def through_hook(
    hook: BlockHook, layer: int, block: Any, args: Sequence[Any], kwargs: Mapping[str, Any], output: Any
) -> Any:
    """A block's new output, in the form that the block gave; None for no change."""
    bare = isinstance(output, Tensor)
    entering, leaving = input_of(args, kwargs), output if bare else output[0]
    if leaving.ndim == 4 and hasattr(block, "altup"):  # Gemma 3n has several streams, and computes on one
        active = block.altup.config.altup_active_idx
        new = hook(layer, entering[active], leaving[active])
        new = None if new is None else leaving.select_scatter(new, 0, active)
    else:
        new = hook(layer, entering, leaving)
    return new if bare or new is None else (new, *output[1:])


def through_head(hook: BlockHook, index: int, columns: range, _: Any, args: Sequence[Any]) -> tuple[Any, ...] | None:
    """Return an output projection's new arguments, after `hook` has seen one head's part of them; None for no change.

    A head has no input of its own width, so the hook gets zeros for that.
    """
    state = args[0][..., columns.start : columns.stop]
    new = hook(index, state.new_zeros(()).expand_as(state), state)
    return None if new is None else (args[0].slice_scatter(new, -1, columns.start, columns.stop), *args[1:])


@contextmanager
def hooked(blocks: nn.ModuleList, layers: Any, hook: BlockHook) -> Iterator[None]:
    """Call `hook` after each of `layers`, until the context ends."""
    with ExitStack() as stack:
        for layer in layers:
            # First in line, so that other hooks on the block see the graft.
            adapted = partial(through_hook, hook, layer)
            stack.callback(blocks[layer].register_forward_hook(adapted, with_kwargs=True, prepend=True).remove)
        yield


@contextmanager
def hooked_joints(blocks: nn.ModuleList, joints: Sequence[Joint], hook: BlockHook) -> Iterator[None]:
    """As `hooked`, at each of `joints`. The hook gets its index in that list."""
    with ExitStack() as stack:
        for index, joint in enumerate(joints):
            block, at_joint = blocks[joint.block], JointHook(joint, hook)
            if joint.columns:
                before = partial(through_head, hook, index, joint.columns)
                stack.callback(block.get_submodule(joint.last).register_forward_pre_hook(before, prepend=True).remove)
                continue
            if joint.branch != joint.last:
                branch = block.get_submodule(joint.branch)
                stack.callback(branch.register_forward_pre_hook(at_joint.enter, with_kwargs=True).remove)
            last, adapted = block.get_submodule(joint.last), partial(through_hook, at_joint, index)
            stack.callback(last.register_forward_hook(adapted, with_kwargs=True, prepend=True).remove)
        yield


@contextmanager
def tapped(model: Any, taps: Sequence[Tap], hook: Callable[[Tap, Tensor, Tensor], Tensor | None]) -> Iterator[None]:
    """As `hooked`, at any component of a block."""
    blocks = blocks_of(model) if taps else nn.ModuleList()
    joints = [joint_of(model, tap) for tap in taps]
    with hooked_joints(blocks, joints, lambda index, inputs, outputs: hook(taps[index], inputs, outputs)):
        yield


def private_copy(
    model: Any, device: torch.device | None = None, dtype: torch.dtype | None = None, hooks: bool = True
) -> Any:
    """The same weights in modules of our own, so that the caller's model is never altered.

    They are shared, unless `device` or `dtype` calls for a conversion. Quantised layers are never converted.
    """
    dtype = None if dtype == model.dtype else dtype
    device = quantised.destination(model, device)
    shared: dict[int, Any] = {id(buffer): buffer.to(device) for buffer in model.buffers()}
    shared |= quantised.shared_parts(model)
    for weight in (weight for weight in model.parameters() if id(weight) not in shared):
        moved = weight.to(device, dtype) if device or dtype else weight  # `to` would take back a lent weight
        if moved is not weight:
            moved = mark_owned(nn.Parameter(moved.detach(), requires_grad=False))
        shared[id(weight)] = moved
    for module in () if hooks else model.modules():
        shared |= {id(held): type(held)() for held in (module._forward_hooks, module._forward_pre_hooks)}
    clone = copy.deepcopy(model, shared).eval()
    quantised.keep_inputs_exact(clone)
    if getattr(clone.config.get_text_config(), "attn_logit_softcapping", None):
        clone.config._attn_implementation = "eager"  # sdpa drops the cap
    return clone


def cached_forward(model: Any) -> Callable[[list[list[int]], Any], tuple[Tensor, Any]]:
    """A function from (tokens, transformers' cache or None) to (the last position's logits, the longer cache)."""
    parameters = inspect.signature(model.forward).parameters
    name = next((n for n in ("cache", "past_key_values", "cache_params") if n in parameters), None)
    if not name:
        raise GraftError(f"{type(model).__name__} keeps no cache to fork. Use another model.")
    # Given a number, Gemma 4 would also skip the other positions in its later blocks, which hooks must see.
    keep = torch.tensor([-1]) if getattr(model.config.get_text_config(), "num_kv_shared_layers", 0) else 1
    last_only = {"logits_to_keep": keep} if "logits_to_keep" in parameters else {}

    def forward(tokens: list[list[int]], cache: Any) -> tuple[Tensor, Any]:
        out = model(input_ids=torch.tensor(tokens, device=model.device), use_cache=True, **{name: cache}, **last_only)
        return out.logits[:, -1], getattr(out, name)

    return forward


@torch.no_grad()
def bos_states(model: Any, bos: int | None, taps: Iterable[int | Tap]) -> Mapping[Tap, Tensor]:
    """Each tap's output for the BOS token alone; empty if there is no such token."""
    states: dict[Tap, Tensor] = {}
    if bos is not None and (taps := as_taps(taps)):
        with tapped(model, taps, lambda tap, _, out: states.update({tap: out[0, 0].clone()})):
            model(input_ids=torch.tensor([[bos]], device=model.device), use_cache=False)
    return states
