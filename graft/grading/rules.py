"""How a run grades its chains."""

from concurrent.futures import Future
from dataclasses import dataclass

from graft.errors import GraftError
from graft.grading.find.question import question_of
from graft.grading.find.thinking import opened_for, with_opening
from graft.grading.grader import begin
from graft.grading.sandbox.checker import Checker, CheckerFacts
from graft.records import Grade, Problem, Stop


@dataclass(frozen=True)
class Rules:
    """Reading a run takes only `checker_id`; grading under it takes the checker."""

    strict: bool = False
    checker_id: str | None = None
    checker: Checker | None = None

    @staticmethod
    def given(strict: bool, checker: str | None, stored: CheckerFacts | None = None) -> "Rules":
        """`stored` describes the checker that the run last used."""
        if stored and not checker:
            raise GraftError(f"This run is graded by the checker {stored.name}. Give it again with --checker.")
        found = Checker.named(checker) if checker else None
        return Rules(strict, found.facts.id if found else None, found)

    @property
    def stored_checker(self) -> CheckerFacts | None:
        return self.checker.facts if self.checker else None

    def begin(self, problem: Problem, response: str, stop: Stop | None) -> Grade | Future[Grade]:
        """Never waits: a grade that takes algebra or a checker comes as a future."""
        response = with_opening(response, opened_for(problem), stop)
        if self.checker:
            return self.checker.submit(problem, response, stop)
        assert not self.checker_id
        golds = (problem.gold, *(problem.other_golds or ()))
        return begin(response, golds, problem.options, stop, self.strict, question_of(problem))
