"""All that a run knows of each problem, for the page."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graft.analyses.causes.numbers import Cause, cause_columns
from graft.analyses.data import RunData
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.rates.numbers import rate_columns, success_bound
from graft.analyses.source.numbers import source_grades_of
from graft.records import Chain, Grade, Problem
from graft.report.privacy import without_paths

Chains = Sequence[tuple[Chain, Grade | None]]


@dataclass(frozen=True)
class ProblemDetails:
    family: Sequence[tuple[Problem, Chains, Mapping[str, bool]]]  # itself, then its twins, with the source's grades
    tries: Collection[str]  # the arms that can recover it
    bound: float
    cause: Cause | None
    majority: str | None
    rate: tuple[float, float, float] | None
    ccd: float  # this and the next may be NaN
    misses: float
    fragile: bool


class ProblemReader:
    def __init__(self, run: RunData) -> None:
        self.run = run
        self.bounds = success_bound(run.table).tolist()
        self.tries = {arm.name for arm in run.table.tries}
        self.twins: dict[str | None, list[Problem]] = defaultdict(list)
        for twin in run.twins:
            self.twins[twin.twin_of].append(twin)

    def _shown(self, answer: str | None) -> str | None:
        """A checker may give any text as the answer, such as a traceback."""
        return without_paths(answer) if answer and self.run.header.checker else answer

    def _chains(self, problem: Problem) -> Chains:
        graded = self.run.chains_of(problem)
        return [(chain, grade and replace(grade, answer=self._shown(grade.answer))) for chain, grade in graded]

    def of(self, row: int) -> ProblemDetails:
        run = self.run
        problem = run.problems[row]
        fragility = fragility_of(run)
        facts = problem_facts(run, row)
        family = [problem, *self.twins[problem.id]]
        return ProblemDetails(
            family=[(member, self._chains(member), source_grades_of(run).get(member.id, {})) for member in family],
            tries=self.tries,
            bound=self.bounds[row],
            cause=facts["cause"],
            majority=self._shown(facts["majority_answer"]),
            rate=None if facts["rate"] is None else (facts["rate"], facts["rate_low"], facts["rate_high"]),
            ccd=float(fragility.ccd[row]) if fragility else float("nan"),
            misses=float(fragility.misses[row]) if fragility else float("nan"),
            fragile=bool(fragility and fragility.ccd[row] > fragility.threshold),
        )


def problem_facts(run: RunData, row: int) -> dict[str, Any]:
    """Gives what a curator asks of one problem: why it failed, and how likely it really is."""
    return cause_columns(run, row) | rate_columns(run, row)
