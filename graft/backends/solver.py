"""Drives problems through their arms, grading as it goes."""

import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from graft.arms.base import Arm
from graft.arms.needs import Task
from graft.arms.registry import stored_arm
from graft.backends import Backend, Update
from graft.grading.rules import Rules
from graft.records import TOO_LONG, Chain, Grade, was_stopped
from graft.store.ledger import Graded, Prompted, Record

_BACKLOG = 4096  # chains that wait for a subprocess's grade, beyond which no problem is begun

Grading = tuple[Chain, Grade | Future[Grade]]


@dataclass
class _Open:
    task: Task
    awaited: set[str] = field(default_factory=set)  # arms being decoded or graded


class Solver(Backend):
    """A subclass supplies the chains."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._open: dict[str, _Open] = {}
        self._in_hand: list[Record] = []  # in no update yet
        self._backlog = 0
        self._late: deque[tuple[Chain, Future[Grade]]] = deque()  # done; other threads append
        self._news = threading.Event()
        self._under_way = 0  # chains that are awaited
        self._starved: dict[str, None] = {}  # problems with arms that a metered batch had no room for

    @property
    def hungry(self) -> bool:
        return self._backlog < _BACKLOG and not self._starved and self._has_room()

    @property
    @abstractmethod
    def _batch(self) -> int: ...

    @abstractmethod
    def _has_room(self) -> bool: ...

    @abstractmethod
    def _request(self, task: Task, arms: Sequence[Arm]) -> None: ...

    @abstractmethod
    def _decode(self) -> tuple[list[Grading], int]:
        """New chains, each through `_grade`, and tokens generated. With nothing to do, `_wait`."""

    def _grade(self, chain: Chain) -> Grading:
        """Safe on another thread."""
        if not chain.applied and stored_arm(chain.arm).told:
            return chain, TOO_LONG
        return chain, self.rules.begin(self._open[chain.problem].task.problem, chain.text, chain.stop)

    def _wait(self) -> None:
        self._news.wait(0.5)
        self._news.clear()

    def _prompt(self, task: Task) -> Prompted | None:
        return None

    def _release(self, key: str) -> None:
        del self._open[key]

    @property
    def holding(self) -> frozenset[str]:
        """The problems that are begun and not done."""
        return frozenset(self._open)

    @property
    def busy(self) -> bool:
        return bool(self._open or self._in_hand)

    def abandon(self) -> list[Record]:
        records, self._in_hand = self._in_hand, []
        return records

    def submit(self, task: Task) -> None:
        if prompted := self._prompt(task):
            self._in_hand.append(prompted)
        if not (prompted and prompted.skipped):
            self._open[task.problem.key] = _Open(task)
            self._advance(task.problem.key)

    def collect(self) -> Update:
        while self._starved and (self.round.closed or self._under_way < self._batch):
            self._advance(next(iter(self._starved)))
        if not self._open:
            return Update(self.abandon())
        new, tokens = self._decode()
        self._in_hand += [chain for chain, _ in new]
        self.answered |= bool(new)
        graded = []
        for chain, grade in new:
            task = self._open[chain.problem].task
            if chain.arm in self.round.plan.design.read_arms:
                task.chains[chain.arm] = chain
            if was_stopped(chain.stop):
                task.unfinished.add(chain.arm)
            if isinstance(grade, Grade):
                graded.append((chain, grade))
            else:
                self._backlog += 1
                grade.add_done_callback(partial(self._arrived, chain))
        while self._late:
            chain, future = self._late.popleft()
            graded.append((chain, future.result()))
            self._backlog -= 1
        self._settle((chain.problem, chain.arm, grade.correct) for chain, grade in graded)
        records: list[Record] = [*self._in_hand, *(Graded(chain.problem, chain.hash, grade) for chain, grade in graded)]
        self._in_hand = []
        return Update(records, tokens)

    def _arrived(self, chain: Chain, grade: Future[Grade]) -> None:
        self._late.append((chain, grade))
        self._news.set()

    def _settle(self, results: Iterable[tuple[str, str, bool | None]]) -> None:
        """Takes problems' keys, arms and whether each was right."""
        changed = {}
        for key, arm, correct in results:
            state = changed[key] = self._open[key]
            state.task.results[arm] = correct
            state.awaited.remove(arm)
            self._under_way -= 1
        for key in changed:
            self._advance(key)

    def _advance(self, key: str) -> None:
        state = self._open[key]
        due = [] if self.round.closed else self.round.plan.missing(state.task)
        arms = [arm for arm in due if arm.name not in state.awaited]
        if self.round.metered and len(arms) > (room := max(self._batch - self._under_way, 0)):
            arms, self._starved[key] = arms[:room], None
        else:
            self._starved.pop(key, None)
        if arms:
            state.awaited.update(arm.name for arm in arms)
            self._under_way += len(arms)
            self._request(state.task, arms)
        if not state.awaited and key not in self._starved:
            self._release(key)
