"""Run symbolic comparisons, or a checker, in subprocesses that can be killed, behind a queue and a cache."""

import atexit
import contextlib
import json
import os
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from graft.errors import log
from graft.grading.sandbox.child import Child
from graft.records import Grade, Outcome

_START_SECONDS = 300.0
_BACKLOG = 64  # waiting requests for each subprocess, which take about as long as starting another
_IDLE_SECONDS = 60.0  # after which any subprocess but the first gives its memory back
# Requests go several at a time, since a busy parent is slow to send the next. They must fit any pipe's buffer.
_BATCH, _BATCH_BYTES = 16, 4000


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    from joblib import cpu_count  # slow to import, and most grading never asks

    return int(cpu_count())


def then(reply: Future[Any], read: Callable[[Any], Grade]) -> Future[Grade]:
    graded: Future[Grade] = Future()
    graded.set_running_or_notify_cancel()  # others share the reply, so it cannot be cancelled
    reply.add_done_callback(lambda done: graded.set_result(read(done.result())))
    return graded


@dataclass
class _Job:
    request: str
    future: Future[Any] = field(default_factory=Future)
    deaths: int = 0


@dataclass(eq=False)
class _Lane:
    """A place for one subprocess, which a thread feeds and starts again after a kill."""

    child: Child | None = None

    def kill(self) -> None:
        child, self.child = self.child, None
        if child:
            child.kill()
            child.release()


@dataclass(eq=False)
class Worker:
    """One subprocess from first use, and more while there is a backlog. Safe to share among threads.

    `limit` bounds their number, and may be changed at any time. None means one for each core.
    """

    seconds: float = 10.0
    remembered: int = 16384
    module: str = "graft.grading.sandbox.symbolic"
    greeting: Any = None
    limit: int | None = None

    def __post_init__(self) -> None:
        self._warned = False
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Condition()
        self._cache: OrderedDict[str, Future[Any]] = OrderedDict()
        self._jobs: deque[_Job] = deque()
        self._lanes = [_Lane()]
        self._serving = self._closed = self._crowded = False

    @property
    def pids(self) -> list[int]:
        return [child.process.pid for lane in self._lanes if (child := lane.child)]

    def compare(self, answer: str, gold: str, ordered: bool = False) -> Future[Outcome]:
        return self.ask(json.dumps([answer, gold, ordered]))

    def ask(self, request: str) -> Future[Any]:
        """Queue a line of JSON and return at once. Equal ones share a future: the reply, "timeout" or "error"."""
        with self._lock:
            if future := self._cache.get(request):
                self._cache.move_to_end(request)
                return future
            job = _Job(request)
            self._cache[request] = job.future
            if len(self._cache) > self.remembered:
                self._cache.popitem(last=False)
            self._jobs.append(job)
            self._lock.notify()
            if not self._serving:
                self._open(self._lanes[0])
                self._serving = True
            if len(self._jobs) > _BACKLOG * len(self._lanes):
                self._grow()
        return job.future

    def refusal(self) -> str | None:
        """Start now, before any request, and say why if that fails."""
        if self._serving or (reply := self._start(self._lanes[0])) == "ready":
            return None
        return str(json.loads(reply)) if reply.startswith('"') else "The checker hung or ended while loading. Mend it."

    def close(self) -> None:
        """End the subprocesses for good; later comparisons are errors."""
        self._closed = True
        for lane in self._lanes:
            if child := lane.child:
                child.kill()

    def after_fork(self) -> None:
        """Let go of the parent's subprocesses, whose pipes would otherwise outlive the parent."""
        for lane in self._lanes:
            if lane.child:
                lane.child.release()
        usable_cores.cache_clear()
        self._reset()

    def _open(self, lane: _Lane) -> None:
        threading.Thread(target=self._serve, args=(lane,), name="graft-grader", daemon=True).start()

    def _grow(self) -> None:
        if not (self._closed or self._crowded) and len(self._lanes) < (self.limit or usable_cores()):
            lane = _Lane()
            with contextlib.suppress(RuntimeError):  # no more threads
                self._open(lane)
                self._lanes = [*self._lanes, lane]  # a new list, so that reading it takes no lock

    def _serve(self, lane: _Lane) -> None:
        with self._lock:
            extra = lane is not self._lanes[0]
        while True:
            # An extra lane takes no work until it is ready, so one that cannot start costs no grade.
            if extra and self._start(lane) != "ready":
                with self._lock:
                    self._crowded = True
                    self._retire(lane)
                return
            if not (jobs := self._take(lane, extra)):
                lane.kill()
                return
            self._attempt(lane, jobs)

    def _retire(self, lane: _Lane) -> None:
        self._lanes = [other for other in self._lanes if other is not lane]
        self._lock.notify()  # in case this lane was the one woken

    def _take(self, lane: _Lane, extra: bool) -> list[_Job]:
        """Nothing once an extra lane is idle, or over the limit."""
        with self._lock:
            self._lock.wait_for(lambda: self._jobs, _IDLE_SECONDS if extra else None)
            if extra and (not self._jobs or (self.limit and len(self._lanes) > self.limit)):
                self._retire(lane)
                return []
            jobs = [self._jobs.popleft()]
            share = min(len(self._jobs) // (2 * len(self._lanes)), _BATCH)
            room = _BATCH_BYTES - len(jobs[0].request)
            while len(jobs) < share and (room := room - len(self._jobs[0].request)) > 0:
                jobs.append(self._jobs.popleft())
            return jobs

    def _attempt(self, lane: _Lane, jobs: list[_Job]) -> None:
        if self._start(lane) == "ready" and lane.child:
            replies = lane.child.exchange([job.request for job in jobs], self.seconds)
        else:
            replies = iter([""])
            if not (self._closed or self._warned):
                self._warned = True
                log.warning("The grader's worker did not start. To see why: python -m %s", self.module)
        for job, reply in zip(jobs, replies, strict=False):
            if reply in ("", "timeout"):
                lane.kill()
            job.deaths += not reply
            # A process that died may have been killed from outside, so the request gets a second one.
            if reply or job.deaths > 1:
                self._finish(job, reply or "error")
        with self._lock:
            unanswered = [job for job in jobs if not job.future.done()]
            self._jobs.extendleft(reversed(unanswered))
            self._lock.notify(len(unanswered))
            # A few requests that each run out their time are a backlog too.
            if len(self._jobs) > _BACKLOG * len(self._lanes) or (self._jobs and reply == "timeout"):
                self._grow()

    def _finish(self, job: _Job, reply: str) -> None:
        if reply == "error":
            with self._lock:
                self._cache.pop(job.request, None)
        job.future.set_result(reply)

    def _start(self, lane: _Lane) -> str:
        """The reply to the greeting, which is "ready" if the lane now has a subprocess."""
        reply = "ready" if lane.child and not self._closed else ""
        if not (reply or self._closed):
            with contextlib.suppress(OSError, RuntimeError):
                lane.child = Child(self.module, self.seconds)
                (reply,) = lane.child.exchange([json.dumps(self.greeting)], _START_SECONDS)
        if reply != "ready":
            lane.kill()
        return reply


WORKER = Worker()
atexit.register(WORKER.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WORKER.after_fork)
