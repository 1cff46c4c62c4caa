"""What the page shows of one question."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure
Rows = list[list[str]]  # a table's cells, with the header first


@dataclass(frozen=True)
class Section:
    name: str  # its anchor, and its figure's file name
    title: str
    reading: str  # or, if the analysis lacks chains, how to add them
    drawing: Callable[[], "Figure"] | None = None
    notes: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=list)

    def figure(self, deferring: bool = False) -> "Figure | None":
        from graft.report.style import reinked, styled

        with styled(deferring):
            return reinked(self.drawing()) if self.drawing else None
