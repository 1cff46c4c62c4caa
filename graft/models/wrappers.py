"""The causal language model inside a multimodal checkpoint, without its vision and audio towers."""

import copy
import re
from typing import Any

import torch
import transformers

from graft.models.quantised import settings_of

# Wrappers that add nothing to a pass over text. Others change masks, positions or logits, as PaliGemma does.
WRAPPERS = ("gemma3", "gemma3n", "gemma4", "gemma4_unified", "internvl", "llava", "mistral3", "qwen3_5", "qwen3_5_moe")

# From a wrapper's names, in the older packing and the newer, to the text model's.
TEXT_NAMES = {
    r"^language_model\.lm_head": "lm_head",
    r"^language_model\.model\.": "model.",
    r"^model\.language_model\.": "model.",
}
_UNQUANTISED = ("llm_int8_skip_modules", "modules_to_not_convert", "ignore")


def text_class(config: Any) -> Any:
    """The causal class of a wrapper's text model; None if `config` is not that of a known wrapper."""
    if config.model_type not in WRAPPERS:
        return None
    kind = type(config.get_text_config())
    if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.MODEL_FOR_CAUSAL_LM_MAPPING[kind]
    return getattr(transformers, kind.__name__.removesuffix("Config") + "ForCausalLM", None)  # such as Mistral 4


def text_name(name: str) -> str:
    """What the text model calls a wrapper's module or weight. `name` may be just its end."""
    name = re.sub(r"^language_model\.(?=lm_head)", "", name)
    return re.sub(r"^(model\.)?language_model\.(model\.)?", "model.", name)


def text_config(config: Any) -> Any:
    """A wrapper's nested config, with the settings that the wrapper holds for it."""
    text = copy.deepcopy(config.get_text_config())
    # transformers leaves a head untied if the checkpoint holds one of its own.
    text.tie_word_embeddings = any(getattr(c, "tie_word_embeddings", False) for c in (config, text))
    if config.model_type == "gemma3":
        text.final_logit_softcapping = None  # this wrapper never applies it
    if settings := settings_of(config):
        skipped = {key: [text_name(name) for name in settings[key]] for key in _UNQUANTISED if settings.get(key)}
        text.quantization_config = settings | skipped
    return text


def unwrapped(model: Any) -> Any:
    """A causal model made of a loaded wrapper's own text modules. Any other model is returned as it is."""
    kind = text_class(model.config)
    if kind is None:
        return model
    with torch.device("meta"):
        text = kind(text_config(model.config))
    text.model, text.lm_head = model.get_decoder(), model.get_output_embeddings()
    # One config for all the modules, since setting its attention must reach each block.
    vars(text.model.config).update(vars(text.config))
    text.config, text.generation_config = text.model.config, model.generation_config
    return text.eval()
