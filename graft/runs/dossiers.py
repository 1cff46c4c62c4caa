"""All that a run knows of each problem, for the page."""

from collections import defaultdict
from dataclasses import replace

from graft.records import Problem
from graft.report.browser import Chains, Dossier
from graft.report.privacy import without_paths
from graft.runs.contents import Contents
from graft.stats.verdicts import success_bound


class Dossiers:
    def __init__(self, run: Contents) -> None:
        self.run, self.bounds = run, success_bound(run.table).tolist()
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

    def of(self, row: int) -> Dossier:
        run, problem, fragility = self.run, self.run.problems[row], self.run.fragility
        facts, family = run.triage.of(row), [problem, *self.twins[problem.id]]
        return Dossier(
            family=[(member, self._chains(member), run.source_grades.get(member.id, {})) for member in family],
            tries=self.tries,
            bound=self.bounds[row],
            cause=facts["cause"],
            majority=self._shown(facts["majority_answer"]),
            rate=None if facts["rate"] is None else (facts["rate"], facts["rate_low"], facts["rate_high"]),
            ccd=float(fragility.ccd[row]) if fragility else float("nan"),
            misses=float(fragility.misses[row]) if fragility else float("nan"),
            fragile=bool(fragility and fragility.ccd[row] > fragility.threshold),
        )
