"""A file's bytes and lines, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from graft.errors import GraftError
from graft.tables.values import MAX_BLANK_ROWS, MAX_DOCUMENT, MAX_EXPANSION, MAX_RECORD, SMALL

_FENCE = "```"  # around text copied from a chat or a web page
_HEAD = 4096


class TableFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self._given = path, encoding
        self._size: int | None = None
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise GraftError(f"{path} is a pipe or a device. Save its content to a file first.")
        try:
            " ".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise GraftError(f"There is no encoding {encoding!r}. Give --encoding a name such as cp1252.") from None

    @cached_property
    def head(self) -> bytes:
        with self._unpacked() as file:
            return file.read(_HEAD)

    def start(self) -> str:
        """The first text that is not blank."""
        head = self.head.decode(self._encoding, "ignore").lstrip("\ufeff")
        start = (head.partition("\n")[2] if head.startswith(_FENCE) else head).lstrip()
        return start or next(filter(None, map(str.strip, self.lines())), "")

    def lines(self, limit: int = MAX_RECORD, newline: str | None = None) -> Iterator[str]:
        """Each line. `newline` is as for `open`: by default, every line end becomes a line feed."""
        path, blank, fenced = self.path, 0, False
        self._unpacked_size()
        with self._unpacked() as file, io.TextIOWrapper(file, self._encoding, "surrogatepass", newline) as text:
            for number, line in enumerate(iter(lambda: self._line(text, limit), ""), 1):
                if len(line) > limit:
                    raise GraftError(f"{path}, line {number} is longer than {limit >> 20} MiB. Write one row a line.")
                if number == 1 and "\0" in line[:4]:  # NULs are valid UTF-8, but no table opens with them
                    raise self._undecodable(self.head[:20])
                blank = blank + 1 if line.isspace() else 0
                if blank > MAX_BLANK_ROWS:
                    raise GraftError(f"{path} has over {MAX_BLANK_ROWS:,} blank lines in a row. Delete them.")
                line = line.lstrip("\ufeff")  # joined files have a byte-order mark at each seam
                if line.startswith(_FENCE) and (number == 1 or (fenced and line.rstrip() == _FENCE)):
                    line, fenced = "\n", True
                if line != "\x1a":  # DOS's end-of-file mark
                    yield line

    def seekable(self) -> BinaryIO:
        """Binary formats are read from the end, which a compressed stream cannot do cheaply."""
        with self._unpacked() as file:
            if isinstance(getattr(file, "raw", None), io.FileIO):
                return self.path.open("rb")
            self.check_fits("Unpack it first.")
            return io.BytesIO(file.read())

    def check_fits(self, mend: str) -> None:
        if self._unpacked_size() > MAX_DOCUMENT:
            raise GraftError(f"{self.path} would be held whole, and is over {MAX_DOCUMENT >> 20} MiB. {mend}")

    @contextmanager
    def _unpacked(self) -> Iterator[BinaryIO]:
        # Given a name, xopen would trust its suffix.
        with (
            self.path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as nameless,
            xopen(nameless, "rb", threads=0) as file,
        ):
            yield file

    def _unpacked_size(self) -> int:
        """A file that unpacks to far more than its own size is refused."""
        if self._size is None:
            size, limit = 0, max(SMALL, MAX_EXPANSION * self.path.stat().st_size)
            with self._unpacked() as file:
                while chunk := file.read(1 << 16):
                    if (size := size + len(chunk)) > limit:
                        cause = f"unpacks to over {MAX_EXPANSION} times its size"
                        raise GraftError(f"{self.path} {cause}. Unpack it first.")
            self._size = size
        return self._size

    @property
    def _encoding(self) -> str:
        is_marked = self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return self._given or ("utf-16" if is_marked else "utf-8")

    def _line(self, text: io.TextIOWrapper, limit: int) -> str:
        try:
            return text.readline(limit + 1)
        except UnicodeDecodeError as error:
            raise self._undecodable(error.object[max(error.start - 20, 0) : error.end + 20]) from None
        except UnicodeError:  # UTF-16 was named, and the file has no byte-order mark
            raise self._undecodable(self.head[:20]) from None

    def _undecodable(self, near: bytes) -> GraftError:
        return GraftError(
            f"{self.path} is not {self._encoding} text, at {near!r}. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        )
