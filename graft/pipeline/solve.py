"""The loop of a run: hand a back end the work that is due, and take what it finishes."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from graft.arms.needs import Task
from graft.backends import Backend, Planner, Round, Update
from graft.errors import log
from graft.pipeline.donors import Candidates
from graft.pipeline.regrade import regrade
from graft.pipeline.work import donor_texts, task_of
from graft.records import Problem
from graft.store.ledger import Ledger

_REFRESH_SECONDS = 5


def solve(
    backend: Backend,
    round: Round,
    problems: Sequence[Problem],
    due: Callable[[Problem], Task | None] = Task,
    spent: Callable[[], bool] = bool,
) -> Iterator[Update]:
    """Store each update before asking for the next, since a lost problem starts again from what is `due`.

    Once `spent`, the chains under way still finish: keeping only the short ones would bias the rates.
    """
    queue = deque(problems)
    backend.begin(round, len(queue))
    while queue or backend.busy:
        if spent():
            queue.clear()
            backend.wind_down()
        while queue and backend.hungry:
            if task := due(queue.popleft()):
                backend.submit(task)
        if backend.busy:
            yield (update := backend.collect())
            queue.extendleft(update.lost)


class Tasks:
    """The work that a run folder still holds. Asked late, it does not repeat what another writer has finished."""

    def __init__(self, ledger: Ledger, plan: Planner, candidates: Candidates | None = None) -> None:
        self.ledger, self.plan, self.candidates = ledger, plan, candidates
        self._refreshed = time.monotonic()

    def due(self, problem: Problem) -> Task | None:
        ledger = self.ledger
        if time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            ledger.refresh()
            self._refreshed = time.monotonic()
        # A chain whose writer died before grading it would hold up the rest of its problem.
        regrade(ledger, [problem])
        if problem.key in ledger.skipped:
            return None
        design = self.plan.design
        task = task_of(ledger, problem)
        if self.candidates and self.plan.lacking(task):
            task.donors = donor_texts(ledger, design.donors, self.candidates, problem)
        if not self.plan.missing(task):
            return None
        task.prompt = ledger.prompt_tokens(problem.key)
        entries = ledger.current(problem.key)
        task.chains = {arm: ledger.chain(entries[arm]) for arm in design.read_arms if arm in entries}
        return task


def warn_of_skipped(problems: int) -> None:
    if problems:
        log.warning("Skipped %d problems whose prompts are too long for the model.", problems)
