"""Standard output and error that give no traceback when they are full, closed, or cannot show a character."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

_BROKEN_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


@contextmanager
def guarded_streams() -> Iterator[None]:
    """A failure to print a result ends the command. A notice or a progress bar that cannot be shown is dropped."""
    _fill_closed_descriptors()
    sys.stdout = _guarded(sys.stdout, 1, _stop)
    sys.stderr = _guarded(sys.stderr, 2, lambda error: None)
    try:
        yield
    finally:
        sys.stdout.flush()  # while a failure can still set the exit status


class _Output(io.RawIOBase):
    """Passes bytes on to a stream. After a failure, which it reports once, they go nowhere."""

    def __init__(self, stream: TextIO, on_failure: Callable[[OSError], None]) -> None:
        self._stream, self._on_failure = stream, on_failure

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, data: Any) -> int:
        try:
            written = self._stream.buffer.write(data)
            self._stream.buffer.flush()
        except OSError as error:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            self._on_failure(error)
            return len(data)
        return written


def _guarded(stream: TextIO | None, descriptor: int, on_failure: Callable[[OSError], None]) -> TextIO:
    stream = stream or open(descriptor, "w", closefd=False)  # noqa: SIM115 (it lasts as long as the process)
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(stream, on_failure)),
        encoding=stream.encoding,
        errors="backslashreplace",
        line_buffering=bool(stream.line_buffering or getattr(stream, "write_through", False)),
    )


def _fill_closed_descriptors() -> None:
    """A run's file would otherwise take a closed stream's number, and get what libraries print to it.

    Each is opened for reading, so that writing to it still fails.
    """
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _stop(error: OSError) -> None:
    if isinstance(error, BrokenPipeError):  # its reader, such as `head`, has had enough
        raise SystemExit(_BROKEN_PIPE)
    cause = "it is closed" if error.errno == errno.EBADF else error.strerror
    print(f"Error: Cannot write to standard output: {cause}.", file=sys.stderr)
    raise SystemExit(2)
