"""Hands blocks of problems to Ray workers as they free up, and streams their results back."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from graft.arms.needs import Task
from graft.backends import Backend, Round, Update, cluster
from graft.backends.actor import RayWorker, WorkerReply
from graft.edits import Edit
from graft.errors import GraftError, WorkerError, log
from graft.grading.rules import Rules
from graft.models.checkpoints import Checkpoint
from graft.records import Problem
from graft.study import Study
from graft.vectors.definitions import is_built_in, lookup
from graft.version import __version__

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


class RayBackend(Backend):
    """Ray places and restarts the actors and retries their calls. Only the driver touches the run folder."""

    def __init__(self, study: Study, checkpoint: Checkpoint, rules: Rules, on_gpus: bool) -> None:
        self.ray, self.checkpoint = cluster.import_ray(), checkpoint
        names = {Edit.parse(graft).base_vector for graft in study.grafts}
        vectors = {name: lookup(name) for name in names if not is_built_in(name)}
        remote = self.ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS, scheduling_strategy="SPREAD")
        shares = cluster.worker_shares(study.workers, on_gpus)
        if study.concurrency:
            study = study.replace(concurrency=max(study.concurrency // len(shares), 1))
        actor, arguments = remote(RayWorker), (study, checkpoint.identity, checkpoint.end_tokens, rules, vectors)
        self.workers = [
            _Remote(actor.options(**share).remote(*arguments, max(int(share["num_cpus"]), 1), __version__))
            for share in shares
        ]
        self._queue: deque[Task] = deque()
        self._calls: dict[Any, _Remote] = {}

    def check_server(self, problems: Sequence[Problem]) -> None:
        """A worker compares the server of the samples with its own model, since the driver holds none."""
        worker = self.workers[0]
        try:
            if not self.ray.get(worker.actor.check_server.remote(problems)):
                self._send_model(worker)
                self.ray.get(worker.actor.check_server.remote(problems))
        except self.ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), GraftError):
                raise cause from None
            raise WorkerError(f"A worker failed ({str(error).strip().splitlines()[-1]}).") from error

    def close(self) -> None:
        for worker in self.workers:
            with suppress(Exception):
                self.ray.kill(worker.actor)

    def begin(self, round: Round, problems: int) -> None:
        super().begin(round, problems)
        self._fair = math.ceil(problems / len(self.workers))  # or the first to load would take them all

    def wind_down(self) -> None:
        super().wind_down()
        self._queue.clear()

    @property
    def hungry(self) -> bool:
        return len(self._queue) <= _BLOCK * len(self.workers)

    @property
    def busy(self) -> bool:
        return bool(self._queue) or any(worker.holding or worker.sent for worker in self.workers)

    def submit(self, task: Task) -> None:
        self._queue.append(task)

    def collect(self) -> Update:
        queue, calls = self._queue, self._calls
        for worker in self.workers:
            if worker not in calls.values() and (queue or worker.holding):
                room = min(_BLOCK, self._fair - len(worker.holding), len(queue)) if worker.hungry else 0
                block = [queue.popleft() for _ in range(room)]
                worker.sent = {task.problem.key: task.problem for task in block}
                more = bool(queue) and len(worker.holding) + len(block) < self._fair
                calls[worker.actor.advance.remote(block, self.round, more)] = worker
        done, _ = self.ray.wait(list(calls), timeout=0.5)
        return self._receive(done[0], calls.pop(done[0])) if done else Update([])

    def _receive(self, call: Any, worker: _Remote) -> Update:
        errors = self.ray.exceptions
        try:
            reply: WorkerReply = self.ray.get(call)
            if reply.needs_model:
                self._send_model(worker)
        except errors.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), GraftError):
                raise cause from None
            if isinstance(error, errors.RayTaskError) and not isinstance(error, errors.RayActorError):
                raise
            self.workers.remove(worker)
            if not self.workers:
                raise WorkerError(f"Every worker died ({str(error).strip().splitlines()[-1]}).") from error
            log.warning("A worker died for good; the others take its problems.")
            return Update([], lost=[*worker.holding.values(), *worker.sent.values()])
        lost = list(worker.sent.values()) if reply.needs_model else []
        if worker.life not in (None, reply.life):
            log.warning("A worker was restarted; its unfinished chains will run again.")
            lost += worker.holding.values()
        held = {**worker.holding, **worker.sent}
        worker.holding, worker.sent = {key: held[key] for key in reply.holding}, {}
        worker.life, worker.hungry = reply.life, reply.hungry
        return reply.update._replace(lost=lost)

    def _send_model(self, worker: _Remote) -> None:
        for path in self.checkpoint.files:
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    self.ray.get(worker.actor.receive.remote(path.name, chunk))
