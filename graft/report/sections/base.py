"""What a section is, and how one is registered."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from graft.report.commands import probe_command, resume_command
from graft.report.figures.style import reinked, styled
from graft.stats.summary import Summary


@dataclass(frozen=True)
class Section:
    name: str  # its anchor, and its figure's file name
    title: str
    reading: str  # or, if the analysis lacks chains, how to add them
    drawing: Callable[[], Figure] | None = None
    notes: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)  # the header first

    def figure(self, deferring: bool = False) -> Figure | None:
        with styled(deferring):
            return reinked(self.drawing()) if self.drawing else None


_Builder = Callable[[Summary], Iterator[Section]]
BUILDERS: dict[str, list[_Builder]] = defaultdict(list)  # by module


def section(builder: _Builder) -> _Builder:
    BUILDERS[builder.__module__].append(builder)
    return builder


def lacking(summary: Summary, flags: str = "", probes: bool = False) -> str:
    """Says why an analysis is missing, and what adds it: `graft run` with these `flags`, or else `graft probe`."""
    if summary.stratum_share and not summary.stratum:
        return "The stratum is empty, so there is nothing to analyse. A larger --limit or harder --data may fill it."
    if summary.unavailable and ("graft" in flags or probes or flags == "--scope all"):
        return "Unavailable: this needs the model's weights, which an endpoint does not give."
    if summary.audit and flags == "--scope all":
        return "This needs every arm on every problem, which an audit rules out. A new run with --scope all has them."
    if probes:
        return f"This needs probes that the run lacks. To add them: {probe_command('RUN', summary.resume_flags)}"
    command = resume_command("RUN", summary.resume_flags, *flags.split())
    return f"This needs chains that the run lacks. To add them: {command}"
