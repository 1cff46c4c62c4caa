"""An index of a run's prompts, chains and grades. Texts stay on disk until they are asked for."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from graft.arms.registry import stored_arm
from graft.errors import DiskError
from graft.grading import VERSION
from graft.grading.rules import Rules
from graft.records import TOO_LONG, AnswerSource, Chain, Grade, Outcome, Problem, Stop
from graft.store.journal import Address, Journal, read_at

_RESERVE_BYTES = 4 << 20
_STOPS: dict[str | None, Stop | None] = {"eos": "eos", "length": "length", "loop": "loop", None: None}
_WORDS: dict[Any, Any] = {word: word for word in (*get_args(Outcome), *get_args(AnswerSource))}


class Prompted(NamedTuple):
    """A problem's prompt; `skipped` if it was too long for the model."""

    problem: str
    tokens: tuple[int, ...]
    skipped: bool = False


class Graded(NamedTuple):
    problem: str
    hash: str  # of the chain
    grade: Grade


Record = Prompted | Chain | Graded


class Traits(NamedTuple):
    """What many chains have in common, so that their entries share one copy."""

    shard: Path
    stop: Stop | None
    cap: int | None
    empty: bool
    applied: bool
    too_long: bool  # it stands for an arm whose own prompt outgrew the context


_recent_traits = lru_cache(maxsize=1 << 12)(Traits)


def traits_of(shard: Path, arm: str, stop: str | None, cap: int | None, empty: bool, applied: bool) -> Traits:
    too_long = not applied and stored_arm(arm).told
    return _recent_traits(shard, _STOPS[stop], cap, empty, applied, too_long)


@dataclass(slots=True)
class Entry:
    """What is known of a chain without reading its text."""

    offset: int  # in its shard
    hash: str
    length: int | None
    traits: Traits

    @property
    def shard(self) -> Path:
        return self.traits.shard

    @property
    def stop(self) -> Stop | None:
        return self.traits.stop

    @property
    def cap(self) -> int | None:
        return self.traits.cap

    @property
    def empty(self) -> bool:
        return self.traits.empty

    @property
    def applied(self) -> bool:
        return self.traits.applied

    @property
    def too_long(self) -> bool:
        return self.traits.too_long

    def outgrown_by(self, cap: int | None) -> bool:
        return self.traits.stop == "length" and self.cap is not None and cap is not None and cap > self.cap


