"""Each problem's visits, and what they say of that problem. A visit is one problem at one training step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graft.analyses.data import RunData, once_per_run
from graft.records import Problem
from graft.stats.arrays import Floats, Mask
from graft.stats.changes import BLOCK, discoveries, fall_p_values
from graft.stats.rate_prior import Counts
from graft.stats.result import Result


class ProblemVisit(Result):
    step: int
    samples: int  # those that have a grade
    right_samples: int


@dataclass(frozen=True, eq=False)
class Visits:
    """The visits that have a graded sample. Each array has an item for each, sorted by problem and then by step."""

    problems: int
    row: Counts  # the problem's, in the run's table
    step: Counts
    samples: Counts
    right: Counts

    @cached_property
    def starts(self) -> Counts:
        """The problem in row `i` has the visits from `starts[i]` up to `starts[i + 1]`."""
        return np.searchsorted(self.row, np.arange(self.problems + 1))

    @cached_property
    def counts(self) -> Counts:
        """How many visits each problem has."""
        return np.diff(self.starts)

    @cached_property
    def number(self) -> Counts:
        """Each visit's place among its problem's, from 0."""
        return np.arange(len(self.row)) - self.starts[self.row]

    @cached_property
    def from_last(self) -> Counts:
        """How many visits of its problem follow each."""
        return self.counts[self.row] - 1 - self.number

    @cached_property
    def forgotten(self) -> Mask:
        """The problems that did worse at their last three visits than at some earlier three."""
        return discoveries(fall_p_values(self.starts, self.right, self.samples))

    @cached_property
    def improved(self) -> Mask:
        """The problems that did better at their last three visits than at some earlier three."""
        return discoveries(fall_p_values(self.starts, self.samples - self.right, self.samples))

    def first_where(self, chosen: Mask) -> Mask:
        """Marks each problem's first visit among the `chosen`."""
        visits = np.flatnonzero(chosen)
        is_first = np.zeros_like(chosen)
        is_first[visits[np.diff(self.row[visits], prepend=-1) > 0]] = True
        return is_first

    def accuracy(self, chosen: Mask) -> Floats:
        """Gives each problem's share of right samples over its `chosen` visits, or NaN if it has none."""
        right = np.bincount(self.row[chosen], self.right[chosen], self.problems)
        samples = np.bincount(self.row[chosen], self.samples[chosen], self.problems)
        return np.divide(right, samples, out=np.full(self.problems, np.nan), where=samples > 0)

    def steps_at(self, chosen: Mask) -> list[int | None]:
        """Gives each problem's step at its one `chosen` visit, or None if it has none."""
        steps = dict(zip(self.row[chosen].tolist(), self.step[chosen].tolist(), strict=True))
        return [steps.get(row) for row in range(self.problems)]


@once_per_run
def visits_of(run: RunData) -> Visits | None:
    """Leaves out twins. It is None unless the run is a history."""
    if not (history := run.history):
        return None
    rows = {problem.key: row for row, problem in enumerate(run.problems)}
    row = np.array([rows.get(key, -1) for key in history.keys], np.int64)[history.problem]
    kept = np.flatnonzero((row >= 0) & (history.samples > 0))
    kept = kept[np.argsort(row[kept], kind="stable")]
    return Visits(len(rows), row[kept], history.step[kept], history.samples[kept], history.right_samples[kept])


def problem_visits(run: RunData, problem: Problem) -> list[ProblemVisit]:
    """Gives one problem's visits in the order of their steps. There are none unless the run is a history."""
    if not run.history:
        return []
    counts = run.history.counts(problem.key)
    return list(map(ProblemVisit, counts.step.tolist(), counts.samples.tolist(), counts.right_samples.tolist()))


@once_per_run
def _columns(run: RunData) -> dict[str, list[object]]:
    if not (visits := visits_of(run)) or not run.history:
        return {}

    def shares(chosen: Mask) -> list[object]:
        accuracy = visits.accuracy(chosen)
        return list(np.where(np.isnan(accuracy), np.array(None), accuracy).tolist())

    # A verdict is of the last step at which a problem has any chain, graded or not.
    last_steps = dict(zip(run.history.keys, run.history.step[run.history.starts[1:] - 1].tolist(), strict=True))
    return {
        "visits": visits.counts.tolist(),
        "first_step": [*visits.steps_at(visits.number == 0)],
        "first_solved_step": [*visits.steps_at(visits.first_where(visits.right > 0))],
        "last_step": [last_steps[problem.key] for problem in run.problems],
        "first_accuracy": shares(visits.number == 0),
        "recent_accuracy": shares(visits.from_last < BLOCK),
        "improved": visits.improved.tolist(),
        "forgotten": visits.forgotten.tolist(),
    }


def history_columns(run: RunData, row: int) -> dict[str, object]:
    """Gives what a history adds to one problem's row of the export, and nothing for any other run."""
    return {name: column[row] for name, column in _columns(run).items()}
