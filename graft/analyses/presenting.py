"""Gathers each analysis's words and figures, for the terminal and the page."""

from graft.analyses.advice import next_steps
from graft.analyses.base import Analysis, Summary, analyses
from graft.analyses.recovery.words import WHAT_IS_A_GRAFT, named_controls
from graft.report.section import Section


def sections(summary: Summary) -> list[Section]:
    return [section for analysis in analyses() for section in sections_of(analysis, summary)]


def sections_of(analysis: Analysis, summary: Summary) -> list[Section]:
    return [section for build in analysis.sections for section in build(summary)]


def brief(summary: Summary) -> list[str]:
    """Gives what fits on a page's first screen."""
    return [sentence for analysis in analyses() for sentence in analysis.brief(summary)]


def finding(summary: Summary) -> list[str]:
    """Gives the sentences that open every summary."""
    return [sentence for analysis in analyses() for sentence in analysis.findings(summary)]


def print_summary(summary: Summary, folder: str) -> None:
    from graft.report.terminal import print_report

    details = [part for analysis in analyses() for part in analysis.terminal(summary)]
    terms = (
        f"{WHAT_IS_A_GRAFT} A chain is one reply, and a block one layer. {named_controls(summary)} show what luck "
        "alone recovers; chance is what the same answers score against other problems' golds."
    )
    print_report([*finding(summary), *details], summary.warnings, terms, next_steps(summary, folder))