class Ledger:
    """Covers `problems`, under their current golds and the given `rules` and `cap`."""

    def __init__(self, path: Path, problems: Iterable[Problem], rules: Rules, cap: int | None) -> None:
        self.path, self.rules, self.cap = path, rules, cap
        self.problems: dict[str, Problem] = {}
        self.entries: dict[str, dict[str, Entry]] = {}
        self.skipped: set[str] = set()
        self.strays: set[str] = set()  # problems that have chains here and are not covered
        self._prompts: dict[str, Address] = {}
        self._grades: dict[str, dict[str, Grade | None]] = {}  # by problem, then by hash
        self._outdated: set[tuple[str, str]] = set()  # graded by another version
        self._journals = {name: Journal(path / name) for name in ("prompts", "chains", "grades")}
        self._reserve = ExitStack()
        self._reserved = 0  # bytes
        self._lost = 0  # chains; a run that is stopping tries to store its last ones too
        for problem in problems:
            self.cover(problem)
        self.refresh()

    def cover(self, problem: Problem) -> None:
        self.problems[problem.key], self.entries[problem.key], self._grades[problem.key] = problem, {}, {}

    def include(self, problem: str, arm: str, entry: Entry, grade: Grade) -> None:
        """Index a chain that is stored outside this ledger's journals, as a history's are."""
        self.entries[problem][sys.intern(arm)] = entry
        self._grades[problem][entry.hash] = grade

    def refresh(self) -> None:
        """Take in what other writers have added."""
        for name, journal in self._journals.items():
            index = self._indexer(name)
            for place, record in journal.read_new(partial(_check_by_content, name)):
                try:
                    if record["problem"] in self.problems:
                        index(place, record)
                    elif name == "chains":
                        self.strays.add(record["problem"])
                except (KeyError, TypeError, ValueError, AttributeError):
                    journal.pass_over(place)

    @property
    def damaged(self) -> dict[Path, int]:
        """How many records were passed over in each file."""
        return {shard: count for journal in self._journals.values() for shard, count in journal.damaged.items()}

    def grade(self, problem: str, entry: Entry) -> Grade | None:
        return TOO_LONG if entry.traits.too_long else self._grades[problem].get(entry.hash)

    def current(self, problem: str) -> dict[str, Entry]:
        """A problem's chains by arm, less those that were cut off under a lower cap."""
        return {arm: entry for arm, entry in self.entries[problem].items() if not entry.outgrown_by(self.cap)}

    def results(self, problem: str) -> dict[str, bool | None]:
        """Whether each current chain is right; None where that is unknown."""
        return {
            arm: grade.correct if (grade := self.grade(problem, entry)) else None
            for arm, entry in self.current(problem).items()
        }

    def needs_grade(self, problem: str, entry: Entry) -> bool:
        return self.grade(problem, entry) is None or (problem, entry.hash) in self._outdated

    def chain(self, entry: Entry) -> Chain:
        return chain_of(read_at(Address(entry.shard, entry.offset)))

    def prompt_tokens(self, problem: str) -> list[int] | None:
        return read_at(self._prompts[problem])["tokens"] if problem in self._prompts else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold some disk space back, so that the chains in hand still fit when the disk fills."""
        with ExitStack() as stack:
            for journal in self._journals.values():
                stack.callback(journal.close)
            stack.callback(self._free_reserve)
            self._take_reserve()
            yield

    def add(self, records: Sequence[Record], indexed: bool = True) -> None:
        """A writer that will never ask for these records saves time and memory if they are not `indexed`."""
        if not records:
            return
        todo: dict[str, list[dict[str, Any]]] = {name: [] for name in self._journals}
        bases: dict[str, dict[str, Any]] = {}  # by problem
        for record in records:
            if isinstance(record, Chain):
                todo["chains"].append(chain_record(record))
            elif isinstance(record, Graded):
                if not (basis := bases.get(record.problem)):
                    basis = bases[record.problem] = {**self._basis(record.problem), "grader": VERSION}
                todo["grades"].append(
                    {"problem": record.problem, "hash": record.hash, **basis, **_stated(record.grade, error=None)}
                )
            elif record.skipped or self.prompt_tokens(record.problem) != list(record.tokens):
                todo["prompts"].append(record._asdict())
        try:
            self._write(todo, indexed)
        except OSError as error:
            self._free_reserve()
            with suppress(OSError):
                self._write(todo, indexed)
            self._lost += len(todo["chains"])
            message = f"Cannot write in {self.path}: {error.strerror}."
            if self._reserved and error.errno in (errno.ENOSPC, errno.EDQUOT):
                message += f" graft held back a reserve of {self._reserved / 2**20:.2g} MB, and has released it."
            raise DiskError(message, self._lost) from error

    def _basis(self, problem: str) -> dict[str, Any]:
        """What a grade depends on, besides its chain."""
        checker = {"checker": self.rules.checker_id} if self.rules.checker_id else {}
        others = self.problems[problem].other_golds
        forms = {"other_golds": list(others)} if others else {}
        return {"gold": self.problems[problem].gold, **forms, "strict": self.rules.strict, **checker}

    def _take_reserve(self) -> None:
        """It takes at most a quarter of what is free, so that it is never what stops a run from starting."""
        try:
            size = min(_RESERVE_BYTES, shutil.disk_usage(self.path).free // 4)
            reserve = self._reserve.enter_context(tempfile.TemporaryFile(dir=self.path))  # noqa: SIM115
            reserve.write(os.urandom(size))  # random, for disks that compress
            reserve.flush()
            self._reserved = size
        except OSError:  # a quota does not show in the free space
            self._free_reserve()

    def _free_reserve(self) -> None:
        with suppress(OSError):
            self._reserve.close()

    def _write(self, todo: Mapping[str, list[dict[str, Any]]], indexed: bool) -> None:
        for name, records in todo.items():
            if not records:
                continue
            places = self._journals[name].append(records)
            if indexed:
                index = self._indexer(name)
                for place, record in zip(places, records, strict=True):
                    index(place, record)
            records.clear()

    def _indexer(self, name: str) -> Callable[[Address, dict[str, Any]], None]:
        """Not kept, since the cycle would hold a dropped ledger's memory while the next is read."""
        return {"prompts": self._index_prompt, "chains": self._index_chain, "grades": self._index_grade}[name]

    def _index_prompt(self, place: Address, record: dict[str, Any]) -> None:
        self._prompts[record["problem"]] = place
        (self.skipped.add if record["skipped"] else self.skipped.discard)(record["problem"])

    def _index_chain(self, place: Address, record: dict[str, Any]) -> None:
        chains, arm, tokens = self.entries[record["problem"]], sys.intern(record["arm"]), record["tokens"]
        if arm not in chains or chains[arm].outgrown_by(record["cap"]):
            length = record.get("length") if tokens is None else len(tokens)
            empty, applied = not record["text"].strip(), record.get("applied", True)
            traits = traits_of(place.shard, arm, record["stop"], record["cap"], empty, applied)
            chains[arm] = Entry(place.offset, record["hash"], length, traits)
            self._grades[record["problem"]].setdefault(record["hash"], None)  # so that both share one string

    def _index_grade(self, place: Address, record: dict[str, Any]) -> None:
        problem, chain = record["problem"], record["hash"]
        basis = record.get("gold"), record.get("strict"), record.get("checker")
        if basis != (self.problems[problem].gold, self.rules.strict, self.rules.checker_id):
            return
        if tuple(record.get("other_golds", ())) != (self.problems[problem].other_golds or ()):
            return
        if record["grader"] == VERSION:
            self._outdated.discard((problem, chain))
        elif self._grades[problem].get(chain) and (problem, chain) not in self._outdated:
            return
        else:
            self._outdated.add((problem, chain))
        grade = shared_grade(record["outcome"], record.get("answer"), record.get("source"), record.get("error"))
        self._grades[problem][chain] = grade


