"""Whether being told helps, in words."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.conversation.numbers import Conversation, ConversationResults
from graft.report.section import Section
from graft.report.words import cell, count, p_value
from graft.stats.proportions import ALPHA


def conversation_answer(found: Conversation) -> str:
    at, wins, losses = found.by_try[found.tries - 1], found.only_conversation, found.only_afresh
    unknown = f" Left out for a turn that is unknown: {count(found.unknown, 'problem')}." if found.unknown else ""
    if found.tries == 1:
        solved = cell(found.by_try[-1].conversation)
        return f"Told when it is wrong, it solves {solved}. A higher --k adds a control.{unknown}"
    reading = (
        "the data cannot tell them apart" if found.p >= ALPHA else f"being told {'helps' if wins > losses else 'hurts'}"
    )
    return (
        f"In {found.tries} tries, one conversation that is told each verdict solves {cell(at.conversation)}, and fresh "
        f"samples {cell(at.afresh)}: {reading} ({p_value(found.p)}).{unknown}"
    )


def conversation_section(summary: Summary) -> Iterator[Section]:
    if found := summary.of(ConversationResults).conversation:
        rows = [[str(row.tries), cell(row.conversation), cell(row.afresh)] for row in found.by_try]
        notes = ["Both start from the same first sample. A later turn has heard a verdict, so it is no retry."]
        header, reading = ["Tries", "In one conversation", "Afresh"], conversation_answer(found)
        yield Section("conversation", "Does being told help?", reading, notes=notes, rows=[header, *rows])


def terminal(summary: Summary) -> Iterator[str]:
    if found := summary.of(ConversationResults).conversation:
        yield conversation_answer(found)
