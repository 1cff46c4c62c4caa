"""How many samples a problem takes to its first success."""

import numpy as np
from numpy.typing import NDArray

from graft.records import Estimate
from graft.stats.proportions import share
from graft.stats.result import Result
from graft.stats.table import NONE, RIGHT, WRONG, Mask, Table


class Tries(Result):
    n: int
    solved: int
    censored: int
    median: int | None
    solved_by_try: list[float]
    wrong_stated_as_final: Estimate | None


class ProblemTries(Result):
    id: str
    tries: int
    censored: bool


class ListedTries(Tries):
    problems: list[ProblemTries]


def first_success(table: Table) -> tuple[NDArray[np.int_], Mask]:
    """Each problem's tries, and whether the last succeeded. An unknown sample ends the count, as running out does."""
    results = np.pad(table.result[:, table.columns(table.samples)], [(0, 0), (0, 1)], constant_values=-1)
    misses = (results == WRONG).argmin(1)
    solved = results[np.arange(len(results)), misses] == RIGHT
    return misses + solved, solved


def tries(table: Table) -> Tries | None:
    taken, solved = first_success(table)
    if not taken.any():
        return None
    at_risk = np.bincount(taken)[:0:-1].cumsum()[::-1]
    by_try = 1 - np.cumprod(1 - np.bincount(taken, solved)[1:] / at_risk)  # Kaplan-Meier
    columns = table.columns(table.samples)
    wrong, committed = table.result[:, columns] == WRONG, (table.answer != NONE) & (table.explicit | ~table.cut_off)
    median = int(np.argmax(by_try >= 0.5 - 1e-12)) + 1 if by_try[-1] >= 0.5 - 1e-12 else None
    n, hits = int((taken > 0).sum()), int(solved.sum())
    return Tries(n, hits, n - hits, median, by_try.tolist(), share(committed[:, columns][wrong]))
