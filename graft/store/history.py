"""A run that was imported with `--steps`: each problem's visits, and the chains of each.

A visit is one problem at one training step. Its counts are read without touching any chain's text.
"""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graft.arms.registry import parse_arm
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.records import Chain, Grade, Problem
from graft.store.folder import STEPS, Folder
from graft.store.header import Header, HistoryFiles
from graft.store.journal import read_checked
from graft.store.ledger import Entry, Ledger, chain_of, traits_of
from graft.store.visits import COUNTS, StoredChain, Visit, counts_file


class Counts(NamedTuple):
    """One problem's visits, in the order of their steps."""

    step: NDArray[np.int64]
    samples: NDArray[np.int64]
    right_samples: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class History:
    """The arrays have one item for each visit, and are sorted by problem and then by step."""

    path: Path
    files: HistoryFiles
    keys: list[str]  # of the problems and twins, each of which has a visit
    problem: NDArray[np.int64]  # an index into `keys`
    step: NDArray[np.int64]
    samples: NDArray[np.int64]  # the plain samples that have a grade; 0 where there was only, say, a greedy chain
    right_samples: NDArray[np.int64]
    shard: NDArray[np.int64]  # with `offset`, where the visit's record lies
    offset: NDArray[np.int64]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each key's index in `keys`."""
        return {key: number for number, key in enumerate(self.keys)}

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Problem `i` has the visits from `starts[i]` up to `starts[i + 1]`."""
        return np.searchsorted(self.problem, np.arange(len(self.keys) + 1))

    @cached_property
    def steps(self) -> list[int]:
        """Every step that has a visit, in order."""
        return list(np.unique(self.step).tolist())

    @cached_property
    def last_steps(self) -> dict[str, int]:
        """Each problem's own last step, by its key."""
        return dict(zip(self.keys, self.step[self.starts[1:] - 1].tolist(), strict=True))

    def counts(self, key: str) -> Counts:
        """The arrays are empty for a problem that the history lacks."""
        span = self._span(key)
        return Counts(self.step[span], self.samples[span], self.right_samples[span])

    def chains(self, key: str, step: int) -> list[tuple[Chain, Grade]]:
        """One problem's chains at one step, in the order of their arms. There are none if it was not visited then."""
        visit = self.visit(key, step)
        stored = sorted(visit.chains, key=lambda chain: parse_arm(chain.arm).sort_key) if visit else []
        return [(self.chain(chain), chain.grade) for chain in stored]

    def all_chains(self, key: str) -> Iterator[tuple[int, Chain, Grade]]:
        """One problem's chains, each with its step, from the first step to the last."""
        for step in self.counts(key).step.tolist():
            for chain, grade in self.chains(key, step):
                yield step, chain, grade

    def visit(self, key: str, step: int) -> Visit | None:
        """All that is known of a visit's chains but their texts."""
        span = self._span(key)
        index = span.start + int(np.searchsorted(self.step[span], step))
        return next(self.visits([index])) if index < span.stop and self.step[index] == step else None

    def last_visits(self, keys: Iterable[str]) -> Iterator[Visit]:
        """The last visit of each of these problems, in no stated order."""
        return self.visits(self.starts[self.numbers[key] + 1] - 1 for key in keys)

    def visits(self, indices: Iterable[int]) -> Iterator[Visit]:
        """The visits at these places in the arrays, in the order in which they lie on the disk."""
        chosen = np.fromiter(indices, np.int64)
        places = sorted(zip(self.shard[chosen].tolist(), self.offset[chosen].tolist(), strict=True))
        for number, in_shard in groupby(places, key=lambda place: place[0]):
            shard = self.path / STEPS / "visits" / self.files.visits[number]
            with _reading(shard):
                yield from map(Visit.from_json, read_checked(shard, (offset for _, offset in in_shard)))

    def ledger(self, problems: Iterable[Problem], rules: Rules, cap: int | None) -> Ledger:
        """A ledger of each problem's last visit, for the analyses. It leaves out a problem that has none."""
        ledger = Ledger(self.path, [problem for problem in problems if problem.key in self.numbers], rules, cap)
        for visit in self.last_visits(ledger.problems):
            for it in visit.chains:
                shard = self._chain_shards[it.shard]
                traits = traits_of(shard, it.arm, it.stop, None, it.empty, it.applied)
                entry = Entry(it.offset, it.hash, it.length, traits)
                ledger.include(visit.problem, it.arm, entry, it.grade)
        return ledger

    def chain(self, stored: StoredChain) -> Chain:
        shard = self._chain_shards[stored.shard]
        with _reading(shard):
            (record,) = read_checked(shard, [stored.offset])
            return chain_of(record)

    def texts(self, chains: Iterable[StoredChain]) -> Iterator[str]:
        """The texts of many chains, in the order given. It is much faster than `chain` on each."""
        for number, in_shard in groupby(chains, key=lambda chain: chain.shard):
            shard = self._chain_shards[number]
            with _reading(shard):
                yield from (record["text"] for record in read_checked(shard, (chain.offset for chain in in_shard)))

    @cached_property
    def _chain_shards(self) -> list[Path]:
        return [self.path / STEPS / "chains" / name for name in self.files.chains]

    def _span(self, key: str) -> slice:
        number = self.numbers.get(key)
        return slice(0, 0) if number is None else slice(int(self.starts[number]), int(self.starts[number + 1]))


def read_history(path: Path, header: Header | None = None) -> History | None:
    """None for a run that was not imported with `--steps`. `header` is the run's, if the caller has read it."""
    files = (header or Folder(path).read_header()).history
    return history_of(path, files) if files else None


def history_of(path: Path, files: HistoryFiles) -> History:
    numbers = dict.fromkeys((key.encode() for key in files.conflicted), -1)
    parts = [np.empty((6, 0), np.int64)]
    for shard, name in enumerate(files.visits):
        file = counts_file(path / STEPS / "visits" / name)
        with _reading(file), np.load(file) as arrays:
            keys = arrays["key"].tolist()
            problem = [numbers.setdefault(key, len(numbers) - len(files.conflicted)) for key in keys]
            parts.append(np.array([problem, *(arrays[column] for column in COUNTS), [shard] * len(keys)], np.int64))
    table = np.concatenate(parts, axis=1)
    del parts
    order = np.lexsort((table[1], table[0]))
    problem_of, step_of = table[:2, order]
    # A visit that has gained chains was written again whole. The sort is stable, so its latest record comes last.
    is_latest = np.ones(len(order), bool)
    is_latest[:-1] = (problem_of[1:] != problem_of[:-1]) | (step_of[1:] != step_of[:-1])
    problems, step, samples, right_samples, offset, shards = table[:, order[is_latest & (problem_of >= 0)]]
    kept = [key.decode() for key, number in numbers.items() if number >= 0]
    return History(path, files, kept, problems, step, samples, right_samples, shards, offset)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise GraftError(
            f"{file} is damaged or unreadable ({error!r}). Restore it from a copy, or import into a new folder."
        ) from error
