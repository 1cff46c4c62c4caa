"""How much memory a model's weights take, and the refusal of one that cannot fit."""

import gc
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from graft.errors import GraftError
from graft.models import quantised
from graft.models.hardware import describe, free_memory

_FEWEST_BITS = 2  # of a quantised weight whose settings state no width
_SMALL = 1 << 27  # bytes, for which a collection would cost more than it could free


def weight_bytes(model: Any, config: Any, itemsize: int) -> int:
    """The bytes of a skeleton's weights, at `itemsize` for each that is not quantised. A merged adapter adds none."""
    count: int = sum(weight.numel() for weight in model.parameters())
    settings = quantised.settings_of(config)
    if not settings or quantised.loading_options(config):
        return count * itemsize
    projections = [m for m in model.modules() if isinstance(m, nn.Linear | Conv1D)]
    narrow = sum(m.weight.numel() for m in projections if m is not model.get_output_embeddings())
    if not (bits := quantised.bits_of(config)):  # other methods quantise stacked experts too
        bits = settings.get("bits") or (8 if "fp8" in str(settings.get("quant_method")) else _FEWEST_BITS)
        narrow += sum(weight.numel() for weight in model.parameters() if weight.ndim == 3)
    return int((count - narrow) * itemsize + narrow * bits // 8)


def tied_elements(model: Any) -> int:
    """The size of an output matrix that is the embedding too. A CPU holds that one both dense and packed."""
    head = getattr(model.get_output_embeddings(), "weight", None)
    return head.numel() if head is not None and head is model.get_input_embeddings().weight else 0


def require_room(name: str, model: Any, config: Any, device: torch.device, dtype: torch.dtype, copies: int) -> None:
    """Refuse to load `copies` of the skeleton `model` where their weights alone would not fit."""
    needed = weight_bytes(model, config, dtype.itemsize)
    if device.type == "cpu":
        needed += tied_elements(model) * dtype.itemsize
    needed *= copies
    if needed > _SMALL:
        gc.collect()  # an earlier study's model may be held by a cycle alone
    if needed <= (free := free_memory(device)):
        return
    mends = ["a smaller model"]
    if dtype.itemsize > 2:
        mends.append("--dtype bfloat16")
    if device.type == "cuda":
        mends.append("--device-map auto")
    if copies > 1:
        mends.append("fewer --workers")
    whose = f"{copies} workers' weights" if copies > 1 else "its weights"
    place = "this machine" if device.type == "cpu" else describe(device)
    raise GraftError(
        f"{name} needs {needed / 1e9:,.2f} GB for {whose} in {str(dtype).removeprefix('torch.')}, and {place} has "
        f"{free / 1e9:,.2f} GB free. Free some, or use {' or '.join(mends)}."
    )
