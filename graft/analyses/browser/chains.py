"""A problem's chains, as the page reads them."""

from typing import Any

from graft.analyses.data import RunData
from graft.analyses.source.numbers import source_grades_of
from graft.records import Grade, Problem, Stop
from graft.report.privacy import without_paths
from graft.store.texts import read_texts


def shown_answer(run: RunData, answer: str | None) -> str | None:
    """A checker may give any text as the answer, such as a traceback."""
    return without_paths(answer) if answer and run.header.checker else answer


def chain_fields(
    run: RunData, arm: str, text: str, stop: Stop | None, grade: Grade | None, source_correct: bool | None
) -> tuple[Any, ...]:
    """Gives one chain in the order that `unpackChain` reads, in chains.js."""
    if not grade:
        return arm, text, stop, None, None, None, None, source_correct
    answer = shown_answer(run, grade.answer)
    return arm, text, stop, grade.outcome, grade.correct, answer, grade.source, source_correct


class RunChains:
    def __init__(self, run: RunData) -> None:
        self._run = run
        self._arms = [arm.name for arm in run.table.arms]
        self._source_grades = source_grades_of(run)

    def record(self, problem: Problem) -> dict[str, Any]:
        ledger = self._run.ledger
        stored = ledger.entries[problem.key]
        entries = {arm: stored[arm] for arm in self._arms if arm in stored}
        theirs = self._source_grades.get(problem.id, {})
        chains = [
            chain_fields(self._run, arm, text, entry.stop, ledger.grade(problem.key, entry), theirs.get(arm))
            for (arm, entry), text in zip(entries.items(), read_texts(entries.values()), strict=True)
        ]
        return {"key": problem.key, "chains": chains}
