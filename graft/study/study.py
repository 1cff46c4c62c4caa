"""A study reads its settings from keywords, flags or a TOML file, and checks every value."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, ValidationError, field_validator

from graft.edits import Edit, Place, component_of
from graft.errors import GraftError, suggest
from graft.records import BASELINES, PER_PROBLEM, REWRITES
from graft.study.layers import parse_layer
from graft.study.roles import Role, Setting
from graft.study.settings import Settings

_DTYPE_ALIASES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


class Study(Settings):
    """A study says what to run. Each field is a flag of `graft run` and a key of a study file.

    On an existing run, a field that was not given takes the run's stored value.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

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
        for name, setting in cls.declared().items():
            if setting.path and name in settings:
                settings[name] = _beside(path.parent, settings[name])
        try:
            return cls(**settings)
        except GraftError as error:
            raise GraftError(f"{path}: {error}") from None

    @classmethod
    def declared(cls) -> dict[str, Setting]:
        fields = cls.model_fields.items()
        return {name: next(item for item in field.metadata if isinstance(item, Setting)) for name, field in fields}

    @classmethod
    def named(cls, *roles: Role) -> list[str]:
        return [name for name, setting in cls.declared().items() if setting.role in roles]

    @classmethod
    def for_command(cls, command: str, settings: Mapping[str, Any]) -> Self:
        """Makes a study from the keywords of a command that takes only some settings. None means "not given"."""
        taken = [name for name, setting in cls.declared().items() if setting.goes_with(command)]
        if extra := [name for name in settings if name not in taken]:
            raise GraftError(f"{extra[0]} cannot be set here. {suggest(extra[0], taken)}")
        return cls(**{name: value for name, value in settings.items() if value is not None})

    @classmethod
    def default_in_words(cls, name: str) -> str:
        """Returns a setting's default as the help shows it, or nothing if the setting is off by default."""
        default = cls.declared()[name].default or cls.model_fields[name].default
        if isinstance(default, bool):
            return "on" if default else ""
        if default in (None, (), {}):
            return ""
        return ",".join(map(str, _items(default, split=False)))

    def stored(self) -> dict[str, Any]:
        """Returns the settings as a run folder holds them."""
        return self.model_dump(mode="json", exclude=set(self.named(Role.UNSTORED)))

    def replace(self, **settings: Any) -> Self:
        """Returns a copy with `settings` changed."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **settings})

    @field_validator("model", "data", "out", "twins", "checker", mode="before")
    @classmethod
    def _path(cls, value: Any) -> Any:
        return fspath(value) if isinstance(value, PathLike) else value

    @field_validator("vectors", mode="before")
    @classmethod
    def _paths(cls, value: Any) -> Any:
        return [cls._path(item) for item in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("stop", mode="before")
    @classmethod
    def _stop_texts(cls, value: Any) -> Any:
        """An empty text stands for none, so that a flag can say that no text ends a reply."""
        texts = [value] if isinstance(value, str) else value
        return [text for text in texts if text != ""] if isinstance(texts, list | tuple) else texts

    @field_validator("preset", "balance", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value == "none" else value

    @field_validator("top_k", mode="before")
    @classmethod
    def _zero(cls, value: Any) -> Any:
        return None if value == 0 else value

    @field_validator("dtype", mode="before")
    @classmethod
    def _dtype(cls, value: Any) -> str:
        name = str(value).removeprefix("torch.")
        return _DTYPE_ALIASES.get(name, name)

    @field_validator("layer", mode="before")
    @classmethod
    def _layers(cls, value: Any) -> Any:
        try:
            return value if value is None else [parse_layer(item) for item in _items(value)]
        except (ValueError, TypeError):
            raise ValueError(
                "give a block such as 26, a fraction of depth such as 0.75, a span such as 10..19, all, or a list"
            ) from None

    @field_validator("nulls", mode="before")
    @classmethod
    def _nulls(cls, value: Any) -> Any:
        if value != PER_PROBLEM and not (re.fullmatch(r"\d{1,4}", str(value)) and int(value) <= 1000):
            raise ValueError("give a number of random directions, from 0 to 1000")
        return value

    @field_validator("grafts", "controls", "rewrites", "hints", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return list(dict.fromkeys(str(item) for item in _items(value) if item != "none"))

    @field_validator("hints")
    @classmethod
    def _hints(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(dict.fromkeys(value))

    @field_validator("grafts")
    @classmethod
    def _grafts(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(Edit.parse(graft).graft for graft in value))

    @field_validator("at", mode="before")
    @classmethod
    def _places(cls, value: Any) -> Any:
        names = Place.split(value) if isinstance(value, str) else _items(value)
        return list(dict.fromkeys(Place.parse(str(name)).name for name in names))

    @field_validator("component", mode="before")
    @classmethod
    def _components(cls, value: Any) -> Any:
        return list(dict.fromkeys(component_of(str(item)) for item in _items(value)))

    @field_validator("rewrites")
    @classmethod
    def _rewrites(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in value if name not in (*REWRITES, *BASELINES)]:
            raise ValueError(
                f"{unknown[0]} is not built in. {suggest(unknown[0], (*REWRITES, *BASELINES))} "
                "Twins that a model writes come from `graft twins`, through --twins FILE"
            )
        return value

    @field_validator("endpoint", "sample_endpoint")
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


def model_name(name: str) -> str:
    """Returns a model folder's full path, so that the run resumes from anywhere. A hub name stays as it is."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else name


def _beside(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, item) for item in value]
    found = isinstance(value, str) and value and (folder / re.sub(r":\w+$", "", value)).exists()
    return str(folder / value) if found else value


def _items(value: Any, split: bool = True) -> list[Any]:
    if isinstance(value, str) and split:
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"Unknown setting {name!r}. {suggest(name, Study.model_fields)}"
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    value = "" if name.endswith("endpoint") else f" {reprlib.repr(first['input'])}"  # a URL may hold a secret
    return f"Bad {name}{value}: {cause[0].lower()}{cause[1:]}."
