"""Gathers each analysis's words and figures, for the terminal and the page."""

from graft.analyses.advice import next_steps
from graft.analyses.base import Analysis, Summary, analyses
from graft.analyses.history import words as history_words
from graft.analyses.recovery import words as recovery_words
from graft.analyses.steering import words as steering_words
from graft.analyses.steering.numbers import is_steering_run
from graft.report.section import Rows, Section


def sections(summary: Summary) -> list[Section]:
    return [section for analysis in analyses() for section in sections_of(analysis, summary)]


def sections_of(analysis: Analysis, summary: Summary) -> list[Section]:
    return [section for build in analysis.sections for section in build(summary)]


def verdict(summary: Summary) -> str:
    """Gives the whole finding in a line."""
    return history_words.verdict(summary) or steering_words.verdict(summary) or recovery_words.verdict(summary)


def about(summary: Summary) -> str:
    """Says to a newcomer what the run did to the model."""
    if summary.is_history:
        return history_words.WHAT_IS_A_HISTORY
    return steering_words.WHAT_IS_STEERING if is_steering_run(summary) else recovery_words.WHAT_IS_A_GRAFT


def headline_rows(summary: Summary) -> Rows:
    """Gives the run's main table, with its header first."""
    tables = [*history_words.terminal(summary), *steering_words.terminal(summary)]
    return tables[0] if tables else recovery_words.recovery_rows(summary)


def brief(summary: Summary) -> list[str]:
    """Gives what fits on a page's first screen."""
    return [sentence for analysis in analyses() for sentence in analysis.brief(summary)]


def finding(summary: Summary) -> list[str]:
    """Gives the sentences that open every summary."""
    return [sentence for analysis in analyses() for sentence in analysis.findings(summary)]


def print_summary(summary: Summary, folder: str) -> None:
    from graft.report.terminal import print_report

    details = [part for analysis in analyses() for part in analysis.terminal(summary)]
    terms = about(summary) if summary.is_history else f"{about(summary)} A chain is one reply, and a block one layer."
    if not is_steering_run(summary) and not summary.is_history:
        terms += (
            f" {recovery_words.named_controls(summary)} show what luck alone recovers; chance is what the same "
            "answers score against other problems' golds."
        )
    print_report([*finding(summary), *details], summary.warnings, terms, next_steps(summary, folder))
