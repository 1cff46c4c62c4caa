"""Grading stored chains and files of responses, which needs no model."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from typing import Any

from graft.errors import GraftError, log
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.problems.layouts import gold_of
from graft.records import Chain, Grade, Problem
from graft.rollouts.fields import content_of, decoded, stop_of
from graft.store.folder import Folder
from graft.store.ledger import Graded, Ledger
from graft.store.probes import FOLDER as PROBES
from graft.tables import read_rows

# While a slow comparison runs, later chains are taken up until both of these are in hand.
_AHEAD_CHAINS, _AHEAD_CHARACTERS = 2048, 16 << 20


def grade_chains(chains: Iterable[tuple[Problem, Chain]], rules: Rules) -> Iterator[tuple[Chain, Graded]]:
    """In the order given."""
    queue: deque[tuple[Chain, Grade | Future[Grade]]] = deque()
    held = 0

    def size(chain: Chain) -> int:
        return max(len(chain.text), 1024)  # even a short chain's records take room

    def oldest() -> tuple[Chain, Graded]:
        nonlocal held
        chain, begun = queue.popleft()
        held -= size(chain)
        return chain, Graded(chain.problem, chain.hash, awaited(begun))

    for problem, chain in chains:
        queue.append((chain, rules.begin(problem, chain.text, chain.stop)))
        held += size(chain)
        while queue and (isinstance(first := queue[0][1], Grade) or first.done()):
            yield oldest()
        if len(queue) > _AHEAD_CHAINS and held > _AHEAD_CHARACTERS:
            yield oldest()
    while queue:
        yield oldest()


def regrade(ledger: Ledger, problems: Iterable[Problem], everything: bool = False) -> None:
    """Grade the chains that lack a grade by this grader against the current gold, or else all of them."""
    due = (
        (problem, ledger.chain(entry))
        for problem in problems
        for entry in ledger.entries[problem.key].values()
        if everything or ledger.needs_grade(problem.key, entry)
    )
    grades = (graded for _, graded in grade_chains(due, ledger.rules))
    while batch := list(islice(grades, 512)):
        ledger.add(batch)


def regrade_run(path: Path, strict: bool | None, checker: str | None = None) -> None:
    """Grade every chain afresh. `strict` and `checker`, if given, become the run's."""
    folder = Folder(path)
    stored = folder.read_header()
    rules = Rules.given(stored.rules.strict if strict is None else strict, checker, stored.checker)
    problems = folder.read_problems()
    for part in filter(Path.exists, (path, path / PROBES)):
        ledger = Ledger(part, problems, rules, stored.settings["max_new_tokens"])
        with ledger.writing():
            regrade(ledger, problems, everything=True)
    with folder.locked():
        header = folder.read_header()
        header.settings["strict"], header.checker = rules.strict, rules.stored_checker
        folder.write_header(header)


def grade_file(path: Path, rules: Rules) -> Iterator[dict[str, Any]]:
    """Every row is checked before the first result is given."""
    pending = []
    for index, (where, fields) in enumerate(read_rows(path, is_header=lambda cells: "response" in _lowered(cells))):
        row = dict(zip(_lowered(fields), fields.values(), strict=True))
        try:
            if absent := [name for name in ("gold", "response")[bool(rules.checker) :] if row.get(name) is None]:
                raise GraftError(f"there is no {absent[0]}. Each row needs a gold and a response.")
            options = decoded(row.get("options")) or None
            if not isinstance(options, list | None):
                raise GraftError("options must be a list.")
            gold, stop = gold_of(row.get("gold"), options) or "", stop_of(row.get("stop"))
            begun = rules.begin(
                Problem(
                    str(row.get("id", index)),
                    str(row.get("question", "")),
                    gold,
                    tuple(options) if options else None,
                    columns=fields,
                ),
                content_of(row["response"]),
                stop,
            )
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None
        pending.append((row.get("id", index), begun))
    if not pending:
        raise GraftError(f"{path} holds no rows. Write one a line, with id, gold and response.")
    for name, begun in pending:
        grade = awaited(begun)
        found = {"answer": grade.answer, "correct": grade.correct}
        yield {"id": name, **found, "outcome": grade.outcome, "answer_source": grade.source} | (
            {"error": grade.error} if grade.error else {}
        )
    if unknown := sum(awaited(begun).correct is None for _, begun in pending):
        log.warning("The grader timed out or failed on %d rows; their `correct` is null.", unknown)


def _lowered(names: Iterable[Any]) -> list[str]:
    return [str(name).strip().lower() for name in names]
