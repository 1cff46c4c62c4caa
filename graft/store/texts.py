"""Reads the texts of many chains, without opening a shard again for each."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from graft.store.journal import parse_line
from graft.store.ledger import Entry


def read_texts(entries: Iterable[Entry]) -> Iterator[str]:
    """Yields the texts in the order of `entries`, whose records a ledger has checked."""
    for shard, in_shard in groupby(entries, key=lambda entry: entry.shard):
        with shard.open("rb") as file:
            for entry in in_shard:
                file.seek(entry.offset)
                yield parse_line(file.readline())["text"]
