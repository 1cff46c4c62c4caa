"""Terminal output. Text from users and models is never read as markup or as control codes."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graft.report.section import Rows, Section
from graft.util.text import printable


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table(rows: Sequence[Sequence[str]]) -> Table:
    """The first row is the header."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(rows[0]):
        grid.add_column(plain(name), justify="right" if column and name != "What to do" else "left", overflow="fold")
    for row in rows[1:]:
        grid.add_row(*map(plain, row))
    return grid


def print_sections(sections: Iterable[Section], tables: bool = False) -> None:
    """Each reading, and the tables that have no figure, or else all with their notes."""
    console = Console()
    for section in sections:
        console.print(plain(section.reading), soft_wrap=not console.is_terminal)
        if section.rows and (tables or not section.drawing):
            console.print(table(section.rows))
        for note in section.notes if tables else ():
            console.print(plain(note), soft_wrap=not console.is_terminal)


def print_report(
    parts: Iterable[str | Rows], warnings: Iterable[str], terms: str, steps: Iterable[tuple[str, str]]
) -> None:
    """Prints sentences and tables, then the warnings, what the terms mean, and each next step with its command."""
    console = Console()
    soft_wrap = not console.is_terminal
    for part in parts:
        if isinstance(part, str):
            console.print(plain(part), soft_wrap=soft_wrap)
        else:
            console.print(table(part))
    for warning in warnings:
        console.print(plain(f"Note: {warning}", "yellow"), soft_wrap=soft_wrap)
    console.print(plain(f"\n{terms}", "dim"), soft_wrap=soft_wrap)
    for sentence, command in steps:
        console.print(plain(f"{sentence} {command}"), soft_wrap=True)
