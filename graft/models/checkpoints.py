"""Opening a checkpoint in two stages, so that bad settings are refused before any weights load."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from graft.errors import GraftError, log
from graft.models import adapters, footprint, quantised, weights, wrappers
from graft.models.anatomy import depth_of
from graft.models.skeleton import skeleton
from graft.models.templates import turn_ends_of
from graft.records import digest

# What decides a local model's output. Optimiser state and generation defaults do not.
_WEIGHTS = ("config.json", "*.safetensors", "pytorch_model*.bin", "*.py")
_TOKENIZER = ("tokenizer*", "*tokens*.json", "vocab*", "merges.txt", "*.model", "chat_template*")
_FINGERPRINTED = (*_WEIGHTS, *_TOKENIZER)
_TOKENIZER_FILES = (*_TOKENIZER, "tekken.json")
_GENERATION = "generation_config.json"
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_PINNED = re.compile(r"([0-9a-f]{40})\+(?:([0-9a-f]{40})|files:.*)")  # a hub adapter's identity


@dataclass(frozen=True)
class Checkpoint:
    """All of a model but its weights."""

    name: str
    commit: str | None  # on the hub; None for a folder
    config: Any
    tokenizer: Any
    listed_ends: frozenset[int]  # the end tokens that its configs and its tokenizer name
    trust_remote_code: bool
    # End tokens that only a wrapper's outer config names. They came later than the fingerprint, which covers the file.
    outer_ends: frozenset[int] = field(default=frozenset(), kw_only=True)
    stored_ends: frozenset[int] | None = field(default=None, kw_only=True)  # those that a run was made with

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        """Those that end a chain. A tuned model often ends its turn with a token that only its template names."""
        if self.stored_ends is not None:
            return self.stored_ends
        ends = self.listed_ends | turn_ends_of(self.tokenizer)
        if not ends:
            log.warning("%s names no end token, so every chain will run to the cap.", self.name)
        return ends

    @property
    def depth(self) -> int:
        return depth_of(self.config)

    @property
    def context(self) -> int | None:
        config = self.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)

    @property
    def generation(self) -> Any:
        """The generation config that transformers would give it."""
        with explained(self.name, "generation config"):
            if _optional(self.name, _GENERATION, self.commit):
                return GenerationConfig.from_pretrained(self.name, revision=self.commit or "main")
            return GenerationConfig.from_model_config(self.config)

    @property
    def files(self) -> list[Path]:
        """All that it takes to load a model folder."""
        return _matching(Path(self.name), (*_WEIGHTS, *_TOKENIZER_FILES, "*.index.json", _GENERATION))

    @cached_property
    def identity(self) -> str:
        """The hub commit, or a fingerprint of the folder: people overwrite checkpoints in place."""
        if self.commit:
            return self.commit
        hashes = _hashes(_matching(Path(self.name), _FINGERPRINTED))
        return "files:" + digest(hashes, sorted(self.listed_ends - self.outer_ends))

    def require_room(self, device: torch.device, dtype: torch.dtype, copies: int = 1) -> None:
        """Refuse a model that cannot fit. `copies` are the workers that will each load it on this device."""
        with explained(self.name, "weights"):
            model = skeleton(self.config, self.trust_remote_code)
            footprint.require_room(self.name, model, self.config, device, dtype, copies)

    def load(self, device: torch.device, dtype: torch.dtype, device_map: str | None = None) -> Any:
        """A causal language model: of a multimodal checkpoint, only the text model is read."""
        if not device_map:  # which leaves on the disk whatever does not fit
            self.require_room(device, dtype)
        options = quantised.loading_options(self.config)
        if text := wrappers.text_class(self.config):
            options |= {"config": wrappers.text_config(self.config), "key_mapping": wrappers.TEXT_NAMES}
        else:
            options |= {"trust_remote_code": self.trust_remote_code}
        if Path(self.name, adapters.CONFIG).is_file():
            # transformers would add the adapter that lies beside the weights, so send it to look where there is none.
            options |= {"adapter_kwargs": {"subfolder": "none"}}
        # With no device named, a quantiser takes the first GPU.
        placed = device.type != "cpu" or quantised.settings_of(self.config)
        reads = weights.unmapped_reads() if device.type == "cpu" else nullcontext()
        with explained(self.name, "weights"), reads:
            loaded: Any = (text or AutoModelForCausalLM).from_pretrained(
                self.name,
                revision=self.commit,
                dtype=dtype,
                device_map=device_map or ({"": device} if placed else None),
                output_loading_info=True,
                **options,
            )
        model, info = loaded
        if missing := sorted(info["missing_keys"]):
            raise GraftError(
                f"{self.name} lacks {len(missing)} weights of a causal language model, such as {missing[0]}. "
                "They would be random, so use a complete checkpoint."
            )
        if quantised.bits_of(self.config):
            quantised.cast_the_rest(model, dtype)
            quantised.keep_inputs_exact(model)
        return _owned(model.eval())


@dataclass(frozen=True)
class Adapted(Checkpoint):
    """A LoRA adapter on its base."""

    base: Checkpoint
    settings: dict[str, Any]

    @property
    def generation(self) -> Any:
        return super().generation if _optional(self.name, _GENERATION, self.commit) else self.base.generation

    @property
    def files(self) -> list[Path]:
        """Adapter and base as one folder, which opens with the same identity."""
        folder, own = Path(self.name), (adapters.CONFIG, *_ADAPTER_WEIGHTS, _GENERATION)
        # Of a base on the hub, each node fetches all but the config.
        below = [_download(self.base.name, "config.json", self.base.commit)] if self.base.commit else self.base.files
        if _has_tokenizer(self.name, None):
            below = [path for path in below if not any(map(path.match, _TOKENIZER_FILES))]
            below += _matching(folder, _TOKENIZER_FILES)
        return list({path.name: path for path in (*below, *_matching(folder, own))}.values())

    @cached_property
    def identity(self) -> str:
        """Its own commit or fingerprint, and after a plus sign its base's, if that is not in the fingerprint."""
        if self.commit:
            return f"{self.commit}+{self.base.identity}"
        # Where the base is to be found may change, as long as it is the same base.
        settings = {key: v for key, v in self.settings.items() if key not in ("base_model_name_or_path", "revision")}
        patterns = (*_WEIGHTS, *_TOKENIZER_FILES, *_ADAPTER_WEIGHTS)
        hashes = _hashes([path for path in self.files if any(map(path.match, patterns))])
        own = "files:" + digest(hashes, settings, sorted(self.listed_ends))
        return f"{own}+{self.base.commit}" if self.base.commit else own

    def load(self, device: torch.device, dtype: torch.dtype, device_map: str | None = None) -> Any:
        model = self.base.load(device, dtype, device_map)
        with explained(self.name, "adapter"):
            return _owned(adapters.with_adapter(model, self.name, self.commit, bool(wrappers.text_class(self.config))))


