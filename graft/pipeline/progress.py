"""A progress bar on standard error; in a log file, a line now and then."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from graft.backends import Update
from graft.plan import Plan, Task
from graft.progress import LOG_SECONDS
from graft.records import Chain
from graft.store.ledger import Graded, Ledger

_ESTIMATE_SECONDS = 0.1


class Progress:
    """The total is an estimate, since a problem's samples decide how many more chains it needs."""

    def __init__(self, plan: Plan, tasks: Sequence[Task], ledger: Ledger, show: bool) -> None:
        self.plan, self.ledger, self.show = plan, ledger, show
        missing = {task.problem.key: plan.missing(task) for task in tasks}
        self.planned = sum(map(len, missing.values()))
        self.undecided = {  # each problem's arms that are counted already
            task.problem.key: {*task.results, *(arm.name for arm in missing[task.problem.key])}
            for task in tasks
            if plan.may_grow(task)
        }
        self.graded: set[str] = set()  # problems, since the last estimate
        self.decided = self.added = self.chains = self.tokens = 0
        self.started = self.logged = self.estimated = time.monotonic()
        self.console = Console(stderr=True, highlight=False)
        self.live = self.console.is_terminal or self.console.is_jupyter
        columns = bars.BarColumn(), bars.TextColumn("{task.description}")
        self.bar = bars.Progress(
            *columns, console=self.console, disable=not (show and self.live), redirect_stdout=False
        )
        self.line = self.bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        elapsed = _clock(time.monotonic() - self.started)
        self._display(f"{self.chains:,} chains, {self._rate():,.0f} tokens/s, {elapsed} in all", None, always=True)
        if self.live:
            self.bar.stop()

    def advance(self, update: Update) -> None:
        self.tokens += update.tokens
        self.chains += sum(isinstance(record, Chain) for record in update.records)
        self.graded.update(record.problem for record in update.records if isinstance(record, Graded))
        if time.monotonic() - self.estimated > _ESTIMATE_SECONDS:
            self._estimate()
            self.estimated = time.monotonic()

    def _estimate(self) -> None:
        graded, self.graded = self.graded, set()
        for key in self.undecided.keys() & graded:
            task = Task(self.ledger.problems[key], self.ledger.results(key))
            if self.plan.right_samples(task.results) is not None:
                self.decided += 1
                arms = {*task.results, *(arm.name for arm in self.plan.missing(task))}
                self.added += len(arms - self.undecided.pop(key))
        design = self.plan.design
        # Until problems are decided, suppose that half are in the stratum.
        each = (self.added + (len(design.arms) - design.k - 1)) / (self.decided + 2)
        total = max(self.planned + self.added + round(each * len(self.undecided)), self.chains, 1)
        length = min(self.tokens / max(self.chains, 1), self.ledger.cap or self.tokens)
        left = max(total * length - self.tokens, (total - self.chains) * length / 4)
        eta = f"about {_clock(left / self._rate())} left" if self.chains and self.tokens else "estimating time left"
        done = self.tokens / (self.tokens + left) if self.chains and self.tokens else 0
        self._display(f"{self.chains:,} of ~{total:,} chains, {self._rate():,.0f} tokens/s, {eta}", done)

    def _rate(self) -> float:
        return self.tokens / max(time.monotonic() - self.started, 1e-9)

    def _display(self, text: str, done: float | None, always: bool = False) -> None:
        self.bar.update(self.line, description=text, completed=done)
        if self.show and not self.live and (always or time.monotonic() - self.logged > LOG_SECONDS):
            self.console.print(text, soft_wrap=True)
            self.logged = time.monotonic()


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
