"""Cuts a stream of records into parts of a size that a browser loads in a moment."""

import json
from collections.abc import Sequence
from typing import Any

import pydantic_core

from graft.store.page_files import PageFiles

_PART_BYTES = 1_000_000


def to_json(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value)  # several times as fast
    except ValueError:  # it refuses a lone surrogate
        return json.dumps(value, separators=(",", ":")).encode()


class Batches:
    """Each part is one list of records."""

    def __init__(self, files: PageFiles) -> None:
        self._files = files
        self._names: list[str] = []
        self._waiting: list[bytes] = []
        self._bytes = 0

    def add(self, records: Sequence[Any]) -> int:
        """Puts `records` in one part together, and returns that part's number."""
        if self._bytes >= _PART_BYTES:
            self._flush()
        self._waiting.append(to_json(records)[1:-1])
        self._bytes += len(self._waiting[-1])
        return len(self._names)

    def finish(self) -> list[str]:
        """Returns the parts' names, in the order of their numbers."""
        self._flush()
        return self._names

    def _flush(self) -> None:
        self._names.append(self._files.add(b"[%s]" % b",".join(self._waiting)))
        self._waiting.clear()
        self._bytes = 0
