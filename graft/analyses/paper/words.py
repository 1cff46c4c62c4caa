"""The source paper's counts, beside the run's."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.paper.numbers import PaperResults
from graft.records import Estimate
from graft.report.section import Section
from graft.report.words import cell


def _counted(estimate: Estimate | None) -> str:
    return f"{estimate.hits:,} of {estimate.n:,}: {cell(estimate)}" if estimate else "not run"


def paper_section(summary: Summary) -> Iterator[Section]:
    if found := summary.of(PaperResults).paper:
        reading = f"Zhou et al. ran {found.model} on {found.data}. R_n is greedy and the first n − 1 grafts."
        notes = ["They grade by matching text, and graft by value."]
        if differs := ", ".join(found.differs).replace("_", " "):
            notes.append(f"This run differs from their protocol in {differs}; see --preset paper.")
        rows = [[row.measure.capitalize(), _counted(row.paper), _counted(row.run)] for row in found.rows]
        yield Section(
            "paper", "Beside the paper", reading, notes=notes, rows=[["Count", "The paper", "This run"], *rows]
        )