def _owned(model: Any) -> Any:
    """Nobody else holds a model that was just loaded, so an engine may pack its weights in their place."""
    for weight in model.parameters():
        weights.mark_owned(weight)
    weights.trim_heap()
    return model


def open_checkpoint(name: str, revision: str | None = None, trust_remote_code: bool = False) -> Checkpoint:
    """`revision` may be any hub checkpoint's identity."""
    pinned = _PINNED.fullmatch(revision or "")
    with explained(name, "config"):
        commit, file = _locate(name, pinned[1] if pinned else revision)
    if file.name == adapters.CONFIG:
        return _open_adapter(name, commit, file, pinned[2] if pinned else None, trust_remote_code)
    config = _read_config(name, commit, file, trust_remote_code)
    tokenizer = _read_tokenizer(name, commit, config, trust_remote_code)
    ends, outer = _read_end_tokens(name, commit, config, tokenizer)
    return Checkpoint(name, commit, config, tokenizer, ends, trust_remote_code, outer_ends=outer)


def _open_adapter(name: str, commit: str | None, file: Path, revision: str | None, trust_remote_code: bool) -> Adapted:
    """`revision` is the base's."""
    with explained(name, "adapter"):
        settings = json.loads(file.read_text(encoding="utf-8"))
        adapters.check_settings(name, settings)
        if not commit and not _matching(Path(name), _ADAPTER_WEIGHTS):
            raise GraftError(f"{name} has no {_ADAPTER_WEIGHTS[0]}. Give a folder made by save_pretrained.")
        base, base_commit, base_file = _locate_base(name, commit, settings, revision)
        voiced = (name, commit) if _has_tokenizer(name, commit) else (base, base_commit)
        ended = (name, commit) if _optional(name, _GENERATION, commit) else (base, base_commit)
    config = _read_config(base, base_commit, base_file, trust_remote_code)
    tokenizer = _read_tokenizer(*voiced, config, trust_remote_code)
    parts = config, tokenizer, _read_end_tokens(*ended, config, tokenizer)[0], trust_remote_code
    return Adapted(name, commit, *parts, Checkpoint(base, base_commit, *parts), settings)


