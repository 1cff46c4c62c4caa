"""A comparison in each of its forms. All open with its conclusion, and all carry its warnings."""

import sys
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console

from graft.analyses.comparison.results import RunComparison
from graft.analyses.comparison.tables import LEGEND, tables
from graft.analyses.comparison.words import made_differently, split_lines
from graft.analyses.contents import Contents
from graft.errors import GraftError
from graft.report.privacy import without_paths
from graft.report.tables import FORMATS, PARAGRAPHS
from graft.report.terminal import plain, table
from graft.util.atomic import replacing

_FORMS = {".html": "page", ".md": "markdown", ".tex": "latex"}
_IDS_IN_TERMINAL = 8
_IDS_IN_TEXT = 50
_PIPED_COLUMNS = 200


def form_of(to: Path) -> str:
    if to.suffix not in _FORMS:
        raise GraftError(f"Cannot tell a format from the name {to.name}. End it in .html, .md or .tex.")
    return _FORMS[to.suffix]


def write(comparison: RunComparison, runs: Mapping[str, Contents], to: Path) -> None:
    """Writes a page, Markdown or LaTeX, by the suffix of `to`. `runs` holds each run by its name."""
    if (form := form_of(to)) == "page":
        from graft.analyses.comparison.page import page

        text = page(comparison, runs, to)
    else:
        text = as_text(comparison, form)
    with replacing(to) as scratch:
        scratch.write_text(text, "utf-8", errors="replace")


def as_text(comparison: RunComparison, form: str) -> str:
    """Gives the whole comparison as "markdown" or "latex"."""
    paragraph = PARAGRAPHS[form]
    parts = [paragraph(_opening(comparison))]
    parts += [paragraph(f"Warning: {without_paths(warning)}") for warning in comparison.warnings]
    parts += [FORMATS[form](title, rows) for title, rows in tables(comparison).items()]
    parts += map(paragraph, [*split_lines(comparison.pairs, _IDS_IN_TEXT), LEGEND])
    return "\n".join(parts)


def print_terminal(comparison: RunComparison) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPED_COLUMNS)
    soft_wrap = not console.is_terminal
    console.print(plain(f"{_opening(comparison)}\n", "bold"), soft_wrap=soft_wrap)
    for title, rows in tables(comparison).items():
        console.print(plain(title, "bold"), table(rows))
    for line in split_lines(comparison.pairs, _IDS_IN_TERMINAL):
        console.print(plain(line), soft_wrap=soft_wrap)
    console.print(plain(f"\n{LEGEND}", "dim"), soft_wrap=soft_wrap)


def _opening(comparison: RunComparison) -> str:
    if len(comparison.pairs) == 1:
        return f"{comparison.conclusion} {made_differently(comparison.pairs[0])}"
    return comparison.conclusion
