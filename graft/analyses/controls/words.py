"""What the further kinds of retry get for their tokens, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.controls.numbers import ControlResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.tries import holds
from graft.report.section import Section
from graft.report.words import cell, kind_name, number, p_value
from graft.stats.proportions import ALPHA


def spending_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.controls import figures

    if not (controls := summary.of(ControlResults).controls):
        return
    title = "What each retry gets for its tokens"
    every = summary.of(RecoveryResults).recovery.curves
    curves = {kind: points for kind, points in every.items() if points and points[0].tokens is not None}
    if not any(every[control.kind] for control in controls):
        yield Section.missing("spending", title, lacking(summary))
        return
    said, rows = [], [["Retry", "Problems", "Right", "Grafts, not it", "It, not grafts", "Holm", "Stated answers"]]
    for control in controls:
        test, name = control.against_grafts, kind_name(control.kind)
        pairs = (f"{test.only_grafts:,}", f"{test.only_control:,}") if test else ("–", "–")
        rows.append(
            [
                name,
                number(control.recovered.n if control.recovered else 0),
                cell(control.recovered),
                *pairs,
                p_value(control.p_holm),
                p_value(control.stated.p if control.stated else None),
            ]
        )
        if test and control.p_holm is not None and control.p_holm < ALPHA and holds(test, control.stated):
            said.append(f"{name} did {'better' if test.only_control > test.only_grafts else 'worse'} than grafts.")
    tested = any(control.against_grafts for control in controls)
    reading = (
        " ".join(said)
        or "These data show no other kind of retry to differ from grafts both with and without guessed answers."
        * tested
        or "Grafts have not been run."
    )
    notes = ["Each point adds a chain, counted at its whole length. The last has its 95% interval."]
    yield Section("spending", title, reading, partial(figures.spending, curves) if curves else None, notes, rows)


def warnings(summary: Summary) -> Iterator[str]:
    if not summary.of(RecoveryResults).recovery.has_run:  # so there are no new samples
        return
    if summary.imported and {"temperature", "top_p"} & set(summary.imported.unknown_settings):
        yield "The source's sampling settings are unknown, so new samples are unmatched with its own."
