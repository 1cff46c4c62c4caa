"""Storing an import's graded chains as the visits of a history."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from graft.errors import log
from graft.grading import VERSION
from graft.records import Grade, Problem
from graft.rollouts.adding import Earlier
from graft.rollouts.collecting import Collected
from graft.rollouts.header import Outcomes
from graft.store.header import HistoryFiles
from graft.store.history import History, history_of
from graft.store.visits import NewChain, Visit, VisitWriter


def store_steps(
    graded: Iterable[tuple[Collected, Grade]],
    scratch: Path,
    earlier: Earlier,
    problems: Mapping[str, Problem],
    conflicted: Collection[str],
) -> tuple[HistoryFiles, Outcomes]:
    """Writes new shards in `scratch`. Returns all the history's files, and how each problem's last visit went."""
    before = earlier.history.files if earlier.history else HistoryFiles(VERSION)
    disputed = 0
    with closing(VisitWriter(scratch, replace(before, conflicted=tuple(sorted(conflicted))))) as writer:
        for (key, step), visit in groupby(graded, key=lambda pair: (pair[0].problem.key, pair[0].step)):
            assert step is not None
            chains = [NewChain(item.chain, grade, item.origin, item.source_correct) for item, grade in visit]
            writer.add_visit(Visit(key, step, [*earlier.chains(key, step), *writer.add_chains(step, chains)]))
            disputed += sum({new.grade.correct, new.source_correct} == {True, False} for new in chains)
        files = writer.finish()
    outcomes = Outcomes()
    if earlier.history and files == before:
        return files, outcomes
    if disputed:
        log.info("New chains, of any step, that the source grades otherwise than graft: %d.", disputed)
    added = history_of(scratch, replace(files, visits=files.visits[len(before.visits) :]))
    for last in _last_visits(earlier.history, added):
        if problem := problems.get(last.problem):
            for chain in last.chains:
                outcomes.add(problem, last.step, chain.arm, chain.grade, chain.source_correct)
    return files, outcomes


def _last_visits(held: History | None, added: History) -> Iterator[Visit]:
    """Each problem's last visit in either. Where both have it, the added record is the whole one."""
    held_steps = held.last_steps if held else {}
    yield from added.last_visits(key for key, step in added.last_steps.items() if step >= held_steps.get(key, step))
    if held:
        yield from held.last_visits(
            key for key, step in held_steps.items() if step > added.last_steps.get(key, step - 1)
        )
