"""The slow, plain computation that the engines are held to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from graft.arms.base import Arm
from graft.edits import Decode
from graft.engine.base import Engine, Finished
from graft.models import quantised
from graft.models.anatomy import joint_of, private_copy, tapped
from graft.models.rotary import switch_length
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.vectors.definitions import Moment, Scene

_HALVES = (torch.bfloat16, torch.float16)
_LEEWAY = 3  # times a plain pass's own distance from float32
Decoded = dict[tuple[str, Arm], tuple[Finished, Tensor]]  # each chain, with the logits behind its tokens


def tolerance(dtype: torch.dtype) -> float:
    """The error that rounding alone may cause, where there is no float32 pass to judge it by."""
    return 1e-3 if dtype == torch.float32 else 0.15


class Widened(TorchFunctionMode):
    """Runs a half-precision model in float32. A weight is widened as it is used, so no copy of the model is held."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.embedding:
            return _widen(func(*args, **kwargs))
        if func.__name__ in ("__get__", "__getitem__"):
            return func(*args, **kwargs)
        return func(*map(_widen, args), **{name: _widen(value) for name, value in kwargs.items()})


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float() if value.dtype in _HALVES else value
    return torch.float32 if isinstance(value, torch.dtype) and value in _HALVES else value


@dataclass(frozen=True)
class Comparison:
    """An error is one step's distance from the reference's logits, over their spread."""

    problem: str
    arm: Arm
    tokens: tuple[int, ...]
    errors: np.ndarray
    rounding: np.ndarray | None  # a plain half-precision pass's errors, where the reference is float32's
    same_tokens: bool  # the reference ranks first each token that the engine chose greedily

    @property
    def error(self) -> float:
        return float(self.errors.max())


def allowance(results: Sequence[Comparison], model: Any, quantile: float = 1.0) -> float:
    """The most that rounding explains, at this quantile of the steps' errors."""
    rounding = [result.rounding for result in results if result.rounding is not None]
    if not rounding:
        return tolerance(model.dtype)
    return max(_LEEWAY * float(np.quantile(np.concatenate(rounding), quantile)), tolerance(torch.float32))


def is_quantised(model: Any) -> bool:
    return any(map(quantised.is_quantised, model.modules()))


@torch.inference_mode()
def plain_logits(
    model: Any,
    prompt: Prompt,
    tokens: Sequence[int],
    arm: Arm,
    seed: int,
    bos: Mapping[Tap, Tensor],
    decode: Decode | None = None,
) -> Tensor:
    """The logits behind each of `tokens`, from an uncached, unbatched pass with a hook."""
    last, ids = len(prompt) - 1, [*prompt, *tokens[:-1]]
    located = arm.edit.located(tokens, decode) if arm.edit and decode else arm.edit

    def graft(tap: Tap, inputs: Tensor, outputs: Tensor) -> None:
        assert located  # or nothing is tapped
        edit = located.at(tap.block)
        scene = Scene(prompt, seed, outputs[0, : last + 1].clone(), bos.get(tap))
        positions = scene.positions(edit)
        for at in range(positions.start, min(positions.stop, outputs.shape[1])):
            outputs[0, at] = scene.changed(edit, Moment(at, inputs[0, at], outputs[0, at]))

    def logits(text: Sequence[int]) -> Tensor:
        with tapped(model, Tap.all_of(arm.edit) if arm.edit else [], graft):
            out: Tensor = model(input_ids=torch.tensor([text], device=model.device), use_cache=False).logits
        return out[0, last:].float().cpu()

    whole, switch = logits(ids), switch_length(model.config)
    if switch and last < switch < len(ids):  # the early tokens were chosen while the text was short
        whole[: switch - last] = logits(ids[:switch])
    return whole


def observe(engine: Engine, prompts: Sequence[Prompt], arms: Sequence[Arm], crowd: Sequence[Arm] = ()) -> Decoded:
    """Decode every arm of every prompt together. `crowd` are more arms of the last, which only fill the batch."""
    seen: dict[tuple[str, Arm], list[Tensor]] = defaultdict(list)

    def keep(problem: str, arm: Arm, logits: Tensor) -> None:
        if arm in arms:
            seen[problem, arm].append(logits.to("cpu", torch.float32, copy=True))

    engine.observer = keep
    for index, prompt in enumerate(prompts):
        engine.submit(str(index), prompt, [*arms, *(crowd if index == len(prompts) - 1 else ())])
        engine.release(str(index))
    chains = {(chain.problem, chain.arm): chain for chain in engine.drain()}
    engine.observer = None
    return {key: (chains[key], torch.stack(logits)) for key, logits in seen.items()}


def judge(
    decoded: Decoded,
    model: Any,
    prompts: Sequence[Prompt],
    seed: int,
    bos: Mapping[Tap, Tensor],
    decode: Decode | None = None,
) -> list[Comparison]:
    """Set each chain against the plain pass; in half precision, against the plain pass in float32."""
    wide = private_copy(model) if model.dtype in _HALVES and not is_quantised(model) else None
    if wide:
        wide.config._experts_implementation = "eager"  # the others have kernels for half precision alone
        for tap in {tap for _, arm in decoded if arm.edit for tap in Tap.all_of(arm.edit)}:
            joint_of(wide, tap)  # found under `Widened`, it would take a float32 copy of the model
    results = []
    for chain, got in decoded.values():
        case = prompts[int(chain.problem)], chain.tokens, chain.arm, seed, bos, decode
        want, rounding = plain_logits(model, *case), None
        if wide:
            with Widened():
                half, want = want, plain_logits(wide, *case)
            rounding = _errors(half, want)
        same = want.argmax(-1).tolist() == list(chain.tokens)
        results.append(Comparison(chain.problem, chain.arm, chain.tokens, _errors(got, want), rounding, same))
    return results


def compare(
    engine: Engine, model: Any, prompts: Sequence[Prompt], arms: Sequence[Arm], bos: Mapping[Tap, Tensor]
) -> list[Comparison]:
    return judge(observe(engine, prompts, arms), model, prompts, engine.decoding.seed, bos, engine.decoding.decode)


def _errors(got: Tensor, want: Tensor) -> np.ndarray:
    """A shift of all the logits changes no token, so it counts in neither the distance nor the spread."""
    got, want = got - got.mean(-1, keepdim=True), want - want.mean(-1, keepdim=True)
    return ((got - want).norm(dim=-1) / want.norm(dim=-1).clamp(min=1e-6)).numpy()
