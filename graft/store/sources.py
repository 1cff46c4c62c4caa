"""The files that a run was read from, noted so that each is still known after it has been moved."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    path: str
    size: int
    head: str  # the SHA-256 of its first bytes


def describe(places: Iterable[Path]) -> Iterator[Source]:
    """Describes each of `places` that is a file, and the files directly in each that is a folder."""
    for place in places:
        with suppress(OSError):  # what cannot be read now keeps its earlier note
            for file in sorted(place.iterdir()) if place.is_dir() else [place]:
                if file.is_file() and (size := file.stat().st_size):
                    yield Source(path=str(file), size=size, head=_head(file, size))


def holds(file: Path, source: Source) -> bool:
    """Whether `file` begins as `source` did, and is no shorter. A log may have grown since it was read."""
    try:
        return file.stat().st_size >= source.size and _head(file, source.size) == source.head
    except OSError:
        return False


def _head(file: Path, size: int) -> str:
    with file.open("rb") as stream:
        return hashlib.sha256(stream.read(min(size, _HEAD_BYTES))).hexdigest()
