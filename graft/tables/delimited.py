"""CSV and TSV.

Libraries guess a dialect from the whole text, and so fail on titles, short files and prose full of commas.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from graft.errors import GraftError
from graft.tables import cells, grids
from graft.tables.files import TableFile
from graft.tables.grids import Cells
from graft.tables.values import MAX_RECORD, IsHeader, Row, refuse_split

_DELIMITERS = ",\t;|"
_HABITS: dict[str, cells.Habit] = {";": "usual", "\t": "possible"}
_SEP = re.compile(r'"?sep=(.)"?[,;\t]*+\s*', re.IGNORECASE)
_INNER_RETURN = "\udc0d"  # stands in for a carriage return inside a line, where `csv` would end the row


def read(file: TableFile, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    refuse_split(file.path, split)
    delimiter, spaced = _dialect(file, is_header)

    def grid() -> Iterator[Cells]:
        return _aligned(_records(file, delimiter, spaced), file.path, delimiter, is_header)

    return cells.rows_with_points(grid, str(file.path), is_header, _HABITS.get(delimiter, "rare"))


def _dialect(file: TableFile, is_header: IsHeader) -> tuple[str, bool]:
    """The delimiter, and whether spaces follow it. The header decides: questions are full of commas."""
    lines = (line for line in file.lines() if line.strip(" \n" + _DELIMITERS))
    head = [line[:20_000] for line in islice(lines, grids.HEADER_SEARCH)]
    declared = _SEP.fullmatch(head[0]) if head else None
    candidates = declared[1] if declared else _DELIMITERS
    for line in head:
        for delimiter in sorted(candidates, key=line.count, reverse=True):
            with suppress(csv.Error, ValueError):
                names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if is_header([name.strip() for name in names]):
                    return delimiter, f"{delimiter} " in line
    # A delimiter is on every line; punctuation is only on some.
    return max(candidates, key=lambda mark: (sum(mark in line for line in head), mark == "\t")), False


def _newline(file: TableFile) -> str:
    """What ends the file's lines, as `open` takes it. Only if a carriage return ends the first row does it end any."""
    quotes = 0
    for line in islice(file.lines(newline=""), grids.HEADER_SEARCH):
        quotes += line.count('"')
        if quotes % 2 == 0:  # else the line ends inside a cell
            return "" if line.endswith("\r") else "\n"
    return ""


def _with_inner_returns_hidden(line: str) -> str:
    text = line.rstrip("\r\n")
    return text.replace("\r", _INNER_RETURN) + line[len(text) :]


def _records(file: TableFile, delimiter: str, spaced: bool) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    taken: list[str] = []  # the lines of the row being read
    start, size = 1, 0

    def feed() -> Iterator[str]:
        nonlocal size
        for line in map(_with_inner_returns_hidden, file.lines(newline=_newline(file))):
            taken.append(line)
            size += len(line)
            if size > MAX_RECORD or len(taken) > 1_000_000:
                raise csv.Error
            yield line

    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    while True:
        try:
            values = next(reader, None)
        except csv.Error:
            if (values := _hand_typed(taken, delimiter)) is None:
                raise GraftError(
                    f"{file.path}, line {start}: a quote is not closed where its cell ends. "
                    'Close it, and write a quote inside a quoted cell as "".'
                ) from None
        if values is None:
            return
        if not (start == 1 and _SEP.fullmatch(taken[0])):
            yield Cells(f"line {start}", [cells.restored(value.replace(_INNER_RETURN, "\r")) for value in values])
        start, size = start + len(taken), 0
        taken.clear()


def _hand_typed(taken: list[str], delimiter: str) -> list[str] | None:
    """A row that the standard forbids but that has only one reading."""
    text = "".join(taken)
    if len(text) > 100_000 or text.count('"') % 2:
        return None
    with suppress(csv.Error):
        tight = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
        return next(csv.reader([tight], delimiter=delimiter, strict=True, skipinitialspace=True))
    # Tab-separated files often quote nothing, so a cell may open with a quotation.
    return text.rstrip("\r\n").split("\t") if delimiter == "\t" and len(taken) == 1 else None


def _aligned(grid: Iterator[Cells], path: Path, delimiter: str, is_header: IsHeader) -> Iterator[Cells]:
    """Refuses a row whose cells an unquoted delimiter has pushed to the right."""
    width = named = 0
    previous: list[str] = []
    for row in grids.filled(grid, str(path)):
        values = list(row.values)
        if not width:
            if is_header(names := grids.names_of(row)):
                width, named = len(names), max(at for at, name in enumerate(names, 1) if name)
            yield row
            continue
        if len(values) > width:
            # A longer row may also have spilled into a last column that is otherwise empty.
            spilled = named <= len(previous) < len(values) and values[named - 1] and not previous[named - 1]
            if spilled or "".join(values[named:]).strip():
                raise GraftError(
                    f"{path}, {row.where} has {len(values)} cells, but the header has {width}. "
                    f"Put double quotes around any cell that holds {delimiter!r}."
                )
        previous = values
        yield row
