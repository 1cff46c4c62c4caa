"""Parquet files, Arrow files, and the folders that `datasets` saves."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from graft.errors import GraftError
from graft.tables.files import TableFile
from graft.tables.grids import choose_split
from graft.tables.values import MAX_RECORD, Row, refuse_split

_BATCH = 256


def read(file: TableFile, split: str | None) -> Iterator[Row]:
    if file.path.is_dir():
        yield from _rows(_saved(file.path, split))
        return
    refuse_split(file.path, split)
    with file.seekable() as whole:
        if file.head.startswith(b"PAR1"):
            yield from _rows(_parquet(whole, file.path))
        elif file.head.startswith(b"ARROW1"):
            batches = pa.ipc.open_file(whole)
            yield from _rows(map(batches.get_batch, range(batches.num_record_batches)))
        else:
            yield from _rows(pa.ipc.open_stream(whole))


def _parquet(file: BinaryIO, path: Path) -> Iterable[pa.RecordBatch]:
    # A buffer keeps pyarrow from loading a whole row group, which is often the whole file.
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    row_size = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    if row_size <= MAX_RECORD:
        # A value that repeats is stored once, so the recorded sizes may be far too small.
        first = next(parquet.iter_batches(1, use_threads=False), None)
        row_size = max(row_size, first.nbytes if first else 0)
    if row_size > MAX_RECORD:
        raise GraftError(f"{path} has rows of over {MAX_RECORD >> 20} MiB. Drop its largest columns.")
    batch_size = max(1, min(_BATCH, (8 << 20) // (row_size + 1)))
    return parquet.iter_batches(batch_size, use_threads=False)


def _saved(folder: Path, split: str | None) -> Iterable[pa.RecordBatch]:
    import datasets  # slow to import

    try:
        saved = datasets.load_from_disk(str(folder.resolve()))
    except FileNotFoundError as error:
        raise GraftError(f"{folder} is a folder, but not a whole saved data set. Give a file inside it.") from error
    if isinstance(saved, dict):
        saved = saved[choose_split(saved, split, str(folder))]
    elif split != saved.split:
        refuse_split(folder, split)
    return saved.data.to_batches()


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    number = 0
    for batch in batches:
        batch.validate(full=True)  # damaged offsets would otherwise crash the process
        # Widened directly, a 32-bit 0.1 is 0.10000000149.
        columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch.columns]
        widened = pa.RecordBatch.from_arrays(columns, batch.schema.names)
        with_json = [field for field in batch.schema if _holds_json(field.type)]
        for start in range(0, len(widened), _BATCH):
            for fields in widened.slice(start, _BATCH).to_pylist(maps_as_pydicts="lossy"):
                number += 1
                for field in with_json:
                    fields[field.name] = _parsed(fields[field.name], field.type)
                yield Row(f"row {number}", fields)


def _holds_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType) or any(_holds_json(kind.field(at).type) for at in range(kind.num_fields))


def _parsed(value: Any, kind: pa.DataType) -> Any:
    """`datasets` stores values of mixed types, such as a chat's messages, as JSON, and pyarrow gives that as text."""
    if isinstance(kind, pa.JsonType) and value is not None:
        return json.loads(value)
    if isinstance(value, list) and kind.num_fields:
        return [_parsed(item, kind.field(0).type) for item in value]
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {field.name: _parsed(value[field.name], field.type) for field in kind}
    return value
