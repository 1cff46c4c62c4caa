"""The stratum by subject and level, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.breakdowns.numbers import BreakdownResults
from graft.report import words
from graft.report.section import Section
from graft.report.words import kind_name, percent


def breakdown_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.breakdowns import figures

    for name, groups in summary.of(BreakdownResults).breakdowns.items():
        if not (known := sorted((g.stratum_share.rate, i) for i, g in enumerate(groups) if g.stratum_share)):
            continue
        ends = " to ".join(f"{percent(rate)} ({groups[i].group})" for rate, i in (known[0], known[-1]))
        rows = [[name.capitalize(), "Problems", "Stratum", *map(kind_name, groups[0].by_kind)]] + [
            [g.group, f"{g.problems:,}", *map(words.cell, (g.stratum_share, *g.by_kind.values()))] for g in groups
        ]
        reading = f"The stratum's share runs from {ends}. Lines are 95% intervals."
        yield Section(f"by_{name}", f"By {name}", reading, partial(figures.by_group, groups), rows=rows)
