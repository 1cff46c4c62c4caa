"""A CSV cell: keeping a spreadsheet from running it, and undoing what one did to it."""

import json
import re
from typing import Any

from graft.tables.values import Unclear, shown

RETYPE = "Format the column as text and enter it again."
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_GUARDED = re.compile(r"'(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_MONTH = "(?:jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez)"
_DAMAGE = {
    "looks like a fraction or a range that a spreadsheet turned into a date": re.compile(
        rf"\d\d?(?:-|\. ?){_MONTH}(?:-\d\d)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d[ T]00:00:00", re.IGNORECASE
    ),
    "is a long number that a spreadsheet rounded": re.compile(r"-?\d[.,]\d{4,5}E\+(?:1[1-9]|[2-9]\d)"),
    "is a spreadsheet's error value": re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|#{4,})"),
}


def guarded(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value  # or a spreadsheet would run it
    return value


def restored(text: str) -> str:
    """`text` without a guard against being run as a formula, or marked if its value was lost."""
    if _GUARDED.match(text):
        return text[1:]
    if len(text) > 80:
        return text
    if kept := _KEPT_AS_TEXT.fullmatch(text):
        return kept[1]
    for cause, pattern in _DAMAGE.items():
        if pattern.fullmatch(text.strip()):
            return Unclear.because(text, f"{shown(text)} {cause}. {RETYPE}")
    return text
