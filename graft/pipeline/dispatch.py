"""Decodes a ledger's missing chains, in this process, on Ray or at an endpoint, and stops cleanly."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from graft.backends import Backend, Planner, Round, Update, cluster
from graft.backends.local import LocalBackend, load_model, prompter_for
from graft.backends.pool import RayBackend
from graft.backends.sample_server import SampleServer
from graft.backends.split import SplitBackend
from graft.engine.pace import tokens_per_second
from graft.errors import DiskError, EndpointError, GraftError, Interrupted, WorkerError, log
from graft.models.prompts import Prompter
from graft.pipeline.donors import Candidates
from graft.pipeline.forecast import WorkForecast, forecast
from graft.pipeline.job import Job
from graft.pipeline.progress import Meter, Progress, Spent
from graft.pipeline.serving import needed_context
from graft.pipeline.solve import Tasks, solve
from graft.pipeline.work import is_unfinished
from graft.probes.divergence import Prober
from graft.records import Problem
from graft.report.words import about, duration
from graft.store.ledger import Ledger

_LONG_TOKENS, _LONG_WORK = 100_000, 1e12  # tokens, and tokens times weights, that are worth an estimate
_CHECKED_PROBLEMS = 4  # of the run's own, on which a server's model is compared with the engine's


class Dispatcher:
    """Each part starts only when there is work for it."""

    def __init__(self, job: Job, stack: ExitStack, show_progress: bool) -> None:
        self.job, self.stack, self.show_progress = job, stack, show_progress
        self.remote = bool(job.study.workers or job.study.ray_address)
        self.meter = Meter(job.study.budget or math.inf, 3600 * (job.study.hours or math.inf), job.began)
        self._foresee: Callable[[int], WorkForecast] | None = None
        self._progress: Progress | None = None
        self._recorded: set[object] = set()  # the setups and notes that the header has been told of

    @cached_property
    def model(self) -> Any:
        return load_model(self.job.study, self.job.checkpoint)

    @cached_property
    def prompter(self) -> Prompter:
        return prompter_for(self.job.study, self.job.checkpoint)

    @cached_property
    def prober(self) -> Prober:
        tokenizer, layers = self.job.checkpoint.tokenizer, self.job.design.layers
        return Prober(self.model, layers, tokenizer.bos_token_id, self.job.study.seed, tokenizer.decode)

    @cached_property
    def backend(self) -> Backend:
        job, study = self.job, self.job.study
        if study.sample_endpoint:
            return self._with_sample_server()
        if self.remote:
            backend: Backend = self._on_ray()
        elif study.endpoint:
            from graft.backends.hosted import HostedBackend

            backend = HostedBackend(study, job.rules)
        else:
            backend = LocalBackend(study, job.checkpoint, self.model, job.rules)
        return self.stack.enter_context(closing(backend))

    def _on_ray(self) -> RayBackend:
        job = self.job
        if job.device == "cpu" and job.study.workers and not (job.study.ray_address or job.study.endpoint):
            # They all load at once on this machine, so none can tell by itself.
            job.checkpoint.require_room(torch.device("cpu"), getattr(torch, job.study.dtype), job.study.workers)
        self.stack.enter_context(cluster.connected(job.study.ray_address))
        return RayBackend(job.study, job.checkpoint, job.rules, job.device == "cuda")

    def _with_sample_server(self) -> Backend:
        """A server that is down, or whose context is too short, is refused before any weights load."""
        job = self.job
        server = self.stack.enter_context(closing(SampleServer(job.study, job.checkpoint)))
        server.connect()
        server.check_context(needed_context(job, self.prompter))
        backend: RayBackend | SplitBackend
        if self.remote:
            backend = self.stack.enter_context(closing(self._on_ray()))
        else:
            backend = SplitBackend(job.study, job.checkpoint, self.model, job.rules, server)
        backend.check_server(job.problems[:_CHECKED_PROBLEMS])
        return backend

    def fill(
        self, ledger: Ledger, problems: Sequence[Problem], plan: Planner, donors: Candidates | None = None
    ) -> None:
        """Raises `Spent` if the budget ends first."""
        tasks, meter = Tasks(ledger, plan, donors), self.meter
        if not (due := [problem for problem in problems if tasks.due(problem)]):
            return
        if meter.is_spent():
            raise Spent
        backend = self.backend
        failure: GraftError | None = None

        def must_end() -> bool:
            return failure is not None or meter.is_spent()

        with (
            self.tracking(lambda under_way: forecast(ledger, plan, due, under_way)),
            _deferred_interrupt() as interrupted,
        ):
            progress = self._started()
            try:
                for update in solve(backend, Round(plan, meter.bounded), due, tasks.due, must_end):
                    failure = failure or update.failure
                    meter.tokens -= update.tokens
                    if update.records or update.notes:
                        self._record(update)
                    ledger.add(update.records)
                    progress.advance(update)
                    if interrupted.is_set():
                        raise KeyboardInterrupt
            finally:
                ledger.add(backend.abandon())
        if failure:
            raise failure
        if meter.is_spent() and any(is_unfinished(ledger, plan, problem) for problem in due):
            raise Spent

    def _record(self, update: Update) -> None:
        news = {update.setup, *update.notes} - {None}
        if not news <= self._recorded:
            environment = replace(self.job.environment, **vars(update.setup)) if update.setup else None
            self.job.record(environment, update.notes)
            self._recorded |= news

    @contextmanager
    def tracking(self, foresee: Callable[[int], WorkForecast]) -> Iterator[None]:
        """The fills inside share one bar. The outermost `foresee` counts."""
        if self._foresee:
            yield
            return
        self._foresee = foresee
        try:
            yield
        finally:
            if self._progress:
                self._progress.close()
            self._foresee = self._progress = None

    def _started(self) -> Progress:
        assert self._foresee
        if not self._progress:
            if self.show_progress:
                self._announce(self._foresee(0))
            self._progress = Progress(self._foresee, self.meter, self.show_progress)
        return self._progress

    def _announce(self, ahead: WorkForecast) -> None:
        work = f"About {about(ahead.chains)} chains and {about(ahead.tokens)} tokens to go"
        if self.remote or self.job.study.endpoint or self.job.study.sample_endpoint:
            if ahead.tokens > _LONG_TOKENS:
                log.info("%s.", work)
        elif ahead.tokens * (size := sum(map(torch.numel, self.model.parameters()))) > _LONG_WORK:
            seconds = ahead.tokens / tokens_per_second(size, self.model.device, self.model.dtype)
            log.info(
                "%s: very roughly %s.%s", work, duration(seconds), " The budget may end it sooner." * self.meter.bounded
            )


@contextmanager
def dispatching(job: Job, resume: str, show_progress: bool) -> Iterator[Dispatcher]:
    """`resume` is the command that an interruption names."""
    try:
        with ExitStack() as stack:
            yield Dispatcher(job, stack, show_progress)
    except KeyboardInterrupt:
        if not job.folder.exists:
            raise
        raise Interrupted(f"Stopped. Every finished chain is saved. To resume: {job.resuming(resume)}") from None
    except DiskError as error:
        saved = (
            f"Up to {error.unsaved:,} finished chains are lost" if error.unsaved else "Every finished chain is saved"
        )
        raise GraftError(f"{error} {saved}. Free some space, then resume: {job.resuming(resume)}") from error
    except EndpointError as error:
        raise GraftError(f"{error} Check the server, then resume: {job.resuming(resume)}") from error
    except WorkerError as error:
        raise GraftError(f"{error} Check their memory and logs, then resume: {job.resuming(resume)}") from error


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
