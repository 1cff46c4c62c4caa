"""A column's type, told from all of its cells, since a CSV holds numbers and truth values as text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from graft.tables.values import shown, structure

Kind = Literal["number", "boolean", "text", "list", "object", "empty"]
# A leading zero marks a code, such as 007, and not a number.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100  # characters
_BOOLEANS = {"true": True, "false": False}
_MISSING = {"na", "n/a", "nan", "null", "none"}  # as pandas and R write an empty cell; in a column of text, it is text
_HOLDS: dict[Kind, str] = {
    "number": "numbers",
    "boolean": "true and false",
    "text": "text",
    "list": "lists",
    "object": "objects",
    "empty": "nothing",
}


@dataclass(frozen=True)
class Column:
    """A value for each row, with None for an empty cell."""

    label: str
    kind: Kind
    values: Sequence[Any]
    texts: Sequence[str | None] | None = None  # the cells as they are spelt, if they are text
    vocabulary: Collection[str] | None = None  # all the words that it can hold
    is_constant: bool = False
    members: tuple["Column", ...] | None = None  # of a list that is written out

    @staticmethod
    def constant(label: str, value: bool | float | str | None, rows: int) -> "Column":
        """Quoted text stays text, whatever it spells."""
        value = None if value == "" else value
        # A view of one cell, which takes no memory for each row.
        values: Any = np.broadcast_to(np.array(value, dtype=object), rows)
        kind = _kind(value)
        return Column(label, kind, values, values if kind == "text" else None, is_constant=True)

    @staticmethod
    def of_members(label: str, members: tuple["Column", ...], rows: int) -> "Column":
        if all(member.is_constant for member in members):
            cell = [value for member in members for value in member.values[:1]]
            return Column(label, "list", [cell] * rows, is_constant=True, members=members)
        cells = [list(cell) for cell in zip(*(member.values for member in members), strict=True)]
        return Column(label, "list", cells, members=members)

    @property
    def is_binary(self) -> bool:
        return all(value in (0, 1, None) for value in self.values)

    @property
    def described(self) -> str:
        """For a message. A column of text shows a cell that keeps it from being one of numbers."""
        if self.is_constant:
            return f"{self.label} is {'text' if self.kind == 'text' else f'a {self.kind}'}"
        words = (value for value in self.values if self.kind == "text" and _kind(_read(value)) in ("text", "boolean"))
        example = next(words, None)
        return f"{self.label} holds {_HOLDS[self.kind]}" + (f" such as {shown(example)}" if example else "")


def typed(label: str, cells: Sequence[Any], vocabulary: Collection[str] | None = None) -> Column:
    """The cells under the one type that they all have or spell, and otherwise as text."""
    cells = [None if cell == "" or cell != cell else cell for cell in cells]
    values = [_read(cell) for cell in cells]
    kinds = set(map(_kind, values)) - {"empty"}
    if all(cell is None for cell in cells):
        return Column(label, "empty", cells, cells, vocabulary)
    texts = [None if cell is None else str(cell) for cell in cells]
    if len(kinds) != 1 or kinds == {"text"}:
        return Column(label, "text", texts, texts, vocabulary)
    is_text = any(isinstance(cell, str) for cell in cells)
    return Column(label, kinds.pop(), values, texts if is_text else None, vocabulary)


def _read(cell: Any) -> Any:
    """What a cell of text spells."""
    if not isinstance(cell, str):
        return list(cell) if isinstance(cell, tuple) else cell
    word = cell.strip().lower()
    if len(word) <= _LONGEST_NUMBER and _NUMBER.fullmatch(word):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    if not word or word in _MISSING:
        return None
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    spelt = structure(cell) if word[0] in "[{" else None
    return cell if spelt is None else spelt


def _kind(value: Any) -> Kind:
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, list):
        return "list"
    return "object" if isinstance(value, dict) else "text"