def _read_config(name: str, commit: str | None, file: Path, trust_remote_code: bool) -> Any:
    with explained(name, "config"):
        raw = json.loads(file.read_text(encoding="utf-8"))
        if "auto_map" in raw and raw.get("model_type") not in transformers.CONFIG_MAPPING and not trust_remote_code:
            raise GraftError(f"{name} runs code of its own. Read it, then pass --trust-remote-code.")
        config = AutoConfig.from_pretrained(name, revision=commit, trust_remote_code=trust_remote_code)
        causal = wrappers.text_class(config) or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        masked = any("MaskedLM" in kind for kind in raw.get("architectures") or ())
        if not (causal or "auto_map" in raw) or masked or getattr(config, "is_encoder_decoder", False):
            raise GraftError(f"{name} is a {config.model_type} model. Use a decoder-only language model.")
        quantised.require_library(name, config)
    return config


def _read_tokenizer(name: str, commit: str | None, config: Any, trust_remote_code: bool) -> Any:
    with explained(name, "tokenizer"):
        options = {"config": config, "revision": commit, "trust_remote_code": trust_remote_code}
        tokenizer = load_tokenizer(name, config.model_type, **options)
        if not has_vocabulary(tokenizer):
            raise GraftError(f"{name} has no tokenizer files. Save the tokenizer beside the weights.")
    return tokenizer


def load_tokenizer(name: str, model_type: str = "", **options: Any) -> Any:
    """`options` are those of `AutoTokenizer.from_pretrained`."""
    # With mistral-common installed, transformers would pick a class that has no chat template.
    tokenizer = AutoTokenizer.from_pretrained(name, mistral_format=False, **options)
    if not tokenizer.chat_template and model_type in wrappers.WRAPPERS:
        # Some keep the template in a file that only their image processor reads.
        file = _optional(name, "chat_template.json", options.get("revision"), options.get("local_files_only", False))
        tokenizer.chat_template = file and json.loads(file.read_text(encoding="utf-8"))["chat_template"]
    return tokenizer


def _read_end_tokens(
    name: str, commit: str | None, config: Any, tokenizer: Any
) -> tuple[frozenset[int], frozenset[int]]:
    """All of them, and those that only a wrapper's outer config names."""
    with explained(name, "tokenizer"):
        try:
            stated = inner = GenerationConfig.from_pretrained(name, revision=commit or "main").eos_token_id
        except OSError:
            inner = getattr(config.get_text_config(), "eos_token_id", None)
            stated = [*_listed(inner), *_listed(getattr(config, "eos_token_id", None))]
    ends = listed_ends_of(stated, tokenizer)
    return ends, ends - {*_listed(inner), tokenizer.eos_token_id}


def _listed(tokens: Any) -> list[Any]:
    return tokens if isinstance(tokens, list) else [tokens]


def listed_ends_of(stated: Any, tokenizer: Any) -> frozenset[int]:
    """`stated` is a config's `eos_token_id`: None, one id or several."""
    return frozenset({*_listed(stated), tokenizer.eos_token_id} - {None})


def has_vocabulary(tokenizer: Any) -> bool:
    """For a folder with no tokenizer files, transformers makes an empty one."""
    return len(tokenizer) > len(tokenizer.all_special_ids) + 1


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _hashes(paths: list[Path]) -> dict[str, str]:
    hashes = {}
    for path in sorted(paths, key=lambda path: path.name):
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _has_tokenizer(name: str, commit: str | None) -> bool:
    return any(_optional(name, file, commit) for file in ("tokenizer_config.json", "tokenizer.json"))


