"""What every typed result is, and its way to and from JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self, dataclass_transform

from pydantic import TypeAdapter


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class Result:
    """Each subclass is a frozen dataclass. Its fields are its JSON keys, in order, with the last base's first."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Raises ValueError if `value` has another shape."""
        return TypeAdapter(cls).validate_python(value)
