"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

from graft.errors import GraftError
from graft.tables import grids
from graft.tables.cells import RETYPE, restored, rows_with_points
from graft.tables.files import TableFile
from graft.tables.values import MAX_DOCUMENT, MAX_EXPANSION, SMALL, Dated, IsHeader, Row, Unclear, shown


def read(file: TableFile, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    with file.seekable() as whole:
        yield from _rows(whole, file.path, split, is_header)


def _rows(file: BinaryIO, path: Path, split: str | None, is_header: IsHeader) -> Iterator[Row]:
    import openpyxl

    _check_archive(file, path)
    # openpyxl gives either a formula or its stored result, and only both show that a result is missing.
    with warnings.catch_warnings(action="ignore"):
        results, formulas = (
            openpyxl.load_workbook(file, read_only=True, data_only=only, keep_links=False) for only in (True, False)
        )

    def grid(name: str) -> Iterator[grids.Cells]:
        return _grid(results[name], formulas[name])

    names = [sheet.title for sheet in results.worksheets]
    if split is None:
        visible = [name for name in names if results[name].sheet_state == "visible"] or names
        names = [name for name in visible if grids.has_header(grid(name), str(path), is_header)] or visible[:1]
        if len(names) > 1:
            raise GraftError(f"{path} has several sheets with a table. Pass --split with one of: {', '.join(names)}.")
    chosen = grids.choose_split(names, split, str(path), "sheet")
    return rows_with_points(lambda: grid(chosen), str(path), is_header, "rare")


def _check_archive(file: BinaryIO, path: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    if not any(member.filename.startswith("xl/") and member.filename.endswith(".xml") for member in members):
        raise GraftError(f"{path} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
    # zipfile never yields more than the sizes that an archive declares.
    size, packed = sum(m.file_size for m in members), file.seek(0, 2)
    if size > min(MAX_DOCUMENT, max(SMALL, MAX_EXPANSION * packed)):
        raise GraftError(
            f"{path} unpacks to {size >> 20:,} MiB, over the limit of {MAX_DOCUMENT >> 20} MiB and "
            f"{MAX_EXPANSION} times its size. Save the sheet as CSV."
        )


def _grid(results: Any, formulas: Any) -> Iterator[grids.Cells]:
    for sheet in results, formulas:
        sheet.reset_dimensions()  # some writers record too small a range
    for number, (row, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
        values = [_value(cell, formula.data_type == "f") for cell, formula in zip(row, written, strict=True)]
        yield grids.Cells(f"sheet {results.title!r}, row {number}", values)


def _value(cell: Any, is_formula: bool) -> Any:
    value = cell.value
    if value is None:
        if is_formula and cell.data_type != "str":  # "str" is a stored result that is empty
            why = "is a formula with no stored result. Open and save the file in a spreadsheet, or enter values."
            return Unclear.because("", f"in {cell.coordinate} {why}")
        return None
    if cell.data_type == "e":
        return _lost(cell, "is a spreadsheet's error value")
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _lost(cell, "is stored as a date or time, as Excel does with 1/2 or 3:45", Dated)
    if isinstance(value, str):
        text = re.sub(r"_x(00[01][0-9A-Fa-f])_", lambda code: chr(int(code[1], 16)), value)
        return restored(text) if text.startswith("'") else text
    return value if isinstance(value, bool) else _number(cell)


def _number(cell: Any) -> Any:
    """The number that was typed, where the cell's format shows that it was more than digits."""
    value, style = cell.value, re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if not abs(value) < 1e15:
        return _lost(cell, "has more than the 15 digits that Excel keeps")
    if "%" in style:
        return f"{value * 100:.15g}%"
    if "?/" in style and abs((fraction := Fraction(value).limit_denominator(10_000)) - value) < 1e-12:
        return str(fraction)
    if value != int(value):
        return float(f"{value:.15g}")  # further digits are a formula's rounding noise
    return f"{int(value):0{len(style)}}" if re.fullmatch("00+", style) else int(value)


def _lost(cell: Any, cause: str, kind: type[Unclear] = Unclear) -> Unclear:
    return kind.because(str(cell.value), f"{shown(cell.value)} in {cell.coordinate} {cause}. {RETYPE}")
