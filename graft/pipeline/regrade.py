"""Grading stored chains, which needs no model."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path

from graft.analyses.noise.numbers import FOLDER as REPEATS
from graft.errors import GraftError, log
from graft.grading import VERSION
from graft.grading.ahead import graded_ahead
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.records import Chain, Grade, Problem
from graft.store.folder import Folder
from graft.store.history import read_history
from graft.store.ledger import Graded, Ledger
from graft.store.probes import FOLDER as PROBES
from graft.store.visits import VisitWriter, remove_superseded
from graft.util.progress import counted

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

    for problem, chain, grade in graded_ahead(chains, rules):
        queue.append((chain, grade or rules.begin_chain(problem, chain)))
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
    if stored.has_source_grades:
        log.warning("The imported chains keep their grades, which are the log's own rewards.")
        if stored.only_imported:
            return
    rules = Rules.given(stored.rules.strict if strict is None else strict, checker, stored.checker)
    if stored.history:
        _regrade_history(folder, rules)
        return
    problems = folder.read_problems()
    for part in filter(Path.exists, (path, path / PROBES, path / REPEATS)):
        ledger = Ledger(part, problems, rules, stored.study.max_new_tokens)
        with ledger.writing():
            regrade(ledger, problems, everything=True)
    with folder.locked():
        header = folder.read_header()
        study = header.study.replace(strict=rules.strict)
        folder.write_header(replace(header, study=study, checker=rules.stored_checker))


def _regrade_history(folder: Folder, rules: Rules) -> None:
    """Writes every visit again with its new grades. They replace the old ones all at once, or not at all."""
    with folder.locked():
        header = folder.read_header()
        history = read_history(folder.path, header)
        assert history
        problems = {problem.key: problem for problem in folder.read_problems()}
        visits, ahead = tee(visit for visit in history.visits(range(len(history.step))) if visit.problem in problems)
        due = ((problems[visit.problem], history.chain(stored)) for visit in ahead for stored in visit.chains)
        grades = (graded.grade for _, graded in counted(grade_chains(due, rules), "Grading chains", True))
        try:
            with folder.staging() as scratch:
                with closing(VisitWriter(scratch, replace(history.files, grader=VERSION, visits=()))) as writer:
                    for visit in visits:
                        writer.add_visit(visit._replace(chains=[it.regraded(next(grades)) for it in visit.chains]))
                    files = writer.finish()
                study = header.study.replace(strict=rules.strict)
                Folder(scratch).write_header(replace(header, study=study, checker=rules.stored_checker, history=files))
            remove_superseded(folder.path, files)
        except OSError as error:
            raise GraftError(f"Cannot write in {folder.path}: {error.strerror}. Mend that, and grade again.") from error
