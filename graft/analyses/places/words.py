"""Grafts at other places, and states lent by another prompt."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.places.numbers import PlaceResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.recovery.words import held_out
from graft.report.section import Section
from graft.report.words import cell, count, p_value
from graft.stats.proportions import ALPHA


def places_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.places import figures

    results = summary.of(PlaceResults)
    if not results.interventions or not (cells := results.interventions.places):
        return
    title, recovery = "By block and place", summary.of(RecoveryResults).recovery
    if not any(row.grafts for row in cells):
        yield Section.missing("places", title, lacking(summary))
        return
    chosen = [held_out(kind, best) for kind, best in recovery.best.items() if best and kind == "place"]
    reading = " ".join([f"What greedy and {count(recovery.chains - 1, 'graft')} get right at each place.", *chosen])
    notes = [
        "The darkest of many cells is partly luck, so trust the held-out figure. "
        "A star marks a place that over half of the prompts or chains lack."
    ]
    rows = [["Block", "Place", "Right", "Against samples (Holm)", "Not applied"]] + [
        [
            str(row.layer),
            figures.label(row),
            cell(row.grafts),
            p_value(row.p_holm),
            f"{row.not_applied:,} of {row.chains:,}",
        ]
        for row in cells
    ]
    yield Section("places", title, reading, partial(figures.block_by_place, cells, recovery.resample), notes, rows)


def donors_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(PlaceResults)
    if not results.interventions or not (found := results.interventions.donors):
        return
    if not any(row.twin for row in found):
        reading = "No stratum problem has both a twin that greedy solves and an unrelated donor."
    elif apart := [row.arm for row in found if row.p_holm is not None and row.p_holm < ALPHA]:
        reading = f"A solved twin's state differs in effect from an unrelated problem's for {', '.join(apart)}."
    else:
        reading = "These data cannot tell a solved twin's state from an unrelated problem's."
    notes = ["Only problems on which both were applied count. The gold chose the twin, so this is not label-free."]
    rows = [[r.arm, f"{r.twin.n if r.twin else 0:,}", cell(r.twin), cell(r.other), p_value(r.p_holm)] for r in found]
    header = ["Arm", "Problems", "Twin's state", "Another problem's", "Holm"]
    yield Section("donors", "States from another prompt", reading, notes=notes, rows=[header, *rows])
