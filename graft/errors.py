"""The exceptions that users are meant to see, and the channel for notices."""

import difflib
import logging
from collections.abc import Iterable

log = logging.getLogger("graft")


class GraftError(ValueError):
    """Bad input or a refused request. The message names the cause and the mend."""


class DiskError(GraftError):
    """A record could not be written. `unsaved` counts the finished chains that may be lost with it."""

    def __init__(self, message: str, unsaved: int = 0) -> None:
        super().__init__(message)
        self.unsaved = unsaved


class WorkerError(GraftError):
    """No worker is left to run the chains."""


class EndpointError(GraftError):
    """An endpoint gives no more chains."""


class Interrupted(KeyboardInterrupt):
    """A run was stopped. The message says how to resume it."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them."""
    names = list(known)
    near = difflib.get_close_matches(word, names, n=1)
    listed = ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
    return f"Did you mean {near[0]!r}?" if near else f"Choose from: {listed}."
