"""The fit of success rates, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.rates.numbers import RateResults
from graft.report.section import Section
from graft.report.words import count, number, percent


def rates_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.rates import figures

    if not (fit := summary.of(RateResults).rates) or not sum(fit.observed):
        return
    reading = (
        f"A problem with none of {count(summary.k, 'sample')} right is solved by about {percent(fit.stratum_rate)} "
        f"of samples. The fit misplaces {percent(fit.misplaced)} of the problems."
    )
    notes = ["Each problem's rate is its posterior mean, under one prior that can have peaks near 0 and 1."]
    if summary.tenth is not None:
        notes.append("The fit uses every problem, and the counts only those that --sequential gives every sample.")
    rows = [
        [str(j), f"{seen:,}", number(due, 1)]
        for j, (seen, due) in enumerate(zip(fit.observed, fit.expected, strict=True))
    ]
    header = ["Right samples", "Problems", "By the fit"]
    yield Section(
        "rates",
        "How likely each problem is",
        reading,
        partial(figures.fit, fit),
        notes,
        [header, *rows],
    )
