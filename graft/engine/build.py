"""Gives a model the fastest engine that agrees with its plain forward pass."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from graft.engine.base import Decoding, Engine, Unsupported
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.kernels.elementwise import is_placed
from graft.engine.load_check import Maker, check_engine
from graft.engine.reference import is_quantised
from graft.engine.runner import Runner
from graft.engine.subprocess_check import check_in_subprocess
from graft.errors import GraftError, log
from graft.models.anatomy import bos_states, joint_of, private_copy
from graft.models.hardware import is_out_of_memory
from graft.models.taps import Tap, as_taps

_CPU_CHECK_ROWS = 5  # its products are tried one by one, at more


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


def build_engine(
    model: Any,
    decoding: Decoding,
    taps: Iterable[int | Tap] = (),
    bos_token: int | None = None,
    batch_size: int | None = None,
    kernels: str = "auto",
    *,
    cache_tokens: int | None = None,
    try_grafts: bool = True,
) -> Engine:
    """`taps` are where chains may be grafted; a number is a block. By default the cache takes most free memory.

    On CUDA, the engine comes with its graphs captured.
    """
    taps, plain = as_taps(taps), private_copy(model)
    for tap in taps:
        joint_of(plain, tap)  # no engine could serve a component that this refuses
    batch_size = batch_size or default_batch_size(model.device)
    bos, on_cpu = bos_states(plain, bos_token, taps), model.device.type == "cpu"
    check = partial(check_engine, plain=plain, taps=taps if try_grafts else (), bos=bos, decoding=decoding)

    def on_triton() -> Maker:
        from graft.engine.attention_check import check_attention
        from graft.engine.bursts import BurstEngine, triton_runner

        if is_quantised(model):
            raise Unsupported("the model is quantised")
        if len({weight.device for weight in model.parameters()}) > 1 or any(map(is_placed, model.modules())):
            raise Unsupported("the model is spread over several devices")
        rows = _CPU_CHECK_ROWS if on_cpu else max(batch_size, _CPU_CHECK_ROWS)
        if not on_cpu:
            check_in_subprocess(model, taps, decoding, rows)
        runner = triton_runner(model, taps, batch_size)
        make = partial(BurstEngine, runner, bos=bos)
        invariant = [check(make, rows=rows), check_attention(runner, rows)]
        if not all(invariant):  # torch's kernels are slower, and no more invariant
            runner.suite = replace(runner.suite, invariant=False)

        def captured(*args: Any, **kwargs: Any) -> Engine:
            engine = make(*args, **kwargs)
            engine.capture()
            return engine

        return captured

    def on_torch() -> Maker:
        runner = Runner(model, taps)
        make = partial(FastEngine, runner, bos=bos)
        if not check(make, rows=_CPU_CHECK_ROWS):
            runner.suite = replace(runner.suite, invariant=False)
        return make

    def general(decoding: Decoding, rows: int, cache_tokens: int = 0) -> Engine:
        return GeneralEngine(plain, taps, decoding, rows, bos)

    choices = {on_triton: "torch's kernels in place of Triton's"} if wants_triton(kernels, model.device) else {}
    for choose, instead in {**choices, on_torch: f"the slower general engine for {type(model).__name__}"}.items():
        try:
            make = choose()
        except Exception as error:  # an unforeseen architecture or a wrong kernel can fail in any way
            if choose is on_torch and (is_out_of_memory(error) or isinstance(error, GraftError)):
                raise
            reason = error if isinstance(error, Unsupported) else f"a trial raised {error!r:.300}"
            if choose is on_triton and kernels == "triton":
                raise GraftError(
                    f"--kernels triton cannot be used: {reason}. Use --kernels auto, or --kernels torch."
                ) from error
            log.warning("Using %s: %s.", instead, reason)
        else:
            return make(decoding, batch_size, cache_tokens=cache_tokens)
    rows = 1 if on_cpu else batch_size  # any model's own kernels round by the batch
    try:
        check(general, rows=min(rows, _CPU_CHECK_ROWS))
    except (Unsupported, AttributeError, TypeError) as error:
        raise GraftError(f"Cannot decode {type(model).__name__} exactly: {error}. Use another model.") from error
    return general(decoding, rows)
