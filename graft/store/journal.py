"""Append-only JSONL in one shard per writer, which needs no lock, even on a network disk."""

import json
import os
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from graft.errors import GraftError, log

_SYNC_SECONDS = 30
_WARNINGS = 3  # for each shard
_CHECKED = ".checked.jsonl"  # each of such a shard's lines ends in a checksum; format 1's have none
_SEAL = b',"crc":"%08x"}\n'
_SEAL_BYTES = len(_SEAL % 0)
_PLAIN = {str, int, bool, type(None)}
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
        self.damaged: Counter[Path] = Counter()  # records passed over, by shard

    def read_new(
        self, check: Callable[[dict[str, Any]], None] | None = None
    ) -> Iterator[tuple[Address, dict[str, Any]]]:
        """Records that this object has neither read nor written, oldest shard first.

        `check` stands in for the checksum in a shard that has none, and raises for a damaged record.
        """
        for shard in sorted(self.folder.glob("[!.]*.jsonl")):
            offset = self._read.get(shard, 0)
            if shard.stat().st_size == offset:
                continue
            checked = shard.name.endswith(_CHECKED)
            with shard.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break  # torn, or still being written
                    place = Address(shard, offset)
                    offset = self._read[shard] = offset + len(line)
                    try:
                        record = parse_line(line)
                        # The second test passes a line that another tool has only spaced differently.
                        crc = record.pop("crc", None)
                        sound = not checked or _sealed(line[:-_SEAL_BYTES]) == line or _crc_of(record) == crc
                        if check and not checked:
                            check(record)
                    except (ValueError, AttributeError, TypeError, KeyError, GraftError):
                        sound = False
                    if sound:
                        yield place, record
                    else:
                        self.pass_over(place)

    def pass_over(self, place: Address) -> None:
        self.damaged[place.shard] += 1
        if self.damaged[place.shard] <= _WARNINGS:
            log.warning("Ignoring a damaged record at byte %d of %s.", place.offset, place.shard)

    def append(self, records: Iterable[dict[str, Any]]) -> list[Address]:
        lines = [_sealed(_body(record)) for record in records]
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
        shard = self.folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}{_CHECKED}"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._file = os.open(shard, flags, 0o666)
        self._shard, self._read[shard], self._synced = shard, 0, time.monotonic()
        return shard


def parse_line(line: bytes) -> Any:
    try:
        return from_json(line, cache_strings="keys")  # thrice as fast
    except ValueError:  # it refuses a lone surrogate
        return json.loads(line)


def _sealed(body: bytes) -> bytes:
    return body + _SEAL % zlib.crc32(body)


def _crc_of(record: dict[str, Any]) -> str:
    return f"{zlib.crc32(_body(record)):08x}"


def _body(record: dict[str, Any]) -> bytes:
    """Its JSON, less the closing brace."""
    if _PLAIN.issuperset(map(type, record.values())):
        # pydantic is thrice as fast, and spells these values alike if they are ASCII. It refuses a lone surrogate.
        with suppress(ValueError):
            if (line := to_json(record)).isascii() and b"\x7f" not in line:
                return line[:-1]
    if not (tokens := record.get("tokens")):
        return _ENCODER.encode(record).encode()[:-1]
    # Token ids are most of a record, and pydantic writes them thrice as fast. It would refuse a text's lone surrogate.
    line = _ENCODER.encode({**record, "tokens": None}).encode()
    return line.replace(b'"tokens":null', b'"tokens":' + to_json(tokens), 1)[:-1]


def read_checked(shard: Path, offsets: Iterable[int]) -> Iterator[dict[str, Any]]:
    """The records that begin at `offsets`. A damaged one raises ValueError."""
    with shard.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            line = file.readline()
            if _sealed(line[:-_SEAL_BYTES]) != line:
                raise ValueError(f"the record at byte {offset} has changed")
            yield parse_line(line)


def read_at(place: Address) -> dict[str, Any]:
    with place.shard.open("rb") as file:
        file.seek(place.offset)
        record: dict[str, Any] = parse_line(file.readline())
    record.pop("crc", None)
    return record