def _check_by_content(kind: str, record: Mapping[str, Any]) -> None:
    """What can be told of a record from format 1, which has no checksum."""
    if kind == "chains":
        stored_arm(record["arm"])
        if Chain("", "", record["text"], stop=record["stop"]).hash != record["hash"]:
            raise ValueError("its text has changed")
    elif kind == "grades" and record["outcome"] not in get_args(Outcome):
        raise ValueError("it has no outcome")


def shared_grade(outcome: Outcome, answer: str | None, source: AnswerSource | None, error: str | None) -> Grade:
    """Equal grades are one object, and all share their words, since a large run holds millions."""
    return _recent_grade(_WORDS.get(outcome, outcome), answer, _WORDS.get(source, source), error)


_recent_grade = lru_cache(maxsize=1 << 16)(Grade)


def chain_record(chain: Chain) -> dict[str, Any]:
    return {**_stated(chain, length=None, applied=True, source_outcome=None), "hash": chain.hash}


def chain_of(record: Mapping[str, Any]) -> Chain:
    return Chain(
        problem=record["problem"],
        arm=record["arm"],
        text=record["text"],
        tokens=None if record["tokens"] is None else tuple(record["tokens"]),
        stop=record["stop"],
        cap=record["cap"],
        length=record.get("length"),
        applied=record.get("applied", True),
        source_outcome=record.get("source_outcome"),
    )


def _stated(record: Chain | Grade, **usual: Any) -> dict[str, Any]:
    fields = vars(record).copy()
    for name, value in usual.items():
        if fields[name] is value:
            del fields[name]
    return fields
