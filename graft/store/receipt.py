"""A note that a run was finished and reported, which holds only while every file has the same bytes."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.records import digest
from graft.store.folder import PAGE, RECEIPT, RECORDS
from graft.util.atomic import replacing

READ = (
    *("run.json", "problems.jsonl", "predictor/*.json", "direction/*.json"),
    *(f"{name}/**/[!.]*.jsonl" for name in RECORDS),
)
DRAWN = (PAGE, "report_files/[!.]*", "figures/[!.]*")


@dataclass(frozen=True)
class Receipt:
    terms: str  # a hash of what the work depended on outside the folder
    files: dict[str, str]  # from `hashes`
    summary: dict[str, Any]
    skipped: int  # problems and twins


def hashes(run: Path, patterns: tuple[str, ...]) -> dict[str, str]:
    """Of the content, since a failing disk changes neither a size nor a time."""
    paths = [path for pattern in patterns for path in run.glob(pattern)]
    with ThreadPoolExecutor(4) as threads:
        return dict(zip((path.relative_to(run).as_posix() for path in paths), threads.map(_hash, paths), strict=True))


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"  # whatever needs the file will say so


def read_receipt(run: Path) -> Receipt | None:
    """None if it is missing or damaged, which costs only time."""
    try:
        fields = json.loads((run / RECEIPT).read_bytes())
        return Receipt(**fields) if fields.pop("hash") == digest(fields) else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def write_receipt(run: Path, receipt: Receipt) -> None:
    fields = asdict(receipt)
    with suppress(GraftError), replacing(run / RECEIPT, follow_link=False) as scratch:
        scratch.write_text(json.dumps({**fields, "hash": digest(fields)}))
