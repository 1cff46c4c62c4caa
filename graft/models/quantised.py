"""Layers with quantised weights, which are shared and never converted."""

import copy
import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graft.errors import GraftError


def settings_of(config: Any) -> dict[str, Any]:
    """A config's quantisation settings; empty if it has none."""
    found = getattr(config, "quantization_config", None) or getattr(
        config.get_text_config(), "quantization_config", None
    )
    return dict(found or {}) if isinstance(found, dict | None) else dict(found.to_dict())


def bits_of(config: Any) -> int | None:
    """The width of a bitsandbytes checkpoint's quantised weights."""
    settings = settings_of(config)
    return 4 if settings.get("load_in_4bit") else 8 if settings.get("load_in_8bit") else None


def require_library(name: str, config: Any) -> None:
    if bits_of(config) and not importlib.util.find_spec("bitsandbytes"):
        raise GraftError(
            f"{name} is quantised with bitsandbytes. From the project's folder, run: pip install '.[bitsandbytes]'"
        )


def loading_options(config: Any) -> dict[str, Any]:
    """MXFP4 is always unpacked: its kernels are code fetched from the hub, whose weights are not torch's tensors."""
    if settings_of(config).get("quant_method") != "mxfp4":
        return {}
    from transformers import Mxfp4Config

    return {"quantization_config": Mxfp4Config(dequantize=True)}


def require_unpacked(model: Any) -> None:
    if settings_of(model.config).get("quant_method") == "mxfp4":
        raise GraftError(
            "This model's MXFP4 weights are held by kernels that cannot be copied. "
            "Pass its name, or load it with Mxfp4Config(dequantize=True)."
        )


def is_quantised(layer: nn.Module) -> bool:
    weights = layer.parameters(recurse=False)
    return _is_bitsandbytes(layer) or any(not w.is_floating_point() or w.itemsize == 1 for w in weights)


def scales_of(model: nn.Module) -> Iterator[Tensor]:
    """bitsandbytes keeps these outside a model's parameters."""
    for layer in filter(_is_bitsandbytes, model.modules()):
        weight: Any = layer.weight
        if (state := getattr(weight, "quant_state", None)) is not None:
            yield from (state.absmax, *((state.state2.absmax, state.offset) if state.nested else ()))
        elif weight.dtype == torch.int8:
            yield _row_scales(layer)


def destination(model: Any, device: torch.device | None) -> torch.device | None:
    """Where a copy of `model` goes. A quantised one stays on the cards that it is on."""
    if device is None or not any(map(is_quantised, model.modules())):
        return device
    if (home := model.device.type) != device.type:
        raise GraftError(
            f"This model is quantised on {home}, and cannot be moved to {device.type}. "
            f"Load it there, or pass device={home!r}."
        )
    return None


def shared_parts(model: nn.Module) -> dict[int, Any]:
    """A `deepcopy` memo that gives a copy the memory of `model`'s quantised layers, just as it is."""
    memo: dict[int, Any] = {}
    for layer in filter(is_quantised, model.modules()):
        for weight in layer.parameters(recurse=False):
            memo[id(weight)] = _alias(weight) if _is_bitsandbytes(layer) else weight
        for name in ("state", "quant_state") if _is_bitsandbytes(layer) else ():
            if (state := getattr(layer, name, None)) is not None:
                memo[id(state)] = copy.copy(state)
    return memo


def cast_the_rest(model: nn.Module, dtype: torch.dtype) -> None:
    """transformers leaves every weight of a bitsandbytes checkpoint as it was saved, whatever dtype is asked for."""
    for layer in (layer for layer in model.modules() if not is_quantised(layer)):
        for name, weight in layer.named_parameters(recurse=False):
            if "weight" in name:
                weight.data = weight.data.to(dtype)


def keep_inputs_exact(model: nn.Module) -> None:
    """Have the bitsandbytes layers of a model of our own multiply in their input's dtype.

    Left alone they round their inputs, and the 8-bit ones by a rule that reads every token of the batch. On
    SmolLM2-135M that alone puts a cached pass 0.14 of the logits' spread away from an uncached one.
    """
    layer: Any
    for layer in filter(_is_bitsandbytes, model.modules()):
        if hasattr(layer, "compute_dtype"):
            layer.compute_dtype, layer.compute_type_is_set = None, True
            # Some CPUs repack the weights for a bfloat16 kernel at the first call. Saving undoes that.
            layer.support_avx512bf16_for_cpu = False
            if getattr(layer.weight.quant_state, "packing_format_for_cpu", False):
                layer.state_dict()
        elif hasattr(layer, "state") and layer.weight.dtype == torch.int8:
            # accelerate's hook, if there is one, calls the old forward.
            setattr(layer, "_old_forward" if hasattr(layer, "_hf_hook") else "forward", partial(_int8_product, layer))


def _int8_product(layer: Any, x: Tensor) -> Tensor:
    matrix = torch.mul(layer.weight.data, _row_scales(layer)[:, None] / 127, out=x.new_empty(layer.weight.shape))
    return F.linear(x, matrix, None if layer.bias is None else layer.bias.to(x.dtype))


def _row_scales(layer: Any) -> Tensor:
    """An 8-bit layer moves them from its weight to its state at its first call."""
    scales: Tensor = layer.state.SCB if layer.weight.SCB is None else layer.weight.SCB
    return scales


def _alias(weight: nn.Parameter) -> Tensor:
    """The same memory in a new parameter. bitsandbytes edits its parameters as it runs."""
    alias = Tensor._make_subclass(type(weight), weight.data, False)
    vars(alias).update(vars(weight))
    if "quant_state" in vars(alias):
        vars(alias).update(quant_state=copy.copy(vars(weight)["quant_state"]), module=None)
    return alias


def _is_bitsandbytes(layer: nn.Module) -> bool:
    return type(layer).__module__.startswith("bitsandbytes.")
