"""Terminal output. Text from users and models is never read as markup or as control codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graft.report.section import Rows, Section
from graft.report.terms import Glossary, Term
from graft.report.words import count
from graft.util.text import printable

_COLUMNS = 100  # a summary is cut to its lines at this width, so it says the same in any terminal
_MOST_ROWS = 9
_FEWEST_WARNINGS = 2  # that are printed even if they do not fit


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table(rows: Sequence[Sequence[str]], margins: bool = True) -> Table:
    """The first row is the header."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=margins)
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


@dataclass(frozen=True)
class Screen:
    """All that a summary would like to print. The page holds whatever does not fit."""

    verdict: str
    sentences: Sequence[str]
    rows: Rows
    warnings: Sequence[str]
    steps: Sequence[tuple[str, str]]  # each is a sentence and its command


def print_screen(screen: Screen, lines: int) -> None:
    """Prints the finding, its table and the next command. Warnings, and then terms, take the lines that are left."""
    finding = _finding(screen)
    steps = [plain(f"{sentence} {command}") for sentence, command in screen.steps]
    room = lines - _height([*finding, *steps[:1]])

    warnings = _warnings(screen.warnings, room)
    room -= _height(warnings)
    if _height(steps[1:]) > room:
        del steps[1:]
    room -= _height(steps[1:])

    said = [screen.verdict, *screen.sentences, *(cell for row in screen.rows for cell in row)]
    terms = _terms(Glossary().new_in([*said, *(warning.plain for warning in warnings)]), room)

    console = Console()
    for part in [*finding, *warnings, *terms]:
        console.print(part, soft_wrap=isinstance(part, Text) and not console.is_terminal)
    for step in steps:
        console.print(step, soft_wrap=True)  # so that its command can be copied whole


def _finding(screen: Screen) -> list[Text | Table]:
    parts: list[Text | Table] = [plain(screen.verdict, "bold"), *map(plain, screen.sentences)]
    if len(screen.rows) > 1:
        parts += [Text(), table(screen.rows[: 1 + _MOST_ROWS], margins=False)]
        if (more := len(screen.rows) - 1 - _MOST_ROWS) > 0:
            parts.append(plain(f"The page has {count(more, 'more row')}.", "dim"))
    return [*parts, Text()]


def _warnings(warnings: Sequence[str], room: int) -> list[Text]:
    """Gives the first warnings that fit, and counts the others."""
    notes = [plain(f"Note: {warning}", "yellow") for warning in warnings]
    if _height(notes) <= room:
        return notes
    kept = min(len(notes), room)
    while kept > _FEWEST_WARNINGS and _height(notes[:kept]) >= room:
        kept -= 1
    kept = max(kept, _FEWEST_WARNINGS)
    if kept >= len(notes):
        return notes
    return [*notes[:kept], plain(f"Note: The page has {count(len(notes) - kept, 'more warning')}.", "yellow")]


def _terms(terms: Sequence[Term], room: int) -> list[Text]:
    """Gives a paragraph that explains the first terms that fit."""
    for kept in range(len(terms), 0, -1):
        paragraph = plain(" ".join(f"{term.name}: {term.meaning}." for term in terms[:kept]), "dim")
        if _height([paragraph]) <= room:
            return [paragraph]
    return []


def _height(parts: Iterable[Text | Table]) -> int:
    console = Console(width=_COLUMNS, legacy_windows=False)
    return sum(max(len(console.render_lines(part)), 1) for part in parts)
