"""Terminal output. Text from users and models is never read as markup or as control codes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graft.report import pile, words
from graft.report.advice import next_steps
from graft.report.findings import WHAT_IS_A_GRAFT, finding
from graft.stats.summary import Summary
from graft.util.text import printable

if TYPE_CHECKING:
    from graft.report.sections import Section

_TERMS = (
    "A chain is one reply, and a block one layer. More samples and branching, which forces another first token, "
    "show what luck alone recovers; chance is what the same answers score against other problems' golds."
)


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


def print_summary(summary: Summary, folder: str) -> None:
    console = Console()
    for sentence in finding(summary):
        console.print(plain(sentence), soft_wrap=not console.is_terminal)
    if len(rows := words.recovery_rows(summary)) > 1:
        console.print(table(rows))
    if summary.pile:
        console.print(table([[*row[:3], row[4]] for row in pile.cause_rows(summary.pile)]))
    sound = pile.without_faults(summary.pile) if summary.pile else None
    told = pile.conversation_answer(summary.conversation) if summary.conversation else None
    rare = pile.rarity_answer(summary.rarity) if summary.rarity else None
    for sentence in filter(None, (sound, rare, told)):
        console.print(plain(sentence), soft_wrap=not console.is_terminal)
    for caution in summary.warnings:
        console.print(plain(f"Note: {caution}", "yellow"), soft_wrap=not console.is_terminal)
    console.print(plain(f"\n{WHAT_IS_A_GRAFT} {_TERMS}", "dim"), soft_wrap=not console.is_terminal)
    for sentence, command in next_steps(summary, folder):
        console.print(plain(f"{sentence} {command}"), soft_wrap=True)


def print_sections(sections: Iterable["Section"], tables: bool = False) -> None:
    """Each reading, and the tables that have no figure, or else all with their notes."""
    console = Console()
    for section in sections:
        console.print(plain(section.reading), soft_wrap=not console.is_terminal)
        if section.rows and (tables or not section.drawing):
            console.print(table(section.rows))
        for note in section.notes if tables else ():
            console.print(plain(note), soft_wrap=not console.is_terminal)
