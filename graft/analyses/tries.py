"""What a list of tries recovers, alone and against another."""

from collections.abc import Sequence

from graft.analyses.table import Table
from graft.arms.base import Arm
from graft.records import Estimate
from graft.stats.proportions import ALPHA, mcnemar, share
from graft.stats.result import Result


class Paired(Result):
    """Grafts against a control, on the problems that have both."""

    n: int
    only_grafts: int
    only_control: int
    p: float  # exact two-sided McNemar


def recovered(stratum: Table, arms: Sequence[Arm]) -> Estimate | None:
    return share(stratum.solved(arms)[stratum.complete(arms)]) if arms else None


def versus(stratum: Table, grafts: Sequence[Arm], control: Sequence[Arm]) -> Paired | None:
    if not grafts or not control:
        return None
    both = stratum.complete([*grafts, *control])
    test = mcnemar(stratum.solved(grafts)[both], stratum.solved(control)[both])
    return Paired(test.n, test.only_first, test.only_second, test.p) if test else None


def holds(test: Paired, recounted: Paired | None) -> bool:
    """Whether a difference is still there, and the same way round, with stated answers alone."""
    if not recounted:
        return True
    same = (test.only_grafts > test.only_control) == (recounted.only_grafts > recounted.only_control)
    return same and recounted.p < ALPHA
