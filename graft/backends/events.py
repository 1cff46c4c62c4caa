"""The JSON in a response, which is a stream of server-sent events or else one document.

The body decides which, since servers that cannot stream answer whole, and proxies mislabel streams.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, NamedTuple

_IGNORED = (b":", b"event:", b"id:", b"retry:")


class Event(NamedTuple):
    data: Any
    streamed: bool


DONE = object()  # the data of a stream's last event


async def events_in(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Event, None]:
    """Raises `ValueError` where the JSON is damaged or cut short."""
    document = bytearray()
    data = b""  # of an event that may go on in the next line
    streamed = False
    async for line in _lines(chunks):
        if line.startswith(b"data:"):
            streamed = True
            data = (data + line.removeprefix(b"data:")).strip()
            try:
                value = DONE if data == b"[DONE]" else json.loads(data)
            except ValueError:
                continue
            data = b""
            yield Event(value, True)
        elif data:
            break
        elif not line.startswith(_IGNORED):
            document += line
    if data:
        raise ValueError("An event is not JSON.")
    if document.strip() and not streamed:
        yield Event(json.loads(document), False)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes: `str.splitlines` would also split a JSON string at characters such as U+2028."""
    line = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(line + end)
            line.clear()
        line += rest
    yield bytes(line)
