"""Plain grades from the other cores, while this one reads and stores."""

import os
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain as joined
from itertools import islice, repeat

from graft.grading.rules import Rules
from graft.grading.sandbox.environment import is_passed_on
from graft.grading.sandbox.worker import WORKER, usable_cores
from graft.records import Chain, Grade, Problem, Stop

_ALONE = 8192  # chains, which take about as long to grade as a process takes to start
_MOST_PROCESSES = 4  # reading feeds no more
_BATCH_CHAINS, _BATCH_CHARACTERS = 512, 1 << 20
_IDLE_SECONDS = 60  # so that none outlives a killed parent for long
_Batch = list[tuple[Problem, Chain]]


def graded_ahead(
    chains: Iterable[tuple[Problem, Chain]], rules: Rules
) -> Iterator[tuple[Problem, Chain, Grade | None]]:
    """In the order given. None leaves a chain to the caller, which has the algebra's cache and raises any error."""
    rest = iter(chains)
    for problem, chain in rest if rules.checker_id else islice(rest, _ALONE):
        yield problem, chain, None
    if first := next(rest, None):
        rest = joined([first], rest)
        if processes := min(usable_cores() - 1, _MOST_PROCESSES):
            yield from _spread(rest, rules, processes)
        yield from ((problem, chain, None) for problem, chain in rest)


def _spread(
    chains: Iterator[tuple[Problem, Chain]], rules: Rules, processes: int
) -> Iterator[tuple[Problem, Chain, Grade | None]]:
    """Stops early, with nothing lost, where processes cannot be had."""
    # Unlike the standard library's, these neither fork among threads nor run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        pool = ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS, initializer=_start)
    except (OSError, NotImplementedError):
        return
    sent: deque[tuple[_Batch, Future[list[Grade | None]] | None]] = deque()
    with pool:
        while batch := _batch(chains):
            try:
                sent.append((batch, pool.submit(_plain_grades, rules, [(p, c.text, c.stop) for p, c in batch])))
            except (OSError, RuntimeError, AssertionError):  # the last is a daemon's refusal to have children
                sent.append((batch, None))
                break
            if len(sent) > 3 * processes:
                yield from _received(*sent.popleft())
        while sent:
            yield from _received(*sent.popleft())


def _batch(chains: Iterator[tuple[Problem, Chain]]) -> _Batch:
    batch, room = [], _BATCH_CHARACTERS
    for problem, chain in islice(chains, _BATCH_CHAINS):
        batch.append((problem, chain))
        if (room := room - len(chain.text)) < 0:
            break
    return batch


def _received(batch: _Batch, reply: Future[list[Grade | None]] | None) -> Iterator[tuple[Problem, Chain, Grade | None]]:
    grades: Iterable[Grade | None] = repeat(None)
    with suppress(Exception):
        grades = reply.result() if reply else grades
    return ((problem, chain, grade) for (problem, chain), grade in zip(batch, grades, strict=False))


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    WORKER.close()  # no algebra here
    for name in [name for name in os.environ if not is_passed_on(name)]:
        del os.environ[name]


def _plain_grades(rules: Rules, responses: list[tuple[Problem, str, Stop | None]]) -> list[Grade | None]:
    begun = (rules.begin(*response) for response in responses)
    return [grade if isinstance(grade, Grade) else None for grade in begun]
