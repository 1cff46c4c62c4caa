"""A model in memory, in the place of a checkpoint."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open

from graft.errors import GraftError, log
from graft.interop import host_of
from graft.interop.host import Host
from graft.models import adapters, quantised, wrappers
from graft.models.checkpoints import Adapted, Checkpoint, listed_ends_of, open_checkpoint
from graft.records import digest

# Settings that loaders and hosts change, and that decide no logit.
_INCIDENTAL = ("dtype", "_token_id", "_name_or_path", "transformers_version", "use_cache", "architectures")


@dataclass(frozen=True)
class Loaded(Checkpoint):
    host: Host
    plain: Any

    @cached_property
    def identity(self) -> str:
        """That of the checkpoint that it came from, unless it has been changed since."""
        scales = list(quantised.scales_of(self.plain))
        if not scales and (saved := _saved(self)) is not None:
            return saved.identity
        hashes = hashlib.sha256()
        for name, tensor in (*self.plain.named_parameters(), *(("scale", scale) for scale in scales)):
            hashes.update(name.encode())
            hashes.update(tensor.detach().float().cpu().contiguous().numpy().data)
        for switch in adapters.switches_of(self.plain):
            hashes.update(switch.encode())
        return "memory:" + digest(hashes.hexdigest(), _essence(self))

    def load(self, device: torch.device, dtype: torch.dtype, device_map: str | None = None) -> Any:
        # An adapter stays unmerged, since merging would take a second copy of the weights.
        plain = self.host.plain(None if device == self.plain.device else device, dtype)
        return wrappers.unwrapped(adapters.inside(plain))


def adopt(model: Any, tokenizer: Any = None) -> Loaded:
    host = host_of(model)
    quantised.require_unpacked(adapters.inside(host.model))
    plain, tokenizer = host.plain(), tokenizer or host.tokenizer()
    if tokenizer is None:
        raise GraftError("No tokenizer is saved beside this model. Pass tokenizer=.")
    if host.has_hooks:
        log.warning("The model's own hooks are not applied: a run depends on the weights alone.")
    name = host.model.name_or_path or type(plain).__name__
    ends = listed_ends_of(plain.generation_config.eos_token_id, tokenizer)
    return Loaded(name, None, plain.config, tokenizer, ends, False, host, plain)


def _essence(checkpoint: Checkpoint) -> str:
    config = checkpoint.config.get_text_config().to_dict()
    kept = {key: repr(v) for key, v in config.items() if not key.endswith(_INCIDENTAL) and "output_" not in key}
    tokenizer = checkpoint.tokenizer
    texts = tokenizer.get_vocab(), tokenizer.chat_template, tokenizer.bos_token_id, tokenizer("a")["input_ids"]
    return digest(kept, texts, sorted(checkpoint.listed_ends))


def _saved(loaded: Loaded) -> Checkpoint | None:
    """The checkpoint on disk that equals `loaded`, if there is one."""
    folder, commit = Path(loaded.name), getattr(loaded.host.model.config, "_commit_hash", None)
    try:
        if not folder.is_dir():
            cached = try_to_load_from_cache(loaded.name, "config.json", revision=commit)
            if not isinstance(cached, str):
                return None
            folder = Path(cached).parent
        saved = open_checkpoint(loaded.name, folder.name)
    except ValueError:
        return None
    if isinstance(saved, Adapted):  # its folder's weights are only a part of it
        return None
    return saved if _essence(saved) == _essence(loaded) and _same_weights(loaded.plain, folder) else None


def _same_weights(model: Any, folder: Path) -> bool:
    with ExitStack() as stack:
        files = [stack.enter_context(safe_open(path, "pt")) for path in folder.glob("*.safetensors")]
        homes = {name: file for file in files for name in file.keys()}  # noqa: SIM118 (no dict)
        for name, tensor in model.named_parameters():
            name = name if name in homes else name.removeprefix(f"{model.base_model_prefix}.")
            if name not in homes or not torch.equal(homes[name].get_tensor(name).to(tensor), tensor):
                return False
    return True
