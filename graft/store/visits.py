"""The record of one problem at one training step, and the writer of a history's files."""

import zlib
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graft.records import AnswerSource, Chain, Grade, Outcome, Stop
from graft.store.folder import STEPS
from graft.store.header import HistoryFiles
from graft.store.journal import Journal
from graft.store.ledger import chain_record, shared_grade

COUNTS = ("step", "samples", "right_samples", "offset")  # the arrays beside `key` in a file of counts


class StoredChain(NamedTuple):
    """What is known of a chain without reading its text. It is stored as a list, in this order."""

    arm: str
    shard: int  # an index into `HistoryFiles.chains`
    offset: int
    hash: str
    text_crc: int  # of its text alone, to know it in a file that is given again
    length: int | None
    stop: Stop | None
    empty: bool
    applied: bool
    origin: int | None  # the file that it came from, as an index into `Header.sources`
    source_correct: bool | None
    outcome: Outcome
    answer: str | None
    answer_source: AnswerSource | None
    error: str | None

    @property
    def grade(self) -> Grade:
        return shared_grade(self.outcome, self.answer, self.answer_source, self.error)

    def regraded(self, grade: Grade) -> "StoredChain":
        return self._replace(outcome=grade.outcome, answer=grade.answer, answer_source=grade.source, error=grade.error)


class Visit(NamedTuple):
    problem: str  # a key
    step: int
    chains: list[StoredChain]

    @staticmethod
    def from_json(record: Mapping[str, Any]) -> "Visit":
        return Visit(record["problem"], record["step"], [StoredChain(*chain) for chain in record["chains"]])


class NewChain(NamedTuple):
    chain: Chain
    grade: Grade
    origin: int | None
    source_correct: bool | None


def text_crc(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))


def counts_file(shard: Path) -> Path:
    """The file that holds the counts of the visits in `shard`."""
    return shard.with_name(f"{shard.name.partition('.')[0]}.npz")


def remove_superseded(path: Path, files: HistoryFiles) -> None:
    """Removes the visits that a regrade has written again. Hold the folder's lock."""
    for shard in (path / STEPS / "visits").glob("*.checked.jsonl"):
        if shard.name not in files.visits and shard.resolve().is_relative_to(path.resolve()):
            counts_file(shard).unlink(missing_ok=True)
            shard.unlink()


class VisitWriter:
    """Writes new shards under `path`, to follow those in `files`. They count once a header names them."""

    def __init__(self, path: Path, files: HistoryFiles) -> None:
        self._files = files
        self._chains = Journal(path / STEPS / "chains")
        self._visits = Journal(path / STEPS / "visits")
        self._chain_shard: Path | None = None
        self._visit_shard: Path | None = None
        self._keys: list[str] = []
        self._counts = array("q")

    def add_chains(self, step: int, chains: Sequence[NewChain]) -> list[StoredChain]:
        """Stores the texts. They belong to the history once a visit holds what this returns."""
        records = ({"step": step, **chain_record(new.chain)} for new in chains)
        stored = []
        for place, (chain, grade, origin, source_correct) in zip(self._chains.append(records), chains, strict=True):
            self._chain_shard = place.shard
            stored.append(
                StoredChain(
                    arm=chain.arm,
                    shard=len(self._files.chains),
                    offset=place.offset,
                    hash=chain.hash,
                    text_crc=text_crc(chain.text),
                    length=chain.length if chain.tokens is None else len(chain.tokens),
                    stop=chain.stop,
                    empty=not chain.text.strip(),
                    applied=chain.applied,
                    origin=origin,
                    source_correct=source_correct,
                    outcome=grade.outcome,
                    answer=grade.answer,
                    answer_source=grade.source,
                    error=grade.error,
                )
            )
        return stored

    def add_visit(self, visit: Visit) -> None:
        """It supersedes any earlier record of the same problem and step."""
        (place,) = self._visits.append([visit._asdict()])
        results = [chain.grade.correct for chain in visit.chains if chain.arm.startswith("sample:")]
        self._visit_shard = place.shard
        self._keys.append(visit.problem)
        self._counts.extend((visit.step, len(results) - results.count(None), results.count(True), place.offset))

    def close(self) -> None:
        self._chains.close()
        self._visits.close()

    def finish(self) -> HistoryFiles:
        """Returns the history's files, with the new ones."""
        self.close()
        if not self._visit_shard:
            return self._files
        columns = dict(zip(COUNTS, np.asarray(self._counts).reshape(-1, len(COUNTS)).T, strict=True))
        np.savez(counts_file(self._visit_shard), allow_pickle=False, key=np.array(self._keys, "S"), **columns)
        chains = (*self._files.chains, self._chain_shard.name) if self._chain_shard else self._files.chains
        return replace(self._files, chains=chains, visits=(*self._files.visits, self._visit_shard.name))
