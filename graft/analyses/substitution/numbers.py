"""Is one of the k samples better spent on a graft?"""

from collections.abc import Iterator

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.table import RIGHT, UNKNOWN, WRONG, Table
from graft.arms.base import Arm
from graft.arms.design import GRAFTS, Design
from graft.arms.graft import GraftArm
from graft.arms.needs import Group, Need
from graft.stats import bootstrap
from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval
from graft.stats.result import Result


class Substitution(Result):
    arm: str
    n: int
    samples: float  # coverage of k samples
    substituted: float  # of k - 1 samples and the graft, averaged over the sample dropped
    difference: Interval


def substitution(table: Table, design: Design, arm: Arm, rated: Mask, seed: int = 0) -> Substitution | None:
    """The swap gains where no sample is right, and can lose only where just one is.

    Each group's rate comes from its problems that have the graft, so an audit or a missing chain tilts nothing.
    """
    decided, right = table.complete(design.samples), table.right(design.samples).sum(1)
    result = np.where((right == 0) & ~rated, UNKNOWN, table.result[:, table.columns([arm])[0]])
    groups = [[int((decided & (right == r) & (result == v)).sum()) for v in (RIGHT, WRONG, UNKNOWN)] for r in (0, 1)]
    n = int(decided.sum())
    if not any(hit + miss for hit, miss, _ in groups) or any(lack and not hit + miss for hit, miss, lack in groups):
        return None

    def difference(counts: Floats) -> Floats:
        none, one = counts[:, :3], counts[:, 3:6]
        gained = none.sum(1) * none[:, 0] / np.maximum(none[:, :2].sum(1), 1)
        lost = one.sum(1) * one[:, 1] / np.maximum(one[:, :2].sum(1), 1) / design.k
        return np.asarray((gained - lost) / n)

    change = bootstrap.from_counts([*groups[0], *groups[1], int((decided & (right > 1)).sum())], difference, seed)
    coverage = float((right[decided] > 0).mean())
    return Substitution(arm.name, n, coverage, coverage + change.value, change)


def substitutions(table: Table, design: Design, rated: Mask, seed: int = 0) -> list[Substitution]:
    """For each graft at the first layer that has the chains, `avg` first."""
    arms = dict.fromkeys([*substitutes(design), *design.ladders[GRAFTS][1:]])
    return [found for arm in arms if (found := substitution(table, design, arm, rated, seed))]


def substitutes(design: Design) -> list[GraftArm]:
    """Gives the graft that also runs where just one sample is right, so that substitution is unbiased."""
    at_first_spot = design.graft_arms[: len(design.study.grafts)]
    return [arm for arm in at_first_spot if arm.edit.graft in ("avg", "avg-rest")]


def needs(design: Design) -> Iterator[Need]:
    yield Need(Group.ONE_RIGHT, substitutes(design))


class SubstitutionResults(Result):
    substitution: list[Substitution] | None


def compute(run: RunData) -> SubstitutionResults:
    rows = run.fully_sampled
    return SubstitutionResults(substitutions(run.table.rows(rows), run.counted, run.rated[rows], run.seed) or None)


def substitution_records(summary: Summary) -> Records:
    return records(summary.of(SubstitutionResults).substitution)
