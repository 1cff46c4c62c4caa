"""Frail-π beside its baselines."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.fragility.numbers import FragilityResults
from graft.analyses.fragility.predictor.scores import Evaluation
from graft.analyses.fragility.rewording import MEASURES
from graft.report import words
from graft.report.privacy import name_of
from graft.report.section import Section
from graft.report.words import count, percent

_TITLE = "Can fragility be predicted?"


def predictor_section(summary: Summary) -> Iterator[Section]:
    if found := summary.of(FragilityResults).fragility:
        missing = Section.missing("predictor", _TITLE, "graft predict RUN trains and scores a predictor.")
        yield described(found.predictor) if found.predictor else missing


def described(found: Evaluation) -> Section:
    from graft.analyses.fragility.figures import rankers

    own = found.rankers[0].spearman
    reading = (
        f"On {count(found.n, 'held-out problem')}, Frail-π ({name_of(found.featuriser)}) ranks CCD at a Spearman of "
    )
    reading += words.signed(own) + ("." if own and own.low > 0 else ", which is no evidence of skill.")
    if beyond := next((row.spearman for row in found.rankers if row.ranker == "frail_pi_beyond_reroll"), None):
        shown = "so it finds more than hardness" if beyond.low > 0 else "so it may only be finding hard problems"
        reading += (
            f" It ranks what twins lose beyond a re-roll at {words.signed(beyond)}"
            + f", {shown}" * bool(beyond.low > 0 or (own and own.low > 0))
            + "."
        )
    notes = [
        *(
            f"Scored on {count(row.n, 'problem')} that {name_of(row.model or row.run)} solves, "
            f"it ranks that solver's CCD at "
            f"{words.signed(row.spearman)}, and beyond a re-roll at {words.signed(row.beyond_reroll)}."
            for row in found.transfer or ()
        ),
        f"Recall is of the {count(found.fragile, 'fragile problem')}, in the top {percent(found.recall.budget)}: "
        f"{percent(found.recall.random)} at random, and {percent(found.recall.oracle)} for an oracle.",
        f"The reliability ceiling is {words.number(found.ceiling, 2)}.",
    ]
    if found.unavailable:
        notes.append(f"Unknown or constant here: {', '.join(MEASURES[name].lower() for name in found.unavailable)}.")
    rows = [["Ranker", "Spearman", "SD over seeds", "Over the ceiling", "Recall"]] + [
        [
            MEASURES[r.ranker],
            words.signed(r.spearman),
            words.number(r.sd, 2),
            words.number(r.over_ceiling, 2),
            percent(r.recall),
        ]
        for r in found.rankers
    ]
    drawing = partial(rankers, {row.ranker: row.spearman for row in found.rankers}, found.ceiling)
    return Section("predictor", _TITLE, reading, drawing, notes, rows)
