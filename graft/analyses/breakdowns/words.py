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
        kinds = [kind for kind in groups[0].by_kind if any(group.by_kind[kind] for group in groups)]
        subject = name.replace("_", " ")
        rows = [[subject.capitalize(), "Problems", "Stratum", *map(kind_name, kinds)]]
        for group in groups:
            shares = group.stratum_share, *(group.by_kind[kind] for kind in kinds)
            rows.append([group.group, f"{group.problems:,}", *map(words.cell, shares)])
        reading = f"The stratum's share runs from {ends}. Lines are 95% intervals."
        yield Section(f"by_{name}", f"By {subject}", reading, partial(figures.by_group, groups), rows=rows)
