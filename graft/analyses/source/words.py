"""Says so, where the grades are an imported log's own, or where graft and the log disagree on most."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.source.numbers import Disputed, SourceResults
from graft.report.section import Section
from graft.report.words import count, percent


def disagreeing(found: Disputed) -> str:
    differing = found.only_source + found.only_graft
    return f"graft and the source disagree on most grades: {differing:,} of {count(found.chains, 'chain')}."


def verdict(summary: Summary) -> str | None:
    """Gives the line that comes before any finding, if most grades are in dispute."""
    disputed = summary.of(SourceResults).disputed
    return disagreeing(disputed) if disputed and disputed.most else None


def _whose_fault(found: Disputed) -> str:
    return (
        f"Only the source calls {found.only_source:,} right, and only graft {found.only_graft:,}. One of the two "
        "misreads the golds or the answers, so read disagreements.jsonl before you trust any number here."
    )


def _whose_grades(results: SourceResults) -> Iterator[str]:
    if results.source_grades:
        right = "1" if results.reward_threshold is None else f"at least {results.reward_threshold:g}"
        yield f"The imported chains' grades are the log's own: a reward of {right} is right. graft checked none."


def brief(summary: Summary) -> Iterator[str]:
    yield from _whose_grades(summary.of(SourceResults))
    disputed = summary.of(SourceResults).disputed
    if disputed and disputed.most:
        yield _whose_fault(disputed)


def findings(summary: Summary) -> Iterator[str]:
    yield from _whose_grades(summary.of(SourceResults))
    disputed = summary.of(SourceResults).disputed
    if disputed and disputed.most:
        yield f"{disagreeing(disputed)} {_whose_fault(disputed)}"


def disagreements_section(summary: Summary) -> Iterator[Section]:
    found = summary.of(SourceResults).disputed
    if not found or not (differing := found.only_source + found.only_graft):
        return
    reading = (
        f"They differ on {differing:,} of {count(found.chains, 'imported chain')} "
        f"({percent(differing / found.chains)}). Every number on this page uses graft's grades."
    )
    rows = [
        ["Called right by", "Chains"],
        ["The source alone", f"{found.only_source:,}"],
        ["graft alone", f"{found.only_graft:,}"],
    ]
    notes = ["disagreements.jsonl lists each with its answer and gold. The problems can be filtered by them."]
    yield Section("disagreements", "Where graft and the source disagree", reading, notes=notes, rows=rows)
