"""Writing rows as JSONL, CSV or parquet, a batch at a time."""

import csv
import json
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from graft.errors import GraftError
from graft.tables.cells import guarded
from graft.util.atomic import replacing

Rows = Iterable[Mapping[str, Any]]


def write_table(path: Path, rows: Rows, schema: pa.Schema | None = None) -> None:
    """The suffix of `path` picks the format. Without a schema, the rows are held in memory to find one."""
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".csv", ".parquet"):
        raise GraftError(f"Cannot tell a format from the name {path.name}. End it in .jsonl, .csv or .parquet.")
    if suffix == ".jsonl":
        write_jsonl(path, rows)
        return
    if schema is None:
        rows, schema = _typed([dict(row) for row in rows])
    with replacing(path) as scratch:
        (_csv if suffix == ".csv" else _parquet)(scratch, rows, schema)


def write_jsonl(path: Path, rows: Rows) -> None:
    with replacing(path) as scratch, scratch.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _typed(rows: list[dict[str, Any]]) -> tuple[Rows, pa.Schema]:
    """A column whose values share no parquet type is written as text."""
    types = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        try:
            types[name] = pa.array([row.get(name) for row in rows]).type
            pq.write_table(pa.schema({name: types[name]}).empty_table(), pa.BufferOutputStream())
        except (pa.ArrowException, OverflowError):
            types[name] = pa.string()
            for row in rows:
                if not isinstance(row.get(name), str | None):
                    row[name] = json.dumps(row[name], ensure_ascii=False)
    return rows, pa.schema(types)


def _csv(path: Path, rows: Rows, schema: pa.Schema) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guarded, schema.names))
        writer.writerows([guarded(row.get(name)) for name in schema.names] for row in rows)


def _parquet(path: Path, rows: Rows, schema: pa.Schema) -> None:
    remaining = iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(remaining, 4096)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
