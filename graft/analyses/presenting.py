"""Gathers each analysis's words and figures, in the order that the run's reader wants them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from graft.analyses.advice import next_steps
from graft.analyses.base import Analysis, Summary, analyses
from graft.analyses.causes import words as cause_words
from graft.analyses.history import words as history_words
from graft.analyses.recovery import words as recovery_words
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.source.words import verdict as disputed_verdict
from graft.analyses.steering import words as steering_words
from graft.analyses.steering.numbers import is_steering_run
from graft.report.section import Rows, Section
from graft.report.terms import Glossary

_SCREEN = 23  # lines, since a command adds one with the page's path
_DISAGREEMENTS = 4  # lines that `graft import` adds, if there are any


class Opening(NamedTuple):
    """What one kind of run puts first."""

    verdict: Callable[[Summary], str | None]
    table: Callable[[Summary], Rows]
    sections: tuple[str, ...]  # the overview goes before these, unless the first has a figure


_HISTORY = Opening(history_words.verdict, history_words.headline_rows, ("early_zeros", "training"))
_STEERING = Opening(steering_words.verdict, steering_words.headline_rows, ("steering",))
_RETRIES = Opening(recovery_words.verdict, recovery_words.headline_rows, ("recovery",))
_ZEROS = Opening(cause_words.verdict, cause_words.headline_rows, ("causes", "disagreements"))


def _opening(summary: Summary) -> Opening:
    recovery = summary.of(RecoveryResults).recovery
    if disputed_verdict(summary):
        return _ZEROS._replace(verdict=disputed_verdict, sections=("disagreements", "causes"))
    if summary.is_history:
        return _HISTORY
    if is_steering_run(summary) or steering_words.verdict(summary):
        return _STEERING
    if recovery.grafts or (recovery.has_run and not summary.imported):
        return _RETRIES
    return _ZEROS


def sections(summary: Summary) -> list[Section]:
    """Gives every section in the page's order. The first has a figure."""
    found = {section.name: section for analysis in analyses() for section in sections_of(analysis, summary)}
    names = [name for name in _opening(summary).sections if name in found and found[name].shown == "in turn"]
    if not names or not found[names[0]].drawing:
        names.insert(0, "overview")
    first = [replace(found.pop(name), shown="first") for name in names]
    return [*first, *found.values()]


def sections_of(analysis: Analysis, summary: Summary) -> list[Section]:
    found = [section for build in analysis.sections for section in build(summary)]
    # The reader of a log or of doses did not ask about grafts, and is not told what they would have shown.
    is_ungrafted_import = summary.imported and not summary.of(RecoveryResults).recovery.grafts
    if analysis.is_about_grafts and (is_ungrafted_import or is_steering_run(summary)):
        return [replace(section, shown="never") if section.shown == "as missing" else section for section in found]
    return found


def verdict(summary: Summary) -> str:
    """Gives the whole finding in a line or two."""
    said = _opening(summary).verdict(summary) or cause_words.verdict(summary)
    return f"This run is unfinished. {said}" if summary.is_unfinished and not summary.imported else said


def about(summary: Summary) -> Glossary:
    """Gives what explains one page's terms to a newcomer."""
    return Glossary()


def headline_rows(summary: Summary) -> Rows:
    """Gives the run's main table, with its header first."""
    return _opening(summary).table(summary)


def brief(summary: Summary) -> list[str]:
    """Gives what fits on a page's first screen."""
    return [sentence for analysis in analyses() for sentence in analysis.brief(summary)]


def finding(summary: Summary) -> list[str]:
    """Gives the findings in full."""
    return [sentence for analysis in analyses() for sentence in analysis.findings(summary)]


def print_summary(summary: Summary, folder: str) -> None:
    from graft.report.terminal import Screen, print_screen

    screen = Screen(
        verdict=verdict(summary),
        sentences=[sentence for analysis in analyses() for sentence in analysis.terminal(summary)],
        rows=headline_rows(summary),
        warnings=summary.warnings,
        steps=next_steps(summary, folder),
    )
    has_disagreements = summary.imported and summary.imported.disagreements
    print_screen(screen, _SCREEN - _DISAGREEMENTS if has_disagreements else _SCREEN)
