"""One problem's chains, side by side in a terminal."""

from collections.abc import Collection, Sequence
from os.path import commonprefix

from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from graft.messages import with_options
from graft.records import Chain, Grade, Problem, Stop
from graft.report.terminal import plain
from graft.report.tokens import token_label

_COLUMN = 38
_STOPS: dict[Stop | None, str] = {"length": ", cut off", "loop": ", ended in a loop"}
_STYLES = {True: "green", False: "red", None: "yellow"}


def departure(text: str, greedy: str | None) -> int:
    """Where `text` leaves the greedy chain: the start of the first word that differs."""
    shared = len(commonprefix([text, greedy or ""]))  # noqa: RUF071 (these are not paths)
    while 0 < shared < len(text) and text[shared].isalnum() and text[shared - 1].isalnum() and text[shared].isascii():
        shared -= 1
    return shared


def status(chain: Chain, grade: Grade | None) -> str:
    outcome = grade.outcome.replace("_", " ") if grade else "not graded"
    return outcome + _STOPS.get(chain.stop, "")


def print_problem(problem: Problem, verdict: str) -> None:
    console = Console()
    console.print(plain(f"Problem {problem.id}: {verdict}", "bold"))
    console.print(plain(f"{with_options(problem)}\nGold: {problem.gold}\n"))


def print_marked(chain: Chain, grade: Grade | None, tokens: Sequence[str], marked: Collection[int]) -> None:
    """Print a chain with the tokens at the `marked` steps in brackets, which show without colour too."""
    steps = set(marked)
    parts = [
        plain(f"⟦{token_label(token)}⟧", "reverse") if step in steps else plain(token)
        for step, token in enumerate(tokens)
    ]
    Console().print(_framed(chain, grade, parts))


def print_chains(
    problem: Problem, verdict: str, chains: Sequence[tuple[Chain, Grade | None]], greedy: str | None
) -> None:
    print_problem(problem, verdict)
    console = Console()
    panels = [_panel(chain, grade, greedy) for chain, grade in chains]
    across = max(min(console.width // _COLUMN, len(panels)), 1)
    grid = Table.grid(expand=True)
    for _ in range(across):
        grid.add_column(ratio=1)
    for start in range(0, len(panels), across):
        grid.add_row(*panels[start : start + across])
    console.print(grid)


def _panel(chain: Chain, grade: Grade | None, greedy: str | None) -> Panel:
    shared = 0 if chain.arm == "greedy" else departure(chain.text, greedy)
    return _framed(chain, grade, [plain(chain.text[:shared], "dim"), plain(chain.text[shared:])])


def _framed(chain: Chain, grade: Grade | None, parts: Sequence[Text]) -> Panel:
    style = _STYLES[grade.correct if grade else None]
    answer = f": {grade.answer}" if grade and grade.answer else ""
    text = Text.assemble(plain(f"{status(chain, grade)}{answer}\n\n", style), *parts, overflow="fold")
    return Panel(text, title=plain(chain.arm), title_align="left", border_style=style)
