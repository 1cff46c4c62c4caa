"""Any table file to rows; `writing` goes back. The content decides the format, since names often mislead."""

import re
from collections.abc import Iterator
from pathlib import Path

from graft.errors import GraftError
from graft.tables import delimited, documents, workbooks
from graft.tables.files import TableFile
from graft.tables.values import IsHeader, Row

__all__ = ["Row", "read_rows"]

_JSON = re.compile(r"""\{\s*(?:["'}/]|$)|\[\s*(?:[{\["\]/]|$)""")
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as plain xlsx or CSV",
    b"version https://git-lfs": "is a Git LFS pointer. Fetch the file with `git lfs pull`",
    b"<!doctype html": "is a web page. Download the raw file",
    b"<!DOCTYPE html": "is a web page. Download the raw file",
}


def read_rows(
    path: Path, *, is_header: IsHeader, split: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """Rows, read as they are asked for. Only a JSON document or a workbook is held whole.

    `is_header` is given a row's cells, and tells a table's header from titles above it. `split` names a sheet,
    a saved folder's split or a JSON object's list. `encoding` is a text file's.
    """
    try:
        yield from _rows(TableFile(path, encoding), split, is_header)
    except GraftError:
        raise
    except FileNotFoundError as error:
        raise GraftError(f"No such file: {error.filename or error}. Check the path.") from error
    except PermissionError as error:
        raise GraftError(f"Cannot read {path}: permission denied. Check its owner and mode.") from error
    except Exception as error:  # on damaged input, decompressors, openpyxl and pyarrow raise nearly anything
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise GraftError(
            f"Cannot read {path}, which seems damaged or incomplete ({cause}). Save or copy it again."
        ) from error


def _rows(file: TableFile, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    path = file.path
    if path.is_dir() or file.head.startswith((b"PAR1", b"ARROW1\0", b"\xff\xff\xff\xff")):
        from graft.tables import arrows  # slow to import

        return arrows.read(file, split)
    if file.head.startswith(b"PK\x03\x04"):
        return workbooks.read(file, split, is_header)
    for magic, cause in _FOREIGN.items():
        if file.head.startswith(magic):
            raise GraftError(f"{path} {cause}.")
    if not (start := file.start()):
        raise GraftError(f"{path} is empty. Give JSONL, JSON, CSV, TSV, xlsx or parquet with at least one row.")
    named_json = not {".json", ".jsonl", ".ndjson"}.isdisjoint(path.suffixes[-2:])
    if _JSON.match(start) or (named_json and start[0] in "{[/#"):
        return documents.read(file, split, is_header)
    return delimited.read(file, split, is_header)
