"""What ranking by disagreement finds, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking_beyond_tenth, tenth_notes
from graft.analyses.label_free.numbers import LabelFreeResults
from graft.report.section import Section
from graft.report.words import number, percent


def lift_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.label_free import figures

    title, found = "Finding them without golds", summary.of(LabelFreeResults).label_free
    if not found or found.budgets[1].stratum_lift is None:
        flag = "--k 2" if summary.k < 2 else f"--audit {summary.stratum}" if summary.audit else "--scope all"
        yield Section.missing("lift", title, lacking_beyond_tenth(summary, flag))
        return
    tenth = found.budgets[1]
    reading = f"The top tenth by disagreement holds stratum problems at {tenth.stratum_lift:.1f}× the base rate"
    reading += f", and the {found.targets:,} that grafts get right at {tenth.lift:.1f}×." if found.targets else "."
    rows = [
        [f"{b.percent}%", percent(b.precision), percent(b.recall), number(b.lift, 2), number(b.stratum_lift, 2)]
        for b in found.budgets[:3]
    ]
    header = ["Top", "Precision", "Recall", "Lift", "Lift for the stratum alone"]
    yield Section("lift", title, reading, partial(figures.lift, found.budgets), tenth_notes(summary), [header, *rows])
