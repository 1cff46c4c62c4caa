"""What every typed result is, and its way to and from JSON."""

from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Self, dataclass_transform

from pydantic import TypeAdapter, model_validator


def json_key(key: str) -> dict[str, str]:
    """Gives a field's metadata, where its key in JSON is not its name."""
    return {"key": key}


def json_prefix(prefix: str) -> dict[str, str]:
    """Gives a mapping's metadata, where each entry is a key of the enclosing object, after `prefix`."""
    return {"prefix": prefix}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class Result:
    """Each subclass is a frozen dataclass. Its fields are its JSON keys, in order, with the last base's first."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def to_json(self) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        for part in fields(self):
            value = _to_json(getattr(self, part.name))
            prefix = part.metadata.get("prefix")
            if prefix is None:
                keys[part.metadata.get("key", part.name)] = value
            else:
                keys |= {prefix + name: entry for name, entry in value.items()}
        return keys

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Raises ValueError if `value` has another shape."""
        return TypeAdapter(cls).validate_python(value)

    @model_validator(mode="before")
    @classmethod
    def _by_field(cls, value: Any) -> Any:
        """Puts each key of `to_json` back under the field that it came from."""
        if not isinstance(value, dict):
            return value
        left = dict(value)
        by_field = {}
        prefixes = {}
        for part in fields(cls):
            key = part.metadata.get("key", part.name)
            if "prefix" in part.metadata:
                prefixes[part.metadata.get("prefix", "")] = part.name
            elif key in left:
                by_field[part.name] = left.pop(key)
        for prefix in sorted(prefixes, key=len, reverse=True):  # an empty one takes what the others leave
            keys = [key for key in left if key.startswith(prefix)]
            by_field[prefixes[prefix]] = {key.removeprefix(prefix): left.pop(key) for key in keys}
        return by_field


def _to_json(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value
