"""Cells to rows: finding the header, and telling data from what surrounds it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from string import ascii_uppercase
from typing import Any, NamedTuple

from graft.errors import GraftError, log
from graft.tables.values import MAX_BLANK_ROWS, MAX_COLUMNS, IsHeader, Row, Unclear, shown

HEADER_SEARCH = 50  # rows that are not empty
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?", re.IGNORECASE)
_NUMBER = re.compile(r"-?\$?\d[\d,./]*")


class Cells(NamedTuple):
    where: str
    values: Sequence[Any]


def is_blank(value: Any) -> bool:
    if isinstance(value, Unclear):
        return False
    return value is None or (isinstance(value, str) and (not value or value.isspace()))


def names_of(cells: Cells) -> list[str]:
    return ["" if value is None else str(value).strip() for value in cells.values]


def filled(grid: Iterable[Cells], source: str) -> Iterator[Cells]:
    blank = 0
    for cells in grid:
        if len(cells.values) > MAX_COLUMNS:
            raise GraftError(f"{source}, {cells.where} has over {MAX_COLUMNS:,} cells. Write one record a row.")
        if not all(map(is_blank, cells.values)):
            blank = 0
            yield cells
        elif (blank := blank + 1) > MAX_BLANK_ROWS:
            raise GraftError(f"{source} has over {MAX_BLANK_ROWS:,} empty rows in a row. Delete them.")


def has_header(grid: Iterable[Cells], source: str, is_header: IsHeader) -> bool:
    return any(is_header(names_of(cells)) for cells in islice(filled(grid, source), HEADER_SEARCH))


def to_rows(grid: Iterable[Cells], source: str, is_header: IsHeader, *, quiet: bool = False) -> Iterator[Row]:
    header, body = _split(filled(grid, source), is_header, source, quiet)
    places = [(at, name) for at, name in enumerate(header) if name]
    for cells in body:
        values = [*cells.values, *[None] * (len(header) - len(cells.values))]
        if all(str(values[at]).strip() == name for at, name in places):
            continue  # joined files repeat their header
        if all(is_blank(values[at]) for at, _ in places):
            continue
        if _is_total(values):
            if not quiet:
                log.warning("%s: left out %s, a row of totals.", source, cells.where)
            continue
        yield Row(cells.where, record([(name, values[at]) for at, name in places]))


def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`pairs` as a dict, where a repeated name with two values has neither."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if value != fields[name] and not isinstance(fields[name], Unclear):
                why = f"is given twice under {shown(name)}, with different values. Rename or delete one."
                fields[name] = Unclear.because(str(value), why)
    return fields


def choose_split(names: Collection[str], split: str | None, source: str, kind: str = "split") -> str:
    """Without `split`: the only one, or the one called test."""
    chosen = split or (next(iter(names)) if len(names) == 1 else "test")
    if chosen not in names:
        cause = f"has no {kind} {split!r}" if split else f"has {len(names)} {kind}s"
        raise GraftError(f"{source} {cause}. Pass --split with one of: {', '.join(islice(names, 30))}.")
    return chosen


def _is_total(values: list[Any]) -> bool:
    label, *rest = (value for value in values if not is_blank(value))
    if not (isinstance(label, str) and _TOTAL.fullmatch(label.strip())):
        return False
    return not any(letter.isalpha() for value in rest for letter in str(value))


def _split(grid: Iterator[Cells], is_header: IsHeader, source: str, quiet: bool) -> tuple[list[str], Iterator[Cells]]:
    head = []
    for cells in islice(grid, HEADER_SEARCH):
        if is_header(names := names_of(cells)):
            return names, grid
        head.append(cells)
    if not head:
        return [], grid
    if (names := _implied_header(head)) and is_header(names):
        if not quiet:
            log.warning("%s has no header, so its columns are read as: %s.", source, ", ".join(names))
        return names, _no_wider(chain(head, grid), len(names), source)
    # With no known names, the first row that is wider than a title lets errors list the columns.
    at = next((at for at, cells in enumerate(head) if sum(map(bool, names_of(cells))) > 1), 0)
    return names_of(head[at]), chain(head[at + 1 :], grid)


def _implied_header(head: Sequence[Cells]) -> list[str]:
    """Of a table that opens with data: a question and a number, or a question, its options and a letter."""
    rows = [names_of(cells) for cells in head]
    question, *rest = rows[0]
    letters = list(ascii_uppercase[: len(rest) - 1]) if 2 < len(rest) < 28 else []
    if len(question.split()) < 3 and question.isascii() and not question.endswith("?"):
        return []
    if letters and all(row[-1] in letters for row in rows):
        return ["question", *letters, "answer"]
    return ["question", "answer"] if len(rest) == 1 and _NUMBER.fullmatch(rest[0]) else []


def _no_wider(grid: Iterable[Cells], width: int, source: str) -> Iterator[Cells]:
    for cells in grid:
        if not all(map(is_blank, cells.values[width:])):
            raise GraftError(
                f"{source}, {cells.where} has {len(cells.values)} cells, but the first row has {width}. "
                "Put double quotes around any cell that holds the delimiter."
            )
        yield cells
