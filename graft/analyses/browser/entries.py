"""Each problem's entry in the page's list: all that is known of it but its chains."""

from collections import Counter, defaultdict
from math import isnan
from typing import Any

from graft.analyses.browser.chains import shown_answer
from graft.analyses.data import RunData
from graft.analyses.details import fate_of, problem_details
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.rates.numbers import success_bound
from graft.analyses.source.numbers import source_grades_of
from graft.messages import with_options
from graft.records import Problem

Entry = dict[str, Any]
_RATE_ENDS = {"rare": 0.05, "low": 0.2, "middle": 0.8, "high": 1}


class Entries:
    def __init__(self, run: RunData) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # of the entries so far, by filter and choice
        self._run = run
        self._bounds = success_bound(run.table)
        self._tries = run.table.present[:, run.table.columns(run.table.tries)].sum(1)
        self._right_tries = run.table.right(run.table.tries)
        self._twins: dict[str | None, list[Problem]] = defaultdict(list)
        for twin in run.twins:
            self._twins[twin.twin_of].append(twin)
        self._fragility = fragility_of(run)
        self.twin_arm: str | None = None  # the one chain that says whether a twin fails
        if self._fragility:
            twins = self._fragility.twins
            self.twin_arm = twins.label.name
            self._counted_twins = twins.counts(twins.table.complete([twins.label]) & twins.dealt)

    def family(self, row: int) -> list[Problem]:
        """Gives a problem, and then its twins."""
        problem = self._run.problems[row]
        return [problem, *self._twins.get(problem.id, ())]

    def of(self, row: int) -> Entry:
        """Facts that do not apply are left out. `tags` has the choices that the problem passes, by filter."""
        run = self._run
        problem, *twins = family = self.family(row)
        verdict = run.verdicts[row]
        cause, majority, rate = problem_details(run, row)
        fragility, twin_tags = self._fragility_of(row)
        disputed = sum(map(self._disputed, family))
        recovering = self._right_tries[row].nonzero()[0] if verdict == "recovered" else ()
        tags = {
            "verdict": [verdict],
            "arm": [run.table.tries[column].name for column in recovering],
            "cause": [cause] if cause else [],
            "rate": [next(band for band, most in _RATE_ENDS.items() if rate[0] <= most)] if rate else [],
            "twins": ["any", *twin_tags] if twins else [],
            "grades": ["differ"] if disputed else [],
            "fate": fate_of(run, row),
        }
        for name, values in tags.items():
            for value in values:
                self.counts[name][value] += 1
        facts = {
            "majority": shown_answer(run, majority),
            "rate": rate and [float(f"{value:.5g}") for value in rate],
            "unsolved": verdict == "unsolved" and {"tries": int(self._tries[row]), "bound": float(self._bounds[row])},
            "fragility": fragility,
            "disputed": disputed,
            "twins": [_wording(twin) | {"rewrite": twin.rewrite} for twin in twins],
        }
        return {
            **_wording(problem),
            "golds": [problem.gold, *(problem.other_golds or ())],
            "tags": {name: values for name, values in tags.items() if values},
            **{name: fact for name, fact in facts.items() if fact},
        }

    def _disputed(self, problem: Problem) -> int:
        """Counts the chains that the source grades otherwise than graft does today."""
        if not (theirs := source_grades_of(self._run).get(problem.id)):
            return 0
        ours = self._run.ledger.results(problem.key)
        return sum({correct, ours.get(arm)} == {True, False} for arm, correct in theirs.items())

    def _fragility_of(self, row: int) -> tuple[dict[str, Any] | None, list[str]]:
        """Gives the counts behind a problem's fragility, and its tags."""
        if not self._fragility or isnan(ccd := float(self._fragility.ccd[row])):
            return None, []
        counted = int(self._counted_twins[row])
        misses = float(self._fragility.misses[row])
        facts = {"failed": round(ccd * counted), "counted": counted, "misses": None if isnan(misses) else misses}
        if ccd <= self._fragility.threshold:
            return facts, ["holds"]
        if isnan(misses):
            return facts, ["fragile"]
        return facts, ["fragile", "luck" if ccd <= misses + 1e-12 else "beyond"]


def _wording(problem: Problem) -> dict[str, Any]:
    return {"id": problem.id, "key": problem.key, "question": with_options(problem)}
