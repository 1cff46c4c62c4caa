"""What each problem's chains say about it."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from graft.design import GREEDY, Design
from graft.stats.proportions import ALPHA
from graft.stats.table import WRONG, Table

Verdict = Literal["solved", "recovered", "unsolved", "incomplete"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def verdicts(table: Table, design: Design) -> NDArray[np.str_]:
    in_stratum = table.failed(design.samples)
    cases = [table.solved(design.samples), in_stratum & table.solved(table.tries), table.failed(design.arms)]
    return np.select(cases, VERDICTS[:3], VERDICTS[3])


def success_bound(table: Table) -> NDArray[np.float64]:
    """The one-sided 95% upper bound on the sampling success rate of a problem whose samples all missed."""
    misses = (table.result[:, table.columns([arm for arm in table.arms if arm.kind == "sample"])] == WRONG).sum(1)
    return np.asarray(np.where(misses > 0, 1 - ALPHA ** (1 / np.maximum(misses, 1)), 1.0))


def recovered_by(table: Table, design: Design) -> dict[str, int]:
    """Each unreached problem once: under greedy if that solves it, else under the kinds of arm that do."""
    kinds = {"grafts": "graft", "resample": "sample", "branch": "branch"}
    kinds |= {arm.kind: arm.kind for arm in table.arms if arm.kind in ("fork", "hot")}
    hits = {name: table.solved([arm for arm in table.arms if arm.kind == kind]) for name, kind in kinds.items()}
    in_stratum, greedy, how_many = table.failed(design.samples), table.solved([GREEDY]), sum(hits.values())
    groups = {
        "greedy": greedy,
        **{name: hit & ~greedy & (how_many == 1) for name, hit in hits.items()},
        "several": ~greedy & (how_many > 1),
    }
    return {name: int((group & in_stratum).sum()) for name, group in groups.items()}
