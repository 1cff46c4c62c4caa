"""Says so, where graft and an imported log disagree on most grades."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.source.numbers import Disputed, SourceResults
from graft.report.words import count


def disagreeing(found: Disputed) -> str:
    differing = found.only_source + found.only_graft
    return f"graft and the source disagree on most grades: {differing:,} of {count(found.chains, 'chain')}."


def _whose_fault(found: Disputed) -> str:
    return (
        f"Only the source calls {found.only_source:,} right, and only graft {found.only_graft:,}. One of the two "
        "misreads the golds or the answers, so read disagreements.jsonl before you trust any number here."
    )


def brief(summary: Summary) -> Iterator[str]:
    disputed = summary.of(SourceResults).disputed
    if disputed and disputed.most:
        yield _whose_fault(disputed)


def findings(summary: Summary) -> Iterator[str]:
    disputed = summary.of(SourceResults).disputed
    if disputed and disputed.most:
        yield f"{disagreeing(disputed)} {_whose_fault(disputed)}"
