"""Writing rows as JSONL, CSV or parquet, a batch at a time."""

import csv
import json
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from graft.errors import GraftError
from graft.tables.cells import guarded
from graft.tables.values import plain
from graft.util.atomic import replacing

Rows = Iterable[Mapping[str, Any]]
Batch = list[dict[str, Any]]
_BATCH_BYTES = 8 << 20
_BATCH_ROWS = 4096
_UNFIT = (pa.ArrowException, OverflowError, TypeError)  # what pyarrow raises at a value of another type


def write_table(path: Path, rows: Rows, schema: pa.Schema | None = None, *, like: pa.Schema | None = None) -> None:
    """The suffix of `path` picks the format. Without a schema, the rows wait on disk until their types are known.

    A column then keeps the type that it has in `like`, if its values fit that. With no rows, `like` gives the columns.
    """
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".csv", ".parquet"):
        raise GraftError(f"Cannot tell a format from the name {path.name}. End it in .jsonl, .csv or .parquet.")
    if suffix == ".jsonl":
        write_jsonl(path, rows)
        return
    write = _csv if suffix == ".csv" else _parquet
    with replacing(path) as scratch:
        if schema is not None:
            remaining = iter(rows)
            write(scratch, iter(lambda: list(map(dict, islice(remaining, _BATCH_ROWS))), []), schema)
            return
        with scratch.with_suffix(".rows").open("w+b") as file:
            batches = _spooled(rows, file)
            schema, as_text = _schema(batches, like or pa.schema([]))
            write(scratch, (_with_text(batch, as_text) for batch in batches()), schema)


def write_jsonl(path: Path, rows: Rows) -> None:
    with replacing(path) as scratch, scratch.open("w") as file:
        file.writelines(json.dumps(row, default=plain) + "\n" for row in rows)


def _spooled(rows: Rows, file: IO[bytes]) -> Callable[[], Iterator[Batch]]:
    """Puts the rows in `file`, which is private to this process, and returns a way to read them any number of times."""
    for row in rows:
        pickle.dump(dict(row), file)
    size = file.tell()

    def batches() -> Iterator[Batch]:
        file.seek(0)
        while (start := file.tell()) < size:
            batch: Batch = []
            while file.tell() < min(start + _BATCH_BYTES, size) and len(batch) < _BATCH_ROWS:
                batch.append(pickle.load(file))
            yield batch

    return batches


def _schema(batches: Callable[[], Iterator[Batch]], like: pa.Schema) -> tuple[pa.Schema, set[str]]:
    """The rows' schema, and the columns that are written as text, since their values share no parquet type."""
    preferred = {field.name: field for field in like}
    found: dict[str, list[pa.DataType | None]] = {}
    for batch in batches():
        for name in dict.fromkeys(name for row in batch for name in row):
            if name in preferred and _type_of(batch, name, preferred[name].type) is None:
                del preferred[name]
            found.setdefault(name, []).append(_type_of(batch, name))
    if not found:
        return like, set()
    types = {name: _common_type(kinds) for name, kinds in found.items() if name not in preferred}
    # A type that was widened may not hold every value, as a float does not hold a long integer.
    if widened := [name for name, kind in types.items() if kind is not None and len(set(found[name])) > 1]:
        for batch in batches():
            types |= {name: None for name in widened if _type_of(batch, name, types[name]) is None}
    as_text = {name for name, kind in types.items() if kind is None}
    types |= dict.fromkeys(as_text, pa.string())
    schema = pa.schema(preferred[name] if name in preferred else pa.field(name, types[name]) for name in found)
    return like if schema == like else schema, as_text


def _type_of(batch: Batch, name: str, wanted: pa.DataType | None = None) -> pa.DataType | None:
    """None if the column's values share no type, or do not fit the one that is wanted."""
    with suppress(*_UNFIT):
        return pa.array([row.get(name) for row in batch], wanted).type
    return None


def _common_type(kinds: list[pa.DataType | None]) -> pa.DataType | None:
    if any(kind is None for kind in kinds):
        return None
    with suppress(*_UNFIT):
        schema = pa.unify_schemas([pa.schema({"column": kind}) for kind in kinds], promote_options="permissive")
        pq.write_table(schema.empty_table(), pa.BufferOutputStream())
        return schema.types[0]
    return None


def _with_text(batch: Batch, names: set[str]) -> Batch:
    for row in batch:
        for name in names:
            if not isinstance(row.get(name), str | None):
                row[name] = json.dumps(row[name], ensure_ascii=False, default=plain)
    return batch


def _csv(path: Path, batches: Iterable[Batch], schema: pa.Schema) -> None:
    names = schema.names
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guarded, names))
        for batch in batches:
            writer.writerows([guarded(row.get(name)) for name in names] for row in batch)


def _parquet(path: Path, batches: Iterable[Batch], schema: pa.Schema) -> None:
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_table(pa.Table.from_pylist(batch, schema))
