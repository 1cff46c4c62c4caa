"""The stratum and its recovery, for each subject and level."""

import re
from collections.abc import Sequence

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.recovery.headline import ByKind, headline
from graft.analyses.table import Table
from graft.arms.design import Design
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.result import Result


class _Group(Result):
    group: str
    problems: int
    stratum_share: Estimate | None


class Breakdown(ByKind, _Group):
    """The headline, for the problems of one group."""


def breakdown(table: Table, design: Design, rated: Mask, labels: Sequence[str]) -> list[Breakdown]:
    def naturally(label: str) -> list[tuple[int, str]]:
        return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", label)]

    column, rows = np.array(labels), []
    for label in sorted(set(labels), key=naturally):
        part = headline(table.rows(column == label), design, rated[column == label])
        rows.append(Breakdown(label, part.problems, part.stratum_share, part.recovery.by_kind))
    return rows


class BreakdownResults(Result):
    breakdowns: dict[str, list[Breakdown]]


def compute(run: RunData) -> BreakdownResults:
    groupings = run.groupings.items()
    return BreakdownResults({name: breakdown(run.table, run.counted, run.rated, labels) for name, labels in groupings})


def group_records(summary: Summary) -> Records:
    return [row for by, groups in summary.of(BreakdownResults).breakdowns.items() for row in records(groups, by=by)]
