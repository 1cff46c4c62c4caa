"""What each problem's chains say about it."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from graft.analyses.table import Table
from graft.arms.base import Arm
from graft.arms.design import Design

Verdict = Literal["solved", "recovered", "unsolved", "incomplete"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def verdicts(table: Table, design: Design, asked: Sequence[Arm] | None = None) -> NDArray[np.str_]:
    """A problem is unsolved once all the arms that were `asked` for are wrong. Those are the design's, by default."""
    solved = table.solved(design.samples)
    recovered = table.failed(design.samples) & table.solved(table.tries)
    unsolved = table.failed(asked or design.arms)
    return np.select([solved, recovered, unsolved], VERDICTS[:3], VERDICTS[3])
