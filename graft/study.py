"""A study's settings, validated, from keywords, flags or a TOML file."""

import re
import reprlib
import tomllib
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from graft.design import CONTROLS, DEFAULT_GRAFTS, DISTRACTOR, REWRITES
from graft.errors import GraftError, suggest
from graft.messages import DEFAULT_PROMPT
from graft.records import Arm

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_DTYPE_ALIASES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


class Study(BaseModel):
    """What to run. Each field is a flag of `graft run` and a key of a study file.

    On an existing run, a field that was not given takes the run's stored value.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field(DEFAULT_MODEL, min_length=1)
    revision: str | None = None
    trust_remote_code: bool = False
    data: str = Field("builtin", min_length=1)
    split: str | None = None
    config: str | None = None
    question_column: str | None = None
    gold_column: str | None = None
    id_column: str | None = None
    options_column: str | None = None
    limit: int | None = Field(None, ge=1)
    out: str | None = None
    k: int = Field(6, ge=1)
    layer: tuple[int | float, ...] | None = Field(None, min_length=1)
    grafts: tuple[str, ...] = DEFAULT_GRAFTS
    strength: float | None = None
    vectors: tuple[str, ...] = ()
    probes: int | None = Field(None, ge=0)
    controls: tuple[Literal["resample", "branch"], ...] = CONTROLS
    scope: Literal["stratum", "all"] = "stratum"
    audit: int | None = Field(None, ge=1)
    max_new_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(0.7, gt=0)
    top_p: float = Field(0.9, gt=0, le=1)
    top_k: int | None = Field(None, ge=1)
    presence_penalty: float = 0.0
    thinking_budget: int | None = Field(None, ge=1)
    seed: int = 0
    twins: str | None = Field(None, min_length=1)
    rewrites: tuple[str, ...] = Field((*REWRITES, DISTRACTOR), min_length=1)
    twin_count: int = Field(9, ge=1)
    twin_scope: Literal["all", "solvable"] = "all"
    twin_samples: int = Field(0, ge=0)
    twin_grafts: bool = False
    fragile_above: float = Field(0.0, ge=0, lt=1)
    prompt: str = DEFAULT_PROMPT
    system: str | None = None
    template_args: dict[str, JsonValue] = Field(default_factory=dict)
    strict: bool = False
    checker: str | None = Field(None, min_length=1)
    batch_size: int | None = Field(None, ge=1)
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    kernels: Literal["auto", "torch", "triton"] = "auto"
    device_map: Literal["auto", "balanced", "balanced_low_0", "sequential"] | None = None
    workers: int | None = Field(None, ge=1)
    ray_address: str | None = Field(None, min_length=1)
    shard: str | None = None
    endpoint: str | None = Field(None, repr=False)
    concurrency: int = Field(8, ge=1)
    retries: int = Field(5, ge=0)
    request_timeout: float = Field(600.0, gt=0)
    request_args: dict[str, JsonValue] = Field(default_factory=dict)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise GraftError(_explain(error)) from None

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file. A relative path is looked for beside the file first."""
        path = Path(path)
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise GraftError(f"Cannot read the study file {path}: {error.strerror}. Check the path.") from error
        except ValueError as error:
            raise GraftError(f"{path} is not a TOML study file: {error}. For problems, use --data.") from error
        settings = {key.replace("-", "_"): value for key, value in table.items()}
        for key in ("data", "model", "twins"):
            if isinstance(value := settings.get(key), str) and value and (path.parent / value).exists():
                settings[key] = str(path.parent / value)
        if isinstance(named := settings.get("checker"), str) and (path.parent / re.sub(r":\w+$", "", named)).is_file():
            settings["checker"] = str(path.parent / named)
        if isinstance(files := settings.get("vectors"), str | list):
            files = [files] if isinstance(files, str) else files
            settings["vectors"] = [path.parent / f if (path.parent / str(f)).is_file() else f for f in files]
        try:
            return cls(**settings)
        except GraftError as error:
            raise GraftError(f"{path}: {error}") from None

    def replace(self, **settings: Any) -> Self:
        """A copy with `settings` changed."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **settings})

    @field_validator("model", "data", "out", "twins", "checker", mode="before")
    @classmethod
    def _path(cls, value: Any) -> Any:
        return fspath(value) if isinstance(value, PathLike) else value

    @field_validator("vectors", mode="before")
    @classmethod
    def _paths(cls, value: Any) -> Any:
        return [cls._path(item) for item in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("dtype", mode="before")
    @classmethod
    def _dtype(cls, value: Any) -> str:
        name = str(value).removeprefix("torch.")
        return _DTYPE_ALIASES.get(name, name)

    @field_validator("layer", mode="before")
    @classmethod
    def _layers(cls, value: Any) -> Any:
        try:
            return value if value is None else [int(x) if "." not in str(x) else float(x) for x in _items(value)]
        except (ValueError, TypeError):
            raise ValueError("give a block such as 26, a fraction of depth such as 0.75, or a list") from None

    @field_validator("grafts", "controls", "rewrites", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return list(dict.fromkeys(str(item) for item in _items(value) if item != "none"))

    @field_validator("grafts")
    @classmethod
    def _grafts(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(Arm.of_graft(graft, 0).graft for graft in value))

    @field_validator("rewrites")
    @classmethod
    def _rewrites(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in value if name not in (*REWRITES, DISTRACTOR)]:
            raise ValueError(
                f"{unknown[0]} is not built in. {suggest(unknown[0], (*REWRITES, DISTRACTOR))} "
                "Twins that a model writes come from `graft twins`, through --twins FILE"
            )
        return value

    @field_validator("endpoint")
    @classmethod
    def _endpoint(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(
            r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", value
        ):
            raise ValueError("write http://HOST:PORT/v1, with no query or password; a key goes in GRAFT_API_KEY")
        return value

    @field_validator("shard")
    @classmethod
    def _shard(cls, value: str | None) -> str | None:
        match = re.fullmatch(r"(\d+)/([1-9]\d*)", value or "0/1")
        if not match or int(match[1]) > int(match[2]):
            raise ValueError("write i/n, with i from 0 to n - 1 or from 1 to n")
        return value

    @field_validator("prompt")
    @classmethod
    def _prompt(cls, value: str) -> str:
        if "{question}" not in value:
            raise ValueError("it must hold {question}, where each problem goes")
        return value


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"Unknown setting {name!r}. {suggest(name, Study.model_fields)}"
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    value = "" if name == "endpoint" else f" {reprlib.repr(first['input'])}"  # a URL may hold a secret
    return f"Bad {name}{value}: {cause[0].lower()}{cause[1:]}."
