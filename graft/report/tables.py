"""Tables in the forms that people paste them into."""

import io
import re
import sys
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graft.report.section import Rows
from graft.util.text import printable

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}
_LATEX |= {"“": "``", "”": "''", "−": "$-$", "↵": r"$\hookleftarrow$"}
_LATEX |= {"[": "{[}", "]": "{]}", "–": "--", "×": r"$\times$", **{mark: "\\" + mark for mark in "&%$#_{}"}}


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", _one_line(text))


def _as_latex(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in _one_line(text))


def markdown(title: str, rows: Rows) -> str:
    cells = [list(map(_as_markdown, row)) for row in rows]
    grid = Table(box=box.MARKDOWN)
    for name in cells[0]:
        grid.add_column(Text(name))
    for row in cells[1:]:
        grid.add_row(*map(Text, row))
    file = io.StringIO()
    Console(file=file, width=sys.maxsize, color_system=None, force_jupyter=False, legacy_windows=False).print(grid)
    return f"**{title}**\n\n{file.getvalue().strip()}\n"


def latex(title: str, rows: Rows) -> str:
    """A booktabs table."""
    header, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in rows)
    columns = "l" + "r" * (len(rows[0]) - 1)
    lines = [f"% {title}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


FORMATS: dict[str, Callable[[str, Rows], str]] = {"markdown": markdown, "latex": latex}
PARAGRAPHS: dict[str, Callable[[str], str]] = {
    "markdown": lambda text: re.sub(r"^(\d*)([#+.)-])(?= )", r"\1\\\2", _as_markdown(text)) + "\n",
    "latex": lambda text: _as_latex(text) + "\n",
}
