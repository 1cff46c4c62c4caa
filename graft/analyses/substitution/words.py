"""What a swap does to coverage, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking_beyond_tenth, tenth_notes
from graft.analyses.substitution.numbers import SubstitutionResults
from graft.report.section import Section
from graft.report.words import higher_or_lower, percent, points


def substitution_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.substitution import figures

    title, found = "A graft in place of one sample", summary.of(SubstitutionResults).substitution
    if not found:
        yield Section.missing("substitution", title, lacking_beyond_tenth(summary, "--scope all"))
        return
    change = higher_or_lower(found[0].difference)
    reading = f"With {found[0].arm} in place of one sample, the share of problems with a right chain is {change}."
    notes = ["The other grafts need chains outside the stratum; --scope all adds them."] if len(found) == 1 else []
    notes += tenth_notes(summary)
    rows = [[row.arm, percent(row.samples), percent(row.substituted), points(row.difference)] for row in found]
    header = ["Graft", "Samples alone", "With the swap", "Change"]
    yield Section("substitution", title, reading, partial(figures.substitution, found), notes, [header, *rows])
