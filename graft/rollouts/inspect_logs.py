"""Inspect's `.eval` and `.json` logs as rows, one per sample and epoch."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.tables import Row
from graft.tables.files import TableFile
from graft.tables.values import MAX_DOCUMENT

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def is_log(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file():
        return path.suffix == ".eval"
    with path.open("rb") as file:
        return bool(re.match(rb'\W*\{[^[]*?"(eval"\s*:\s*\{|samples"\s*:\s*\[)', file.read(4096)))


def read_samples(path: Path, encoding: str | None) -> Iterator[Row]:
    try:
        samples = _archive(path) if path.suffix == ".eval" else _document(TableFile(path, encoding))
        for number, (log, sample) in enumerate(samples, 1):
            if "epoch" not in sample:  # another writer's list of samples
                yield Row(f"item {number}", sample)
                continue
            config = {**log.get("eval", {}).get("model_generate_config", {}), **log.get("plan", {}).get("config", {})}
            yield Row(f"sample {sample.get('id')}, epoch {sample.get('epoch')}", {**sample, "config": config})
    except GraftError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise GraftError(f"Cannot read {path} as an Inspect log: {error}. Check that it is whole.") from error


def _document(file: TableFile) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    log = json.loads("".join(file.lines(sys.maxsize - 1)))  # a log cannot be written as JSONL, so it has no limit
    return ((log, sample) for sample in log.get("samples") or ())


def _archive(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    with zipfile.ZipFile(path) as archive:

        def load(name: str) -> Any:
            if archive.getinfo(name).file_size > MAX_DOCUMENT:
                raise GraftError(f"{path}: {name} unpacks to over {MAX_DOCUMENT >> 20} MB. Remove that sample.")
            return json.loads(archive.read(name))

        # A retried sample is written again under its name, and the later copy counts.
        names = dict.fromkeys(archive.namelist())
        log: Any = next((load(name) for name in ("header.json", "_journal/start.json") if name in names), {})
        for name in names:
            if name.startswith("samples/") and name.endswith(".json"):
                yield log, load(name)
