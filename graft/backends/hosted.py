"""Chains from an endpoint. A request that fails leaves its chain missing, for a resume to ask again."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future

from graft.backends import Update
from graft.backends.endpoint import Endpoint, Failed
from graft.backends.solver import Grading, Solver
from graft.errors import EndpointError, log
from graft.grading.rules import Rules
from graft.plan import Task
from graft.records import Arm, Chain
from graft.study import Study

_FAILED_PROBLEMS = 5  # in a row, after which the server is taken to be down


class HostedBackend(Solver):
    def __init__(self, study: Study, rules: Rules) -> None:
        super().__init__(rules)
        self.endpoint, self.concurrency = Endpoint(study), study.concurrency
        self._requests: dict[Future[Chain], tuple[str, Arm]] = {}
        self._failures: Counter[str] = Counter()
        self._failing: list[str] = []  # the problem of each failure since the last success
        self._fatal: BaseException | None = None

    def close(self) -> None:
        self.endpoint.close()

    def _has_room(self) -> bool:
        return len(self._requests) < 2 * self.concurrency

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._fatal or self._failures)

    def collect(self) -> Update:
        """A failure is raised one call late, once the chains that came with it are stored."""
        if self._fatal:
            raise self._fatal
        if len(set(self._failing)) >= _FAILED_PROBLEMS and len(self._failing) > 2 * self.concurrency:
            raise EndpointError(f"The endpoint keeps failing: {self._cause()}.")
        if self._failures and not super().busy:
            if not self.answered:
                raise EndpointError(f"Every request to the endpoint failed: {self._cause()}.")
            log.warning("%d requests failed (%s). Resume to ask for them again.", self._failures.total(), self._cause())
            self._failures.clear()
            self._failing = []
        return super().collect()

    def _cause(self) -> str:
        return self._failures.most_common(1)[0][0]

    def _request(self, task: Task, arms: Sequence[Arm]) -> None:
        for arm in arms:
            request = self.endpoint.request(task.problem, arm)
            self._requests[request] = task.problem.key, arm
            request.add_done_callback(lambda _: self._news.set())

    def _decode(self) -> tuple[list[Grading], int]:
        self._wait()
        chains = []
        for request in [request for request in self._requests if request.done()]:
            key, arm = self._requests.pop(request)
            if (error := request.exception()) is None:
                chains.append(request.result())
                self._failing = []
            elif isinstance(error, Failed):
                self._failures[str(error)] += 1
                self._failing.append(key)
                self._settle([(key, arm.name, None)])
            else:
                self._fatal = error
        return [self._grade(chain) for chain in chains], sum(chain.length or 0 for chain in chains)
