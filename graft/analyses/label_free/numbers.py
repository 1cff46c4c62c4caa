"""Finding recoverable problems without golds, by how much three cheap chains disagree."""

import numpy as np
from numpy.typing import NDArray

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.table import NONE, Table
from graft.arms.design import GRAFTS, Design
from graft.arms.greedy import GREEDY
from graft.stats.arrays import Mask
from graft.stats.proportions import wilson
from graft.stats.ranking import expected_hits
from graft.stats.result import Result

PERCENTS = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)


class Budget(Result):
    """The top `percent` of the ranking. The rates are None where there is nothing to find."""

    percent: int
    precision: float
    recall: float | None
    lift: float | None
    stratum_lift: float | None
    problems: float | None = None  # in that part of the ranking; ties make it a fraction
    lift_low: float | None = None  # these four are 95% intervals
    lift_high: float | None = None
    stratum_lift_low: float | None = None
    stratum_lift_high: float | None = None


class Ranking(Result):
    n: int
    targets: int  # in the stratum and recovered by the headline's grafts
    budgets: list[Budget]


def distinct_answers(answers: NDArray[np.int32]) -> NDArray[np.int_]:
    """Per row; each missing answer is distinct from all others."""
    ordered = np.sort(answers, axis=1)
    return np.asarray(1 + ((ordered[:, 1:] != ordered[:, :-1]) | (ordered[:, 1:] == NONE)).sum(1))


def label_free(table: Table, design: Design, rated: Mask) -> Ranking | None:
    ladder, in_stratum = design.compared[GRAFTS], table.failed(design.samples)
    usable = table.complete([*design.samples, GREEDY]) & (~in_stratum | table.complete(ladder))
    # An audit knows the target for part of the stratum only, which would thin the stratum out of the ranking.
    if design.k < 2 or not ladder or (in_stratum & ~rated).any() or not table.represents(usable, design.samples):
        return None
    scores = distinct_answers(table.answer[usable][:, table.columns([GREEDY, *design.samples[:2]])])
    stratum, targets = in_stratum[usable], (in_stratum & table.solved(ladder))[usable]
    budgets = []
    for percent in PERCENTS:
        size = len(scores) * percent / 100
        hits = expected_hits(scores, targets, size)
        recall = hits / int(targets.sum()) if targets.any() else None
        stratum_lift = expected_hits(scores, stratum, size) / size / float(stratum.mean()) if stratum.any() else None
        lift = recall and recall * 100 / percent
        bounds = *_bounds(lift, int(targets.sum()), percent), *_bounds(stratum_lift, int(stratum.sum()), percent)
        budgets.append(Budget(percent, hits / size, recall, lift, stratum_lift, size, *bounds))
    return Ranking(len(scores), int(targets.sum()), budgets)


def _bounds(lift: float | None, targets: int, percent: int) -> tuple[float | None, float | None]:
    """A lift is the share of the targets that are found, over the share of problems taken, so it has that interval."""
    if lift is None or percent == 100:
        return lift, lift
    taken = percent / 100
    found = wilson(round(lift * taken * targets), targets)
    assert found
    return found.low / taken, found.high / taken


class LabelFreeResults(Result):
    label_free: Ranking | None


def compute(run: RunData) -> LabelFreeResults:
    rows = run.fully_sampled
    return LabelFreeResults(label_free(run.table.rows(rows), run.counted, run.rated[rows]))


def budget_records(summary: Summary) -> Records:
    found = summary.of(LabelFreeResults).label_free
    return records(found.budgets if found else None)
