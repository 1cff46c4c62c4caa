"""What readers yield, their limits, and cell values as plain text, as JSON, or as the lists that they spell."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from graft.errors import GraftError

MAX_RECORD = 64 << 20  # characters in a JSONL line or a CSV row
MAX_DOCUMENT = 256 << 20  # bytes of what has to be held whole: a JSON document, a workbook
MAX_TEXT = 1_000_000  # characters in a value that is used as text
MAX_DEPTH = 64
MAX_COLUMNS = 16_384  # as in Excel
MAX_BLANK_ROWS = 1_048_576  # a whole sheet of Excel's
MAX_EXPANSION = 300  # unpacked over packed size, for what unpacks to more than SMALL bytes
SMALL = 32 << 20

IsHeader = Callable[[Sequence[str]], bool]
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECOMPOSED = re.compile("[A-Za-z][\u0300-\u036f]+")
# In JSON with single backslashes, these LaTeX commands are valid and start with a control character.
_EATEN = re.compile(r"\f(?=rac)|\x08(?=oxed|inom|egin|eta)|\t(?=imes\b|ext\{|heta\b)|\r(?=ight[)\]\\|])")
_ESCAPES = {"\f": r"\f", "\b": r"\b", "\t": r"\t", "\r": r"\r"}
_SCALARS = {int, bool, type(None)}

_MAX_LITERAL = 100_000  # Python's parser takes hundreds of bytes a character
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_ITEM = re.compile(rf"({_QUOTED.pattern}|\}})(\s+(?=['\"{{]))?", re.DOTALL)
# A lone backslash before a LaTeX command, which would be read as a form feed, a tab or the like.
_LATEX = re.compile(r"(\\\\)|\\(?=[abfv][a-z]|t(?:imes|ext|heta|an|frac)|r(?:ight|ho)|neq)")


class Row(NamedTuple):
    where: str  # for messages, such as "line 3"
    fields: dict[str, Any]


class Exact(float):
    """A number that keeps its spelling, which a float would round or change."""

    text: str

    def __new__(cls, text: str) -> "Exact":
        number = super().__new__(cls, text)
        number.text = text
        return number


class Unclear(str):
    """A cell that cannot be trusted. It is an error only in a column that is used."""

    why: str

    @classmethod
    def because(cls, text: str, why: str) -> Self:
        cell = cls(text)
        cell.why = why
        return cell


class Dated(Unclear):
    """A cell that a spreadsheet may have turned into a date."""


def refuse_split(source: object, split: str | None) -> None:
    if split is not None:
        raise GraftError(f"{source} is a single table, with no split {split!r}. Leave out --split.")


def shown(value: Any) -> str:
    """`value` quoted for a message, cut short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def encodable(text: str) -> str:
    """Tokenizers and Arrow refuse lone surrogates, and NULs end strings in much C code."""
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def text_of(value: Any, what: str) -> str:
    """One value as trimmed text; a missing one is empty. `what` names it in errors."""
    if isinstance(value, Unclear):
        raise GraftError(f"the {what} {value.why}")
    if isinstance(value, Exact):
        return re.sub(r"\.0+$", "", value.text)
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        if math.isinf(value):
            return r"\infty" if value > 0 else r"-\infty"
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else str(value)
    if isinstance(value, Mapping | list | tuple):
        raise GraftError(f"the {what} is a list or an object. Name a column that holds text or a number.")
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = "" if value is None else str(value)
    if len(text) > MAX_TEXT:
        raise GraftError(f"the {what} is longer than {MAX_TEXT:,} characters. Shorten it or drop the row.")
    text = _EATEN.sub(lambda match: _ESCAPES[match[0]], encodable(text))
    if not text.isascii():  # macOS may store an accent apart from its letter
        text = _DECOMPOSED.sub(lambda match: unicodedata.normalize("NFC", match[0]), text)
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).strip()


def plain(value: Any, depth: int = 0) -> Any:
    """A copy of `value` that strict JSON can hold."""
    if isinstance(value, str):
        return encodable(str(value))
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth > MAX_DEPTH:
        raise GraftError(f"values are nested more than {MAX_DEPTH} deep. Flatten the row.")
    if isinstance(value, list | tuple):
        flat = set(map(type, value)) <= _SCALARS  # spares a call for each token id
        return list(value) if flat else [plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {encodable(str(name)): plain(item, depth + 1) for name, item in value.items()}
    return f"<{len(value)} bytes>" if isinstance(value, bytes) else encodable(str(value))


def structure(text: str) -> Any:
    """What `text` spells as JSON, or as Python or numpy print it; None if it is no list or object."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return None
    text = _LATEX.sub(r"\\\\", text)
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        if len(text) > _MAX_LITERAL:
            return None
    # numpy prints no commas, and Python would join the neighbouring strings into one.
    text = _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | tuple | dict) else None
