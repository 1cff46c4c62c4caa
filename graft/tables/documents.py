"""JSON and JSONL, told apart by their content."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.tables import grids
from graft.tables.files import TableFile
from graft.tables.values import MAX_DEPTH, MAX_DOCUMENT, MAX_RECORD, Exact, IsHeader, Row, refuse_split

_BETWEEN = re.compile(r"[\s,]*")


def _number(text: str) -> float:
    return float(text) if len(text) < 16 and "e" not in text.lower() and ".0000" not in text else Exact(text)


_DECODER = json.JSONDecoder(parse_float=_number, object_pairs_hook=grids.record, strict=False)


def read(file: TableFile, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    path, limit = file.path, MAX_DOCUMENT if file.start().startswith("[") else MAX_RECORD
    head = list(islice(filter(str.strip, file.lines(limit)), 2))
    if len(head) == 2 and _is_jsonl(*head):
        refuse_split(path, split)
        return _unkeyed(_jsonl(file), is_header)
    file.check_fits("Write it as JSONL.")
    values = list(_values("".join(file.lines(limit)), path, 1))
    if len(values) == 1 and isinstance(values[0], dict):
        return _unwrapped(values[0], path, split, is_header)
    refuse_split(path, split)
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return _unkeyed(_items(items, path, is_header), is_header)


def _is_jsonl(first: str, second: str) -> bool:
    """Either line will do, so that a damaged first line is reported as one."""
    opens_more = first.lstrip().startswith("[") or first.rstrip().endswith(("[", ":"))
    return not opens_more and (second.startswith("{") or _is_whole(first))


def _is_whole(line: str) -> bool:
    try:
        _DECODER.raw_decode(line.strip())
    except (ValueError, RecursionError):
        return False
    return True


def _jsonl(file: TableFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        for value in _values(line, file.path, number):
            if not isinstance(value, dict):
                raise GraftError(f"{file.path}, line {number} is not a JSON object. Write one object a line.")
            yield Row(f"line {number}", value)


def _unkeyed(rows: Iterator[Row], is_header: IsHeader) -> Iterator[Row]:
    """Where each row lies under a key of its own, the key becomes its index."""
    head = list(islice(rows, 2))
    is_keyed = len(head) == 2 and head[0].fields.keys().isdisjoint(head[1].fields)
    if not (is_keyed and all(_by_key(dict(row.fields), is_header) for row in head)):
        yield from chain(head, rows)
        return
    for where, fields in chain(head, rows):
        for inner in _by_key(dict(fields), lambda names: True) or [fields]:
            yield Row(where, inner)


def _values(text: str, path: Path, line: int) -> Iterator[Any]:
    """Each JSON value in `text`, which starts at `line` of the file."""
    at = 0
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        try:
            value, at = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            line += text.count("\n", 0, min(error.pos, len(text.rstrip()) - 1))
            raise GraftError(f"{path}, line {line} is not JSON: {error.msg}: column {error.colno}.") from None
        except RecursionError:
            raise GraftError(f"{path}, line {line}: values are nested more than {MAX_DEPTH} deep.") from None
        except ValueError:
            raise GraftError(f"{path}, line {line}: an integer has too many digits. Put it in quotes.") from None
        yield value


def _items(items: list[Any], path: Path, is_header: IsHeader) -> Iterator[Row]:
    if items and all(isinstance(item, list) for item in items):
        grid = (grids.Cells(f"item {number}", item) for number, item in enumerate(items, 1))
        yield from grids.to_rows(grid, str(path), is_header)
        return
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            yield Row(f"item {number}", item)
        elif item is not None:
            raise GraftError(f"{path}, item {number} is not a JSON object. Write each row as one.")


def _unwrapped(whole: dict[str, Any], path: Path, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    """The rows of a lone object: a table in one of pandas' shapes, a wrapper of lists, or one row."""
    table = _by_column(whole, is_header) or _by_position(whole) or _by_key(whole, is_header)
    lists = {} if table or is_header(list(whole)) else dict(_lists(whole))
    known = {name: rows for name, rows in lists.items() if is_header(list(rows[0]))}
    if known or (".jsonl" in path.suffixes and not split):  # a lone line's other lists are parts of its one row
        lists = known
    if lists:
        table = lists[grids.choose_split(lists, split, str(path), "list")]
    else:
        refuse_split(path, split)
    return _items(table, path, is_header) if table else iter([Row("line 1", whole)] if whole else [])


def _by_column(whole: dict[str, Any], is_header: IsHeader) -> list[Any] | None:
    columns = list(whole.values())
    if not columns or not is_header(list(whole)):
        return None
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(whole, values, strict=True)) for values in zip(*columns, strict=True)]
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{name: column[key] for name, column in whole.items()} for key in columns[0]]
    return None


def _by_position(whole: dict[str, Any]) -> list[Any] | None:
    names, rows = whole.get("columns"), whole.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [names, *rows]
    return None


def _by_key(whole: dict[str, Any], is_header: IsHeader) -> list[Any] | None:
    if all(isinstance(row, dict) for row in whole.values()) and any(is_header(list(r)) for r in whole.values()):
        return [{"index": key, **row} for key, row in whole.items()]
    return None


def _lists(whole: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Each list of objects near the top, under its dotted path. A chat is not a list of rows."""
    for name, value in whole.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and "role" not in value[0]:
            yield name, value
        elif isinstance(value, dict) and depth < 2:
            yield from ((f"{name}.{inner}", rows) for inner, rows in _lists(value, depth + 1))
