"""The fit of success rates, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.rates.numbers import RateResults
from graft.report.section import Section
from graft.report.words import count, number, p_value, percent


def rates_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.rates import figures

    if not (fit := summary.of(RateResults).rates) or not sum(fit.observed):
        return
    zero = fit.alpha / (fit.alpha + fit.beta + summary.k)
    reading = (
        f"A problem with none of {count(summary.k, 'sample')} right is solved by about {percent(zero)} of samples."
    )
    quality = "There are too few counts to test the fit"
    if fit.p is not None:
        quality = (
            f"The fit is {'poor' if fit.poor else 'adequate'}: it misplaces {percent(fit.misplaced)} of the problems"
        )
        quality += f" ({p_value(fit.p)})"
    notes = [f"Each problem's rate is its posterior mean under Beta({fit.alpha:.2f}, {fit.beta:.2f})."]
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
        f"{reading} {quality}.",
        partial(figures.fit, fit),
        notes,
        [header, *rows],
    )


def warnings(summary: Summary) -> Iterator[str]:
    results = summary.of(RateResults)
    if results.rates and results.rates.poor:
        yield "The beta-binomial fits the counts of right samples poorly, so each problem's rate is only rough."
