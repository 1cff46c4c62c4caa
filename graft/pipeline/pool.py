"""Hands blocks of problems to Ray workers as they free up, and streams their results back."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import graft
from graft.engine.vectors import is_built_in, lookup
from graft.errors import GraftError, WorkerError, log
from graft.pipeline import cluster
from graft.pipeline.job import Job
from graft.pipeline.plan import Plan
from graft.pipeline.solver import Update
from graft.pipeline.tasks import Tasks
from graft.pipeline.worker import Reply, Worker
from graft.records import Problem

_BLOCK = 8  # problems
_RESTARTS = 3
_CHUNK_BYTES = 32 << 20


@dataclass(eq=False)
class _Remote:
    actor: Any
    life: str | None = None
    hungry: bool = False  # it is given nothing until its model has loaded
    holding: dict[str, Problem] = field(default_factory=dict)
    sent: dict[str, Problem] = field(default_factory=dict)  # with the call in flight


class Pool:
    """Ray places and restarts the actors and retries their calls. Only the driver touches the run folder."""

    def __init__(self, job: Job, shares: Sequence[dict[str, float]]) -> None:
        self.ray, self.job = cluster.import_ray(), job
        names = {arm.vector for arm in job.header.design.graft_arms}
        vectors = {name: lookup(name) for name in names if not is_built_in(name)}
        actor = self.ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS, scheduling_strategy="SPREAD")(
            Worker
        )
        arguments = job.study, job.checkpoint.identity, job.rules, vectors
        self.workers = [
            _Remote(actor.options(**share).remote(*arguments, max(int(share["num_cpus"]), 1), graft.__version__))
            for share in shares
        ]

    def close(self) -> None:
        for worker in self.workers:
            with suppress(Exception):
                self.ray.kill(worker.actor)

    def solve(self, problems: Sequence[Problem], tasks: Tasks, plan: Plan) -> Iterator[Update]:
        """Each update must be stored before the next is asked for: a lost problem restarts from the store."""
        queue = deque(problems)
        calls: dict[Any, _Remote] = {}
        fair = -(-len(problems) // len(self.workers))
        while queue or any(worker.holding or worker.sent for worker in self.workers):
            for worker in self.workers:
                if worker not in calls.values() and (queue or worker.holding):
                    room = min(_BLOCK, fair - len(worker.holding)) if worker.hungry else 0
                    block = list(islice(tasks.due(_drain(queue), plan), max(room, 0)))
                    worker.sent = {task.problem.key: task.problem for task in block}
                    more = bool(queue) and len(worker.holding) + len(block) < fair
                    calls[worker.actor.advance.remote(block, plan, more)] = worker
            done, _ = self.ray.wait(list(calls), timeout=0.5)
            yield self._collect(done[0], calls.pop(done[0]), queue) if done else Update([], 0)

    def _collect(self, call: Any, worker: _Remote, queue: deque[Problem]) -> Update:
        errors = self.ray.exceptions
        try:
            reply: Reply = self.ray.get(call)
            if reply.needs_model:
                self._send_model(worker)
        except errors.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), GraftError):
                raise cause from None
            if isinstance(error, errors.RayTaskError) and not isinstance(error, errors.RayActorError):
                raise
            queue.extendleft([*worker.holding.values(), *worker.sent.values()])
            self.workers.remove(worker)
            if not self.workers:
                raise WorkerError(f"Every worker died ({str(error).strip().splitlines()[-1]}).") from error
            log.warning("A worker died for good; the others take its problems.")
            return Update([], 0)
        if worker.life not in (None, reply.life):
            log.warning("A worker was restarted; its unfinished chains will run again.")
            queue.extendleft(worker.holding.values())
        if reply.needs_model:
            queue.extendleft(worker.sent.values())
        if reply.setup:
            self.job.record(reply.setup)
        held = {**worker.holding, **worker.sent}
        worker.holding, worker.sent = {key: held[key] for key in reply.holding}, {}
        worker.life, worker.hungry = reply.life, reply.hungry
        return reply.update

    def _send_model(self, worker: _Remote) -> None:
        for path in self.job.checkpoint.files:
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    self.ray.get(worker.actor.receive.remote(path.name, chunk))


def _drain(queue: deque[Problem]) -> Iterator[Problem]:
    while queue:
        yield queue.popleft()
