"""Voting and routing, in words."""

from collections.abc import Iterator

from graft.analyses.agreement.numbers import AgreementResults
from graft.analyses.base import Summary, tenth_notes
from graft.analyses.recovery.numbers import RecoveryResults
from graft.report.section import Section
from graft.report.words import interval, number, percent, points


def agreement_section(summary: Summary) -> Iterator[Section]:
    if not (found := summary.of(AgreementResults).agreement):
        return
    vote, errors = found.majority_vote, found.errors
    reading = f"The commonest answer of {summary.k} samples is right on {percent(vote.value)} ({interval(vote)})."
    overlaps = {
        "two samples": errors.samples,
        "a sample and greedy": errors.sample_and_greedy,
        "a sample and a graft": errors.sample_and_graft,
        "two grafts": errors.grafts,
    }
    if known := [f"{number(value, 2)} for {pair}" for pair, value in overlaps.items() if value is not None]:
        reading += f" The Jaccard index of two chains' errors is {', '.join(known)}."
    notes = []
    if errors.grafts is None and summary.of(RecoveryResults).recovery.grafts:
        notes.append("The grafts' part needs them on every problem; --scope all adds it.")
    notes += tenth_notes(summary)
    rows = [[p.name, percent(p.accuracy), percent(p.routed), p.against, points(p.difference)] for p in found.policies]
    header = ["Answer by", "Right", "Left to greedy", "Against", "Difference"]
    yield Section("agreement", "Voting and routing", reading, notes=notes, rows=[header, *rows] if rows else [])
