"""LoRA adapters: putting a saved one into its base model, and reading a loaded one."""

import importlib.util
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from graft.errors import GraftError
from graft.models.quantised import is_quantised
from graft.models.wrappers import text_name

CONFIG = "adapter_config.json"
_PREFIX = "base_model.model."  # of every saved key


def check_settings(name: str, settings: Mapping[str, Any]) -> None:
    """Refuses a saved adapter that cannot become part of its base's weights."""
    if (kind := settings.get("peft_type")) != "LORA":
        raise GraftError(f"{name} is a {kind} adapter, not LoRA. Merge it with peft, and save the whole model.")
    if settings.get("task_type") not in (None, "CAUSAL_LM"):
        raise GraftError(f"{name} is an adapter for {settings['task_type']}. Use one for a causal language model.")
    if settings.get("alora_invocation_tokens"):
        raise GraftError(f"{name} acts only after its invocation tokens. Use an adapter that acts on every token.")
    if not importlib.util.find_spec("peft"):
        raise GraftError(
            f"{name} is a LoRA adapter, which needs peft. From the project's folder, run: pip install '.[lora]'"
        )


def with_adapter(model: Any, name: str, commit: str | None, from_wrapper: bool) -> Any:
    """`model`, altered to hold the adapter `name`. `from_wrapper` says that it came out of a multimodal checkpoint."""
    import peft

    if any(weight.is_meta for weight in model.parameters()):
        raise GraftError(f"{name} cannot be merged into weights that are offloaded. Merge it with peft, and save it.")
    config = peft.LoraConfig.from_pretrained(name, revision=commit)
    saved = peft.load_peft_weights(name, device="cpu", revision=commit)
    weights = {key.removeprefix(_PREFIX): tensor for key, tensor in saved.items()}
    if from_wrapper:
        weights = _for_text_model(config, weights)
    _fit_vocabulary(model, weights)
    config.inference_mode = True
    # peft warns of ties and of training, neither of which outlasts the merge.
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=()), torch.no_grad():
        tuned = peft.PeftModel(model, config)
        report: Any = peft.set_peft_model_state_dict(tuned, {_PREFIX + key: w for key, w in weights.items()})
        if missing := [key for key in report.missing_keys if ".lora_" in key]:
            raise GraftError(f"{name} lacks {len(missing)} weights, such as {missing[0]}. Use a complete adapter.")
        if extra := report.unexpected_keys:
            raise GraftError(f"{name} has weights that its base has no place for, such as {extra[0]}. Check the base.")
        _merge(model)
    return model.eval()


def _for_text_model(config: Any, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Drops the towers' weights, and renames the rest, in `config` too."""
    nested = any("language_model." in key for key in weights)
    text = r"(model\.)?language_model\.|lm_head\." if nested else r"model\.(layers|embed_tokens|norm)\.|lm_head\."
    kept = {key: tensor for key, tensor in weights.items() if re.match(text, key)}
    if not kept:
        raise GraftError("This adapter changes no weight of the text model. Use its base model.")
    if not nested:
        return kept
    # A pattern cannot be renamed, so it gives way to the modules that it matched.
    modules = {key.partition(".lora_")[0] for key in kept if ".lora_" in key}
    for field in ("rank_pattern", "alpha_pattern"):
        patterns = list(getattr(config, field).items())[::-1]  # the first match wins
        found = {text_name(m): v for m in modules for p, v in patterns if re.fullmatch(rf"(.*\.)?({p})", m)}
        setattr(config, field, found)
    if isinstance(config.target_modules, str):
        config.target_modules = [module for module in modules if re.fullmatch(config.target_modules, module)]
    for field in ("target_modules", "exclude_modules", "target_parameters", "modules_to_save"):
        if isinstance(names := getattr(config, field), list | set):
            setattr(config, field, type(names)(map(text_name, names)))
    return {text_name(key): tensor for key, tensor in kept.items()}


def _fit_vocabulary(model: Any, weights: Mapping[str, Tensor]) -> None:
    """An adapter that was trained with new tokens brings whole embeddings, of another size."""
    names = {module: name for name, module in model.named_modules()}
    old = model.get_input_embeddings().weight
    ends = [model.get_input_embeddings(), model.get_output_embeddings()]
    saved = [weights.get(f"{names[end]}.weight", weights.get(f"{names[end]}.base_layer.weight")) for end in ends]
    if size := next((len(tensor) for tensor in saved if tensor is not None and len(tensor) != len(old)), None):
        if size > len(old) and any(tensor is None for tensor in saved):
            raise GraftError(
                "This adapter adds tokens, but lacks their input or output embeddings, which would be random. "
                "Save it with save_embedding_layers=True."
            )
        model.resize_token_embeddings(size, mean_resizing=False)


def _merge(parent: nn.Module) -> None:
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils import AuxiliaryTrainingWrapper

    for name, child in list(parent.named_children()):
        layer: Any = child
        if not isinstance(child, BaseTunerLayer | AuxiliaryTrainingWrapper):
            _merge(child)
        elif not any(map(is_quantised, layer.modules())):  # quantising a sum would round most of the adapter away
            for module in layer.modules():  # a weight may be tied to one that the adapter leaves alone
                for key, weight in list(module.named_parameters(recurse=False)):
                    setattr(module, key, nn.Parameter(weight.clone(), requires_grad=False))
            if hasattr(layer, "unload_and_optionally_merge_module"):
                plain = layer.unload_and_optionally_merge_module(merge=True, safe_merge=True, adapter_names=None)
            else:
                layer.merge(safe_merge=True)
                plain = layer.get_base_layer()
            setattr(parent, name, plain)


def is_peft(model: Any) -> bool:
    return any(kind.__name__ == "PeftModel" and kind.__module__.startswith("peft.") for kind in type(model).__mro__)


def inside(model: Any) -> Any:
    """The transformers model in a PeftModel, with the adapter's layers in place. Any other is returned as it is."""
    if not is_peft(model):
        return model
    config = model.active_peft_config
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise GraftError("This adapter adds to the prompt or depends on it. Use one that only changes weights.")
    return model.get_base_model()


def switches_of(model: nn.Module) -> Iterator[str]:
    """What has been done to a loaded adapter that its weights do not show: switching, disabling and rescaling."""
    for name, module in model.named_modules():
        layer: Any = module
        if not hasattr(layer, "lora_alpha") or not hasattr(layer, "active_adapters"):
            continue
        active = [] if layer.disable_adapters else [a for a in layer.active_adapters if a in layer.scaling]
        stated = {a: layer.lora_alpha[a] / layer.r[a] ** (0.5 if layer.use_rslora.get(a) else 1) for a in layer.scaling}
        if (scales := {a: layer.scaling[a] for a in active}) != stated:
            yield f"{name}: {scales}"
