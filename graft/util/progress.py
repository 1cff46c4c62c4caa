"""A progress bar on standard error; in a log file, a line now and then."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

LOG_SECONDS = 30
Item = TypeVar("Item")


def counted(items: Iterable[Item], doing: str, show: bool) -> Iterator[Item]:
    """`items`, with a bar, or a line now and then."""
    console = Console(stderr=True, highlight=False)
    if show and items and (console.is_terminal or console.is_jupyter):
        yield from bars.track(items, doing, console=console)
        return
    logged, total = time.monotonic(), f" of {len(items):,}" if isinstance(items, Sized) else ""
    for done, item in enumerate(items):
        if show and time.monotonic() - logged > LOG_SECONDS:
            console.print(f"{doing}: {done:,}{total}")
            logged = time.monotonic()
        yield item
