"""Decodes a ledger's missing chains, in this process, on Ray or at an endpoint, and stops cleanly."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

from graft.engine.prompts import Prompter
from graft.errors import DiskError, EndpointError, GraftError, Interrupted, WorkerError
from graft.pipeline import cluster
from graft.pipeline.job import Job
from graft.pipeline.local import LocalSolver, load_model, prompter_for
from graft.pipeline.plan import Plan
from graft.pipeline.pool import Pool
from graft.pipeline.progress import Progress
from graft.pipeline.solver import Solver
from graft.pipeline.tasks import Tasks
from graft.probes.divergence import Prober
from graft.records import Problem
from graft.store.ledger import Ledger


class Decoder:
    """Each part starts only when there is work for it."""

    def __init__(self, job: Job, stack: ExitStack, show_progress: bool) -> None:
        self.job, self.stack, self.show_progress = job, stack, show_progress
        self.remote = bool(job.study.workers or job.study.ray_address)

    @cached_property
    def model(self) -> Any:
        return load_model(self.job.study, self.job.checkpoint)

    @cached_property
    def prompter(self) -> Prompter:
        return prompter_for(self.job.study, self.job.checkpoint)

    @cached_property
    def prober(self) -> Prober:
        tokenizer, layers = self.job.checkpoint.tokenizer, self.job.header.design.layers
        return Prober(self.model, layers, tokenizer.bos_token_id, self.job.study.seed, tokenizer.decode)

    @cached_property
    def solver(self) -> Solver:
        if not self.job.study.endpoint:
            return LocalSolver(self.job.study, self.job.checkpoint, self.model, self.job.rules)
        from graft.pipeline.hosted import HostedSolver

        return self.stack.enter_context(closing(HostedSolver(self.job.study, self.job.rules)))

    @cached_property
    def pool(self) -> Pool:
        self.stack.enter_context(cluster.connected(self.job.study.ray_address))
        shares = cluster.worker_shares(self.job.study.workers, self.job.device == "cuda")
        return self.stack.enter_context(closing(Pool(self.job, shares)))

    def load(self) -> Solver | Pool:
        return self.pool if self.remote else self.solver

    def fill(self, ledger: Ledger, problems: Sequence[Problem], plan: Plan) -> None:
        tasks = Tasks(ledger)
        if not (due := list(tasks.due(problems, plan))):
            return
        problems = [task.problem for task in due]
        if self.remote:
            updates = self.pool.solve(problems, tasks, plan)
        else:
            if isinstance(self.solver, LocalSolver):
                self.job.record(self.solver.engine.setup)
            updates = self.solver.solve(tasks.due(problems, plan), plan)
        with Progress(plan, due, ledger, self.show_progress) as progress, _deferred_interrupt() as interrupted:
            try:
                for update in updates:
                    ledger.add(update.records)
                    progress.advance(update)
                    if interrupted.is_set():
                        raise KeyboardInterrupt
            finally:
                if not self.remote:
                    ledger.add(self.solver.abandon())


@contextmanager
def decoding(job: Job, resume: str, show_progress: bool) -> Iterator[Decoder]:
    """`resume` is the command that an interruption names."""
    try:
        with ExitStack() as stack:
            yield Decoder(job, stack, show_progress)
    except KeyboardInterrupt:
        if not job.folder.exists:
            raise
        raise Interrupted(f"Stopped. Every finished chain is saved. To resume: {resume}") from None
    except DiskError as error:
        raise GraftError(f"{error} Free some space, then resume: {resume}") from error
    except EndpointError as error:
        raise GraftError(f"{error} Check the server, then resume: {resume}") from error
    except WorkerError as error:
        raise GraftError(f"{error} Check their memory and logs, then resume: {resume}") from error


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C or a scheduler's SIGTERM waits for the step's chains to be written. A second one does not wait."""
    asked = threading.Event()

    def note(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    on_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if on_main}
    try:
        yield asked
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
