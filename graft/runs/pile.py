"""What a curator asks of each problem: why it failed, and how likely it really is."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft.arms.design import Design
from graft.problems.golds import is_unreadable
from graft.records import Problem
from graft.stats.causes import causes, majority_sample
from graft.stats.rates import RateFit, fit_rates, posterior
from graft.stats.table import NONE, Table
from graft.store.ledger import Ledger


class Triage:
    def __init__(self, problems: Sequence[Problem], ledger: Ledger, table: Table, design: Design) -> None:
        self.problems, self.ledger, self.table, self.design = problems, ledger, table, design

    @cached_property
    def causes(self) -> NDArray[np.str_]:
        checked, unreadable = bool(self.ledger.rules.checker_id), cache(is_unreadable)
        stratum = zip(self.problems, self.table.failed(self.design.samples) & (not checked), strict=True)
        faulty = np.array([hard and unreadable(problem.gold, problem.options) for problem, hard in stratum], bool)
        return causes(self.table, self.design, faulty, checked)

    @cached_property
    def fit(self) -> RateFit | None:
        return fit_rates(self.table, self.design)

    @cached_property
    def _columns(self) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
        return majority_sample(self.table, self.design), np.stack(posterior(self.table, self.fit), 1)

    def of(self, row: int) -> dict[str, Any]:
        """The columns of one problem."""
        (samples, rates), key, cause, answer = self._columns, self.problems[row].key, str(self.causes[row]), None
        if cause and samples[row] != NONE:
            grade = self.ledger.grade(key, self.ledger.entries[key][f"sample:{samples[row]}"])
            answer = grade.answer if grade else None
        rate, low, high = (None if value != value else value for value in rates[row].tolist())
        return {"cause": cause or None, "majority_answer": answer, "rate": rate, "rate_low": low, "rate_high": high}
