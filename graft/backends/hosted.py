"""Chains from an endpoint. A request that fails leaves its chain missing, for a resume to ask again."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from graft.arms.base import Arm
from graft.arms.needs import Task
from graft.backends import Update
from graft.backends.endpoint import HARMLESS, Endpoint, Failed, Rejected, Served
from graft.backends.solver import Grading, Solver
from graft.errors import EndpointError, log
from graft.grading.rules import Rules
from graft.records import Problem
from graft.study import Study

_FAILED_PROBLEMS = 5  # in a row, after which the server may be down


class HostedBackend(Solver):
    def __init__(self, study: Study, rules: Rules) -> None:
        super().__init__(rules)
        self.endpoint = Endpoint(study)
        self.concurrency = self.endpoint.concurrency
        self._requests: dict[Future[Served], tuple[str, Arm]] = {}
        self._failures: Counter[str] = Counter()
        self._failing: list[tuple[str, Arm, Failed]] = []  # since the server last answered
        self._trial: Future[Served] | None = None  # of the harmless problem
        self._up = False  # whether that has been answered
        self._notes: dict[str, None] = {}
        self._fatal: BaseException | None = None

    def close(self) -> None:
        self.endpoint.close()

    @property
    def _batch(self) -> int:
        return self.concurrency

    def _has_room(self) -> bool:
        return not self._trial and len(self._requests) < 2 * self.concurrency

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._fatal or self._failures)

    def collect(self) -> Update:
        """A failure is raised one call late, once the chains that came with it are stored."""
        if self._fatal:
            raise self._fatal
        idle, unproven = not super().busy, not (self.answered or self._up)
        many = len({key for key, *_ in self._failing}) >= _FAILED_PROBLEMS and len(self._failing) > 2 * self.concurrency
        if self._failing and (many or (idle and unproven)):
            self._try_server(many, idle)
        elif self._failures and idle:
            log.warning("%d requests failed (%s). Resume to ask for them again.", self._failures.total(), self._cause())
            self._failures.clear()
            self._failing = []
        update = super().collect()
        return update._replace(notes=list(self._notes)) if update.records else update

    def _try_server(self, many: bool, idle: bool) -> None:
        """Stop the run only if the fault is not in these prompts, which every resume would meet first."""
        if not self._trial:
            self._trial = self._ask(HARMLESS, self._failing[-1][1])
        if not self._trial.done():
            if idle:
                self._wait()
            return
        error, self._trial = self._trial.exception(), None
        if error and not isinstance(error, Failed):
            raise error
        # Rejections come from a working server, so only one more shows that the problems left would fail too.
        working = many and all(isinstance(failure, Rejected) for *_, failure in self._failing)
        if error and (isinstance(error, Rejected) or not working):
            how = "The endpoint keeps failing" if many else "Every request to the endpoint failed"
            raise EndpointError(f"{how}: {self._cause()}.")
        self._up, self._failing = True, []

    def _ask(self, problem: Problem, arm: Arm) -> Future[Served]:
        request = self.endpoint.request(problem, arm)
        request.add_done_callback(lambda _: self._news.set())
        return request

    def _cause(self) -> str:
        return self._failures.most_common(1)[0][0]

    def _request(self, task: Task, arms: Sequence[Arm]) -> None:
        for arm in arms:
            posed = arm.pose(task, self.endpoint.study)
            self._requests[self._ask(posed, arm)] = task.problem.key, arm

    def _decode(self) -> tuple[list[Grading], int]:
        self._wait()
        chains = []
        for request in [request for request in self._requests if request.done()]:
            key, arm = self._requests.pop(request)
            if (error := request.exception()) is None:
                chain, notes = request.result()
                chains.append(replace(chain, problem=key))  # a hint's was asked as another problem
                self._failing, self._trial = [], None
                for note in notes:
                    if note not in self._notes:
                        self._notes[note] = None
                        log.warning(note)
            elif isinstance(error, Failed):
                self._failures[str(error)] += 1
                self._failing.append((key, arm, error))
                self._settle([(key, arm.name, None)])
            else:
                self._fatal = error
        # A budget must bind on a server that counts no tokens too.
        return list(map(self._grade, chains)), sum(chain.length or len(chain.text) // 3 for chain in chains)
