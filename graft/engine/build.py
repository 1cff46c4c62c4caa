"""Gives a model the fastest engine that agrees with its plain forward pass."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from graft.engine.anatomy import bos_states, private_copy
from graft.engine.base import Decoding, Engine, Unsupported
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.hardware import is_out_of_memory
from graft.engine.kernels.leaves import is_placed
from graft.engine.reference import is_quantised
from graft.engine.rehearsal import rehearse
from graft.engine.runner import Runner
from graft.engine.trial import run_trial
from graft.errors import GraftError, log

_CPU_TRIAL_ROWS = 5  # its products are tried one by one, at more


def default_batch_size(device: torch.device) -> int:
    return {"cpu": 256, "cuda": 1024}.get(device.type, 64)


def wants_triton(kernels: str, device: torch.device) -> bool:
    interpreted = os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "y", "yes")
    if kernels == "triton" and device.type != "cuda" and not (device.type == "cpu" and interpreted):
        raise GraftError(
            f"--kernels triton needs a CUDA device, and this is {device.type}. Use --kernels auto; "
            "or, to try them slowly on a CPU, set TRITON_INTERPRET=1."
        )
    return kernels == "triton" or (kernels == "auto" and device.type == "cuda")


@dataclass(frozen=True)
class _Order:
    model: Any
    plain: Any
    decoding: Decoding
    layers: tuple[int, ...]
    bos: Mapping[int, Tensor]
    batch_size: int
    tried_layers: tuple[int, ...]

    def tried(self, kind: type[FastEngine], runner: Runner, rows: int) -> bool:
        """Whether the engine is batch-invariant. Raises if it is wrong."""

        def make(decoding: Decoding, batch_size: int, cache_tokens: int) -> Engine:
            return kind(runner, decoding, batch_size, self.bos, cache_tokens)

        return run_trial(make, self.plain, self.tried_layers, self.bos, self.decoding, rows) and runner.suite.invariant


def build_engine(
    model: Any,
    decoding: Decoding,
    layers: Iterable[int] = (),
    bos_token: int | None = None,
    batch_size: int | None = None,
    kernels: str = "auto",
    *,
    cache_tokens: int | None = None,
    try_grafts: bool = True,
) -> Engine:
    """`layers` are the blocks at which chains may be grafted. By default the cache takes most of the free memory."""
    layers, plain = tuple(layers), private_copy(model)
    batch_size = batch_size or default_batch_size(model.device)
    order = _Order(
        model, plain, decoding, layers, bos_states(plain, bos_token, layers), batch_size, layers * try_grafts
    )
    choices = [(_on_torch, f"Using the slower general engine for {type(model).__name__}")]
    if wants_triton(kernels, model.device):
        choices.insert(0, (_on_triton, "Using torch's kernels in place of Triton's"))
    for choose, notice in choices:
        try:
            kind, runner = choose(order)
        except Exception as error:  # an unforeseen architecture or a wrong kernel can fail in any way
            if choose is _on_torch and (is_out_of_memory(error) or isinstance(error, GraftError)):
                raise
            log.warning(
                "%s: %s.", notice, error if isinstance(error, Unsupported) else f"a trial raised {error!r:.300}"
            )
        else:
            return kind(runner, decoding, batch_size, order.bos, cache_tokens)
    return _general(order)


def _on_triton(order: _Order) -> tuple[type[FastEngine], Runner]:
    from graft.engine.bursts import BurstEngine, triton_runner

    model, on_cpu = order.model, order.model.device.type == "cpu"
    if is_quantised(model):
        raise Unsupported("the model is quantised")
    if len({weight.device for weight in model.parameters()}) > 1 or any(map(is_placed, model.modules())):
        raise Unsupported("the model is spread over several devices")
    rows = _CPU_TRIAL_ROWS if on_cpu else max(order.batch_size, _CPU_TRIAL_ROWS)
    if not on_cpu:
        rehearse(model, order.layers, order.decoding, rows)
    runner = triton_runner(model, order.layers, order.batch_size)
    if not order.tried(BurstEngine, runner, rows):
        raise Unsupported("a chain alone differs from the same chain in a full batch")
    return BurstEngine, runner


def _on_torch(order: _Order) -> tuple[type[FastEngine], Runner]:
    runner = Runner(order.model, order.layers)
    runner.suite = replace(runner.suite, invariant=order.tried(FastEngine, runner, _CPU_TRIAL_ROWS))
    return FastEngine, runner


def _general(order: _Order) -> Engine:
    plain = order.plain
    batch_size = 1 if plain.device.type == "cpu" else order.batch_size  # any model's kernels round by the batch

    def make(decoding: Decoding, rows: int, _: int = 0) -> Engine:
        return GeneralEngine(plain, order.layers, decoding, rows, order.bos)

    try:
        run_trial(make, plain, order.tried_layers, order.bos, order.decoding, min(batch_size, _CPU_TRIAL_ROWS))
    except (Unsupported, AttributeError, TypeError) as error:
        raise GraftError(f"Cannot decode {type(plain).__name__} exactly: {error}. Use another model.") from error
    return make(order.decoding, batch_size)
