"""The sentences that open every summary."""

from graft.report import twin_words, words
from graft.stats.summary import Summary


def finding(summary: Summary) -> list[str]:
    return [*words.finding(summary), *(twin_words.finding(summary.fragility) if summary.fragility else ())]
