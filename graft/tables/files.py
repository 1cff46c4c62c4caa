"""A file's bytes and lines, whatever its compression and encoding."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes
from xopen import xopen

from graft.errors import GraftError, log
from graft.tables.values import MAX_BLANK_ROWS, MAX_DOCUMENT, MAX_EXPANSION, MAX_RECORD, SMALL

_FENCE = "```"  # around text copied from a chat or a web page
_HEAD, _SAMPLE = 4096, 1 << 18
_BLOCK = 64  # a whole number of UTF-16's and UTF-32's units

_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# charset-normalizer scores Czech or Hungarian the same in Windows-1250 and 1252, and French too. Rather than refuse
# them all, a Windows-1252 reading is refused if it holds what Western languages do not write.
_NOT_WESTERN = re.compile(
    r"[¡-ÿ]{4}"  # another script
    r"|[Â-ß][\x80-¿]|[à-ï][\x80-¿]{2}"  # UTF-8 with a damaged byte
    r"|[ìù][a-z]|[a-z]{2}[cdklnr]ù|[èÈ][aeiouáí]|ø[íáì]"  # Czech and Croatian: ě ů č ř
    r"|[a-z][¹¿¾][a-z]|[a-z]³[aeouó][a-z]|a³[aoy]|[£¯][a-zó]{3}"  # Polish and Slovak: ą ż ľ ł Ł Ż
    r"|õ(?!e)|[ãr]þi|þ\b| ºi"  # Hungarian, Romanian and Turkish: ő ţ ş
)


class TableFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self._given = path, encoding
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise GraftError(f"{path} is a pipe or a device. Save its content to a file first.")
        try:
            " ".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise GraftError(f"There is no encoding {encoding!r}. Give --encoding a name such as cp1250.") from None

    @cached_property
    def head(self) -> bytes:
        with self._unpacked() as file:
            return file.read(_HEAD)

    def start(self) -> str:
        """The first text that is not blank."""
        head = self.head.decode(self._encoding, "ignore").lstrip("\ufeff")
        start = (head.partition("\n")[2] if head.startswith(_FENCE) else head).lstrip()
        return start or next(filter(None, map(str.strip, self.lines())), "")

    def lines(self, limit: int = MAX_RECORD) -> Iterator[str]:
        """Each line, ending in a line feed whatever the file uses."""
        path, blank, fenced = self.path, 0, False
        with self._unpacked() as file, io.TextIOWrapper(file, self._encoding, "surrogatepass") as text:
            for number, line in enumerate(iter(lambda: self._line(text, limit), ""), 1):
                if len(line) > limit:
                    raise GraftError(f"{path}, line {number} is longer than {limit >> 20} MiB. Write one row a line.")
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
        if self._survey[0] > MAX_DOCUMENT:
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

    @cached_property
    def _survey(self) -> tuple[int, bytes]:
        """The unpacked size, and a sample: the head, then what is not ASCII, however late it comes."""
        size, limit, sample = 0, max(SMALL, MAX_EXPANSION * self.path.stat().st_size), bytearray()
        with self._unpacked() as file:
            while chunk := file.read(1 << 16):
                if (size := size + len(chunk)) > limit:
                    raise GraftError(f"{self.path} unpacks to over {MAX_EXPANSION} times its size. Unpack it first.")
                for at in range(0, len(chunk), _BLOCK) if not (sample and chunk.isascii()) else ():
                    if len(sample) >= (_SAMPLE if sample[-2:].isascii() else MAX_RECORD):  # not in mid-character
                        break
                    if len(sample) < _HEAD or not chunk[max(at - _BLOCK, 0) : at + 2 * _BLOCK].isascii():
                        sample += chunk[at : at + _BLOCK]
        return size, bytes(sample)

    @cached_property
    def _encoding(self) -> str:
        return _encoding_of(self._survey[1], self.path, self._given)

    def _line(self, text: io.TextIOWrapper, limit: int) -> str:
        try:
            return text.readline(limit + 1)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise GraftError(
                f"{self.path} is not {text.encoding} at {near!r}. Mend that, or name its encoding with --encoding."
            ) from None


def _encoding_of(sample: bytes, path: Path, given: str | None) -> str:
    """Which encoding a text file is in."""
    # By the library's measure LaTeX is a mess, so the threshold is only to tell UTF-16 from text full of NULs.
    candidates, threshold = (_NARROW + _WIDE, 3) if 0 in sample else (_NARROW, math.inf)
    matches = from_bytes(sample, threshold=threshold, cp_isolation=candidates)
    # UTF-16 in the wrong byte order still decodes, but to nothing that separates cells.
    sound = [match for match in matches if match.encoding in _NARROW or re.search("[\n,:]", str(match))]
    found = min(sound, key=lambda match: match.encoding != "utf_8", default=None)
    if found is not None and found.encoding != "cp1252":
        if given and sample.decode(given, "replace").lstrip("\ufeff") != str(found).lstrip("\ufeff"):
            raise GraftError(f"{path} is {found.encoding.replace('_', '-')}, not {given}. Leave out --encoding.")
        return found.encoding
    if given:
        if 0 in " ".encode(given) and 0 not in sample:
            raise GraftError(f"{path} is not {given}. Name its encoding with --encoding.")
        return given
    if found is None or _NOT_WESTERN.search(sample.decode("latin-1")):
        raise GraftError(
            f"{path} is a binary file, damaged, or in an encoding that cannot be told. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1250."
        )
    log.warning("%s is not UTF-8; reading it as Windows-1252. If it is in another, name that with --encoding.", path)
    return found.encoding
