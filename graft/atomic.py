"""Replacing a file so that a reader, or a crash, sees the old one or the new one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graft.errors import GraftError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which becomes `path` if the block succeeds."""
    scratch = path.with_name(f".{secrets.token_hex(4)}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise GraftError(f"Cannot write {path}: {cause}. Mend that, and run the same command again.") from error
