"""A user's own function from (problem, response) to a verdict, run in a subprocess like the grader's."""

import atexit
import json
import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.grading.find.extract import extract
from graft.grading.find.thinking import without_thinking
from graft.grading.find.values import ValueFinder
from graft.grading.sandbox.worker import Worker, then
from graft.records import Grade, Problem, Stop, digest
from graft.util.plugins import read_source, run_source

_LONGEST = 300  # characters of an answer or an error


@dataclass(frozen=True)
class CheckerFacts:
    """What a run stores of its checker."""

    name: str
    id: str  # the hash of its code


@dataclass(frozen=True)
class Checker:
    """Holds its source, so that a worker on another machine needs no file."""

    path: str
    function: str
    source: str

    @staticmethod
    def named(name: str) -> "Checker":
        """From FILE or FILE:FUNCTION. It is loaded now, so that a broken one costs no chains."""
        match = re.fullmatch(r"(.+):([^\W\d]\w*)", name)
        path, function = match.groups() if match else (name, "check")
        checker = Checker(str(Path(path).expanduser().resolve()), function, read_source(path))
        if refusal := _worker(checker).refusal():
            raise GraftError(refusal)
        return checker

    @property
    def facts(self) -> CheckerFacts:
        return CheckerFacts(f"{Path(self.path).name}:{self.function}", digest(self.function, self.source))

    def submit(self, problem: Problem, response: str, stop: Stop | None) -> Future[Grade]:
        fields = {name: value for name, value in vars(problem).items() if name != "key"}
        return then(_worker(self).ask(json.dumps([fields, response, stop], default=str)), _from_reply)


def _from_reply(line: str) -> Grade:
    if line == "error":
        return Grade("error", error="it ended its process")
    return Grade("timeout") if line == "timeout" else Grade(*json.loads(line))


@cache
def _worker(checker: Checker) -> Worker:
    worker = Worker(remembered=256, module=__name__, greeting=asdict(checker), limit=1)  # it may keep state
    atexit.register(worker.close)
    return worker


def start(greeting: dict[str, str]) -> Callable[..., str]:
    """Runs in the subprocess."""
    checker = Checker(**greeting)
    check = getattr(run_source(checker.path, checker.source), checker.function, None)
    if not callable(check):
        raise GraftError(f"{checker.path} has no function {checker.function}. Name one as FILE:FUNCTION.")

    def handle(fields: dict[str, Any], response: str, stop: Stop | None) -> str:
        tuples: dict[str, Any] = {name: tuple(fields[name]) for name in ("options", "other_golds") if fields[name]}
        problem = Problem(**(fields | tuples))
        try:
            grade = _grade(check, problem, response, stop)
        except (Exception, SystemExit) as error:
            grade = Grade("error", error=repr(error)[:_LONGEST])
        return json.dumps(list(vars(grade).values()))

    return handle


def _grade(check: Callable[[Problem, str], Any], problem: Problem, response: str, stop: Stop | None) -> Grade:
    text = without_thinking(response)
    verdict = check(problem, text)
    verdict, answer = verdict if isinstance(verdict, tuple) and len(verdict) == 2 else (verdict, None)
    if verdict is None:
        return Grade("no_answer")
    if type(verdict).__name__ not in ("bool", "bool_"):  # a string such as "wrong" would count as true
        raise TypeError(f"a verdict is True, False or None, not {verdict!r}")
    found = extract(response, ValueFinder(), stop)
    shown = str(answer) if answer is not None else found.answer if found and found.answer else text.strip()[-80:]
    source = found.source if found and found.source != "last_sentence" else None
    return Grade("correct" if verdict else "wrong", shown[:_LONGEST] or None, source)