def _optional(name: str, file: str, revision: str | None, offline: bool = False) -> Path | None:
    """A file of a folder or a hub repository, if it has one."""
    if Path(name).is_dir():
        return path if (path := Path(name, file)).is_file() else None
    if (known := try_to_load_from_cache(name, file, revision=revision)) is not None or offline:
        return Path(known) if isinstance(known, str) else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except hub_errors.EntryNotFoundError:
        return None


def _locate(name: str, revision: str | None) -> tuple[str | None, Path]:
    """The hub commit, and the adapter's config if there is one, or else the model's."""
    if Path(name).is_dir():
        if not (file := _optional(name, adapters.CONFIG, None) or _optional(name, "config.json", None)):
            raise GraftError(f"Model folder {name} has no config.json. Give a folder made by save_pretrained.")
        return None, file
    try:
        file = _download(name, "config.json", revision)
    except GraftError as error:
        if not isinstance(error.__cause__, hub_errors.EntryNotFoundError):
            raise
        file = _download(name, adapters.CONFIG, revision)
    return file.parent.name, _optional(name, adapters.CONFIG, file.parent.name) or file


def _locate_base(
    name: str, commit: str | None, settings: dict[str, Any], revision: str | None
) -> tuple[str, str | None, Path]:
    """An adapter's base, with its commit and config. As in transformers, weights in the same folder come first."""
    folder, base = Path(name), settings.get("base_model_name_or_path")
    if not commit and (folder / "config.json").is_file():
        files = _matching(folder, ("*.safetensors", "pytorch_model*.bin"))
        if any(path.name not in _ADAPTER_WEIGHTS for path in files):
            log.warning("%s holds a whole model and an adapter, so the adapter is added to that model.", name)
            return name, None, folder / "config.json"
    mend = f"Set base_model_name_or_path in its {adapters.CONFIG}"
    if not base or not isinstance(base, str):
        raise GraftError(f"{name} is an adapter that names no base model. {mend}.")
    homes = [Path(base).expanduser(), *([] if commit else [folder / base])]
    base = next((str(home.resolve()) for home in homes if home.is_dir()), base)
    try:
        base_commit, file = _locate(base, revision or settings.get("revision"))
    except GraftError as error:
        raise GraftError(f"Cannot open the base of the adapter {name}. {error} {mend} if it has moved.") from error
    if file.name == adapters.CONFIG:
        raise GraftError(f"The base of {name} is {base}, which is an adapter too. Merge that with peft, and save it.")
    return base, base_commit, file


def _download(name: str, file: str, revision: str | None) -> Path:
    unknown = (
        f"Model {name!r} is not a folder, and was not found on the hub. Check the spelling; "
        "for a private or gated model, get access and run `hf auth login`."
    )
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except hub_errors.GatedRepoError as error:
        raise GraftError(
            f"Model {name!r} is gated. Accept its terms at https://huggingface.co/{name}, and run `hf auth login`."
        ) from error
    except hub_errors.RevisionNotFoundError as error:
        raise GraftError(f"Model {name!r} has no revision {revision!r}. Check --revision.") from error
    except hub_errors.LocalEntryNotFoundError as error:
        raise GraftError(f"{unknown} If it exists, the hub refused it or cannot be reached.") from error
    except (hub_errors.HfHubHTTPError, hub_errors.HFValidationError) as error:
        raise GraftError(unknown) from error


@contextmanager
def explained(name: str, part: str, flag: str = "--model") -> Iterator[None]:
    """Loaders raise many kinds of error for a damaged file, and draw progress bars of their own."""
    logging = transformers.logging
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    if Path(name).is_dir() or not sys.stderr.isatty():
        logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    except GraftError:
        raise
    except Exception as error:
        first, *rest = str(error).strip().split("\n")
        cause = f"{first} {rest[0].strip()}" if first.endswith(":") and rest else first
        mend = "Read it, then pass --trust-remote-code." if "trust_remote_code" in str(error) else f"Check {flag}."
        raise GraftError(f"Cannot load the {part} of {name}: {cause} {mend}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
