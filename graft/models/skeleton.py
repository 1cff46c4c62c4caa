"""A model's modules without its weights, for what can be told before they load."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from graft.models import wrappers
from graft.models.anatomy import blocks_of, width_of
from graft.models.taps import Tap


def skeleton(config: Any, trust_remote_code: bool) -> Any:
    """Of the text model."""
    with torch.device("meta"):
        if text := wrappers.text_class(config):
            return text(wrappers.text_config(config))
        own = copy.deepcopy(config.get_text_config())  # building a model writes to its config
        return AutoModelForCausalLM.from_config(own, trust_remote_code=trust_remote_code)


def check_taps(checkpoint: Any, taps: Sequence[Tap]) -> None:
    """Refuse a component that its block lacks in this `Checkpoint`."""
    if parts := [tap for tap in dict.fromkeys(taps) if tap.component != "block"]:
        model = getattr(checkpoint, "plain", None) or skeleton(checkpoint.config, checkpoint.trust_remote_code)
        for tap in parts:
            tap.check_module(blocks_of(model), model.config)


def tap_width(checkpoint: Any, tap: Tap) -> int:
    """Return the width of a tap's states in this `Checkpoint`, which a vector there must have."""
    if tap.head is None:
        return int(checkpoint.config.get_text_config().hidden_size)
    model = getattr(checkpoint, "plain", None) or skeleton(checkpoint.config, checkpoint.trust_remote_code)
    return width_of(model, tap)
