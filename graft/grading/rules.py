"""How a run grades its chains."""

from concurrent.futures import Future
from dataclasses import dataclass

from graft.errors import GraftError
from graft.grading.find.question import question_of
from graft.grading.find.thinking import opened_for, with_opening
from graft.grading.grader import begin
from graft.grading.sandbox.checker import Checker, CheckerFacts
from graft.records import Chain, Grade, Problem, Stop

# Whatever gave a log its rewards is a checker that graft does not have: it names no answer, and may ignore the gold.
SOURCE_GRADER = CheckerFacts("the source's rewards", "source")


@dataclass(frozen=True)
class Rules:
    """Reading a run takes only `checker_id`; grading under it takes the checker."""

    strict: bool = False
    checker_id: str | None = None
    checker: Checker | None = None

    @staticmethod
    def given(strict: bool, checker: str | None, stored: CheckerFacts | None = None) -> "Rules":
        """`stored` describes the checker that the run last used."""
        if stored == SOURCE_GRADER and not checker:
            raise GraftError(
                "This run's grades are its log's own rewards, so graft cannot grade a new chain. "
                "Give the reward function with --checker."
            )
        if stored and not checker:
            raise GraftError(f"This run is graded by the checker {stored.name}. Give it again with --checker.")
        found = Checker.named(checker) if checker else None
        return Rules(strict, found.facts.id if found else None, found)

    @property
    def stored_checker(self) -> CheckerFacts | None:
        if self.checker_id == SOURCE_GRADER.id:
            return SOURCE_GRADER
        return self.checker.facts if self.checker else None

    def begin_chain(self, problem: Problem, chain: Chain) -> Grade | Future[Grade]:
        """A chain that was imported with its source's grade keeps it, under any rules."""
        return Grade(chain.source_outcome) if chain.source_outcome else self.begin(problem, chain.text, chain.stop)

    def begin(self, problem: Problem, response: str, stop: Stop | None) -> Grade | Future[Grade]:
        """Never waits: a grade that takes algebra or a checker comes as a future."""
        response = with_opening(response, opened_for(problem), stop)
        if self.checker:
            return self.checker.submit(problem, response, stop)
        assert not self.checker_id
        golds = (problem.gold, *(problem.other_golds or ()))
        return begin(response, golds, problem.options, stop, self.strict, question_of(problem))


SOURCE_RULES = Rules(checker_id=SOURCE_GRADER.id)
