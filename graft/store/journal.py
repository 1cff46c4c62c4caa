"""Append-only JSONL in one shard per writer, which needs no lock, even on a network disk."""

import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from graft.errors import log

_SYNC_SECONDS = 30
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Address(NamedTuple):
    shard: Path
    offset: int


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, int] = {}
        self._shard: Path | None = None
        self._file = -1
        self._synced = 0.0

    def read_new(self) -> Iterator[tuple[Address, dict[str, Any]]]:
        """Records that this object has neither read nor written, oldest shard first."""
        for shard in sorted(self.folder.glob("[!.]*.jsonl")):
            offset = self._read.get(shard, 0)
            if shard.stat().st_size == offset:
                continue
            with shard.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break  # torn, or still being written
                    place = Address(shard, offset)
                    offset = self._read[shard] = offset + len(line)
                    try:
                        yield place, json.loads(line)
                    except ValueError:
                        warn_damaged(place)

    def append(self, records: Iterable[dict[str, Any]]) -> list[Address]:
        lines = [_line(record) for record in records]
        if not lines:
            return []
        shard = self._shard or self._start()
        try:
            data = memoryview(b"".join(lines))
            while data:
                data = data[os.write(self._file, data) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file)
                self._synced = time.monotonic()
        except BaseException:
            self.close()  # nothing may follow a torn line
            raise
        *offsets, self._read[shard] = accumulate(map(len, lines), initial=self._read[shard])
        return [Address(shard, offset) for offset in offsets]

    def close(self) -> None:
        if self._shard:
            self._shard = None
            with suppress(OSError):
                os.fsync(self._file)
            with suppress(OSError):
                os.close(self._file)

    def _start(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        shard = self.folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.jsonl"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._file = os.open(shard, flags, 0o666)
        self._shard, self._read[shard], self._synced = shard, 0, time.monotonic()
        return shard


def _line(record: dict[str, Any]) -> bytes:
    if not (tokens := record.get("tokens")):
        return _ENCODER.encode(record).encode() + b"\n"
    # Token ids are most of a record, and pydantic writes them thrice as fast. It would refuse a text's lone surrogate.
    line = _ENCODER.encode({**record, "tokens": None}).encode()
    return line.replace(b'"tokens":null', b'"tokens":' + to_json(tokens), 1) + b"\n"


def read_at(place: Address) -> dict[str, Any]:
    with place.shard.open("rb") as file:
        file.seek(place.offset)
        record: dict[str, Any] = json.loads(file.readline())
    return record


def warn_damaged(place: Address) -> None:
    log.warning("Ignoring a damaged record at byte %d of %s.", place.offset, place.shard)
