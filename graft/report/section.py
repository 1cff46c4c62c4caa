"""What the page shows of one question."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure
Rows = list[list[str]]  # a table's cells, with the header first
# Before the problems, after them, as one line in the list of what the run lacks, or nowhere.
Shown = Literal["first", "in turn", "as missing", "never"]


@dataclass(frozen=True)
class Section:
    name: str  # its anchor, and its figure's file name
    title: str
    reading: str  # or, if the analysis lacks chains, how to add them
    drawing: Callable[[], "Figure"] | None = None
    notes: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=list)
    shown: Shown = "in turn"

    @classmethod
    def missing(cls, name: str, title: str, why: str) -> "Section":
        """Makes a section that has nothing to show, and that says why."""
        return cls(name, title, why, shown="as missing")

    def figure(self, deferring: bool = False) -> "Figure | None":
        from graft.report.style import reinked, styled

        with styled(deferring):
            return reinked(self.drawing()) if self.drawing else None
