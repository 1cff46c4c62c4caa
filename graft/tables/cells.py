"""Cells and spreadsheets: keeping one from running a cell, and undoing what one did to it.

That includes decimal commas. `2,5` may also be two roots, and `1,234` a thousand, so the file must tell.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from graft.tables.grids import Cells, to_rows
from graft.tables.values import Dated, IsHeader, Row, Unclear, shown

RETYPE = "Format the column as text and enter it again."
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_GUARDED = re.compile(r"'++(?:\s*+[=+\-@＝＋－＠]|[\t\r\n])")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_MONTH = "(?:jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez)"
_DATE = "looks like a fraction or a range that a spreadsheet turned into a date"
_DAMAGE = {
    _DATE: re.compile(rf"\d\d?(?:-|\. ?){_MONTH}(?:-\d\d)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d[ T]00:00:00", re.IGNORECASE),
    "is a long number that a spreadsheet rounded": re.compile(r"-?\d[.,]\d{4,5}E\+(?:1[1-9]|[2-9]\d)"),
    "is a spreadsheet's error value": re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|#{4,})"),
}

# How likely a format is to hold decimal commas: semicolon files, tab-separated files, and the rest.
Habit = Literal["usual", "possible", "rare"]

_AMOUNT = re.compile(r"([-+−]?[$€£]? ?)(\d[\d.,\s']*\d|\.\d+)((?:[eE][-+]?\d+)?\s?[%€$£]?)")
# How a number is written under each decimal mark.
_STYLES = {
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:[.\s']\d{3})+|\d*)(?:,\d+)?"),
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:[,\s']\d{3})+|\d*)(?:\.\d+)?"),
}
_NO_LIST = re.compile(r"\d[.\s']\d{3}[.,]|,0\d")
_PROOF = "a comma that no list would have"


class _Verbatim(str):
    """Text that was guarded, and so is no number in any notation."""


def guarded(value: Any) -> Any:
    """`value` for a CSV cell, with a `'` before text that a spreadsheet would run or `restored` would not keep."""
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    runs = _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return "'" + value if runs or _GUARDED.match(value) or _is_suspect(value.lstrip("'")) else value


def restored(text: str) -> str:
    """`text` without its guard, or marked if its value was lost."""
    if text.startswith("'") and (_GUARDED.match(text) or _is_suspect(text.lstrip("'"))):
        return _Verbatim(text[1:]) if _is_suspect(text[1:]) else text[1:]
    if len(text) <= 80 and (kept := _KEPT_AS_TEXT.fullmatch(text)):
        return kept[1]
    if cause := _damage(text):
        return (Dated if cause == _DATE else Unclear).because(text, f"{shown(text)} {cause}. {RETYPE}")
    return text


def _damage(text: str) -> str | None:
    if len(text) > 80:
        return None
    return next((cause for cause, pattern in _DAMAGE.items() if pattern.fullmatch(text.strip())), None)


def _is_suspect(text: str) -> bool:
    """Whether, unguarded, it would be taken for a spreadsheet's damage or for proof of decimal commas."""
    return bool(_damage(text) or (_marks(text) == {","} and _NO_LIST.search(text)))


def rows_with_points(
    grid: Callable[[], Iterable[Cells]], source: str, is_header: IsHeader, habit: Habit
) -> Iterator[Row]:
    """The grid's rows, with decimal points. It is read a second time only if a number is in doubt."""
    evidence: dict[str, set[str]] | None = None
    for row in to_rows(grid(), source, is_header):
        for name, text in row.fields.items():
            if "," in _marks(text):
                evidence = _evidence(to_rows(grid(), source, is_header, quiet=True)) if evidence is None else evidence
                row.fields[name] = _with_point(text, evidence[name], evidence[""], habit)
        yield row


def _marks(text: object) -> set[str]:
    """The decimal marks under which `text` is a number; none if it holds no point or comma."""
    amount = _AMOUNT.fullmatch(text.strip()) if type(text) is str and len(text) < 80 else None
    if not amount or not ("," in amount[2] or "." in amount[2]):
        return set()
    return {mark for mark, style in _STYLES.items() if style.fullmatch(amount[2])}


def _evidence(rows: Iterable[Row]) -> dict[str, set[str]]:
    """The marks that each column's numbers show, and under "" those of the whole table."""
    evidence: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for name, text in row.fields.items():
            marks = {"."} if isinstance(text, float) else _marks(text)
            if len(marks) == 1:
                marks |= {_PROOF} if "," in marks and _NO_LIST.search(text) else set()
                evidence[name] |= marks
                evidence[""] |= marks
    return evidence


def _with_point(text: str, column: set[str], table: set[str], habit: Habit) -> str:
    seen = column or table
    if "," in seen and "." not in seen and (habit == "usual" or _PROOF in table):
        sign, digits, unit = _AMOUNT.findall(text.strip())[0]
        return sign + re.sub(r"[.\s']", "", digits).replace(",", ".") + unit
    in_doubt = {"usual": seen != {"."}, "possible": "," in seen and "." not in table, "rare": False}
    if not in_doubt[habit]:
        return text
    cause = "mixes decimal points and commas" if "." in seen else "does not show its decimal mark"
    return Unclear.because(
        text,
        f"{shown(text)} has two readings, as the file {cause}. Write numbers with a decimal point and no "
        "thousands separator, and put a space after a list's commas.",
    )
