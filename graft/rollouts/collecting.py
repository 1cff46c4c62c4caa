"""Reading a whole log before any of it is stored, since only the whole shows what its responses are."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from graft.errors import GraftError
from graft.records import Chain, Problem
from graft.rollouts import read_groups
from graft.rollouts.account import Account
from graft.rollouts.adding import Earlier
from graft.rollouts.copies import Copies
from graft.rollouts.facts import Step
from graft.rollouts.grouping import Grouping
from graft.rollouts.layouts import RolloutReader
from graft.rollouts.responses import Rollout, RolloutGroup
from graft.rollouts.stops import ended
from graft.util.progress import counted

_LARGEST_STEP = 2**63 - 1
_WAITING_CHARACTERS = 1 << 20
_LEAST_CHARACTERS = 1024  # even a short reply takes room


class Collected(NamedTuple):
    problem: Problem
    step: int | None  # None outside a history
    chain: Chain
    source_correct: bool | None
    origin: int | None  # its file, as an index into `Earlier.sources`


class _Reply(NamedTuple):
    row: int
    origin: int | None
    arm: str | None  # None for the next sample
    rollout: Rollout


class Collection:
    """`read` each file, and then take the `chains`. Meanwhile the responses wait in `spool`, a private file.

    A visit is a problem's responses at one step. Outside a history, a problem has one visit, whose step is None.
    """

    def __init__(
        self, reader: RolloutReader, stop: tuple[str, ...], spool: IO[bytes], grouping: Grouping, earlier: Earlier
    ) -> None:
        self.reader = reader
        self.stop = stop
        self.grouping = grouping
        self.earlier = earlier
        self.account = Account()
        self.copies = Copies()
        self.prompt_tokens: dict[str, tuple[int, ...]] = {}  # by problem
        self.until: set[tuple[str, ...]] = set()  # each list of stop texts that the log states
        self.left_out: Counter[str] = Counter()
        self._presumed_greedy = Copies()
        self._only_step: Step | None = None  # outside a history
        self._spool = spool
        self._offsets: dict[tuple[str, int | None], list[int]] = defaultdict(list)  # in the spool, by visit
        self._waiting: dict[tuple[str, int | None], list[Any]] = defaultdict(list)  # rows, on their way there
        self._waiting_characters = 0
        self._origin: int | None = None  # of the file that is being read
        self._fates: list[str] = []  # of the spooled rows

    def read(self, path: Path, arm: str | None) -> None:
        """`arm` is for the rows that state none, and may be "sample"."""
        self._origin = self.earlier.origins.get(path)
        for group in counted(read_groups(path, self.reader), "Reading rows", True):
            if arm:
                named = None if arm == "sample" else arm
                group = group._replace(rollouts=[r._replace(arm=r.arm or named, greedy=None) for r in group.rollouts])
            try:
                self._take(group, path)
            except GraftError as error:
                raise GraftError(f"{path}, {group.where}: {error}") from None

    def _take(self, group: RolloutGroup, path: Path) -> None:
        problem = group.problem and self.grouping.problem_of(group.problem, path)
        if not group.problem or not problem:
            reason = "repeated_twins" if group.problem else "no_gold"
            self.left_out[reason] += 1
            self.account.rows[reason] += 1
            return
        if group.prompt_tokens and group.problem.key == problem.key:
            self.prompt_tokens.setdefault(problem.key, group.prompt_tokens)
        fates = [self._spool_visit(problem.key, step, part, path) for step, part in self._by_step(group).items()]
        if "spooled" in fates:
            self._fates.append("repeated")  # until one of its responses is used
        else:
            self.account.rows["repeated" if "repeated" in fates else "empty"] += 1

    def _by_step(self, group: RolloutGroup) -> dict[int | None, RolloutGroup]:
        """The parts of a row, which may list responses of several steps."""
        if self.reader.options.steps is None:
            self._check_one_step(group)
            return {None: group}
        parts: dict[int, list[Rollout]] = defaultdict(list)
        for rollout in group.rollouts:
            if rollout.step is None and rollout.failed:
                self.account.failed[""] += 1
            else:
                parts[_numbered(rollout.step)].append(rollout)
        return {step: group._replace(rollouts=rollouts) for step, rollouts in parts.items()}

    def _check_one_step(self, group: RolloutGroup) -> None:
        for rollout in group.rollouts:
            if self._only_step is None:
                self._only_step = rollout.step
            if rollout.step not in (None, self._only_step):
                raise GraftError(
                    f"steps {self._only_step} and {rollout.step} are different models, so their samples cannot be "
                    "pooled. Keep every step apart with --steps all, or choose one with --step."
                )

    def _spool_visit(self, key: str, step: int | None, group: RolloutGroup, path: Path) -> str:
        """Returns what became of the responses: they were "spooled", "repeated" or "empty"."""
        visit = _visit_name(key, step)
        if self.account.is_repeat(visit, group, path):
            return "repeated"
        if not (rollouts := list(self.account.screened(visit, group))):
            return "empty"
        for rollout in rollouts:
            self._waiting_characters += max(len(rollout.text), _LEAST_CHARACTERS)
            if not rollout.arm and rollout.greedy != "stated":
                (self._presumed_greedy if rollout.greedy else self.copies).add(visit, rollout)
        self.until.add(group.until)
        plain = [tuple(rollout) for rollout in rollouts]  # a class takes pickle as long as all the rest
        self._waiting[key, step].append((len(self._fates), self._origin, group.until, plain))
        if self._waiting_characters > _WAITING_CHARACTERS:
            self._spool_waiting()
        return "spooled"

    def _spool_waiting(self) -> None:
        """A visit's rows mostly lie near one another, and are faster to write and read together."""
        for visit, rows in self._waiting.items():
            self._offsets[visit].append(self._spool.tell())
            pickle.dump(rows, self._spool)
        self._waiting.clear()
        self._waiting_characters = 0

    def chains(self, kept: Mapping[str, Problem]) -> Iterator[Collected]:
        """The new chains of the `kept` problems, a visit at a time, each under its arm. This completes the counts."""
        self._spool_waiting()
        self.copies.settle()
        presumption_holds = not self._presumed_greedy.mostly_differ
        if not presumption_holds:
            self.reader.note_settings(temperature=None, top_p=None)
        for (key, step), offsets in self._offsets.items():
            if key in kept:
                replies = list(self._tries(_visit_name(key, step), offsets, presumption_holds))
                yield from self._new_chains(kept[key], step, replies)
            else:
                for row, *_ in self._spooled(offsets):
                    self._fates[row] = "conflicting_golds"
        self._offsets.clear()
        self.left_out["conflicting_golds"] = len(self.grouping.conflicted)
        self.left_out["failed_requests"] = self.account.failed.total()
        self.account.rows.update(self._fates)
        self.account.rows.update(self.reader.passed_over)

    def _spooled(self, offsets: Sequence[int]) -> Iterator[tuple[int, int | None, tuple[str, ...], list[Rollout]]]:
        for offset in offsets:
            self._spool.seek(offset)
            for row, origin, until, plain in pickle.load(self._spool):
                yield row, origin, until, list(map(Rollout._make, plain))

    def _tries(self, visit: str, offsets: Sequence[int], presumption_holds: bool) -> Iterator[_Reply]:
        """A visit's responses, less the samples that are only copies."""
        for row, origin, until, rollouts in self._spooled(offsets):
            for rollout in rollouts:
                is_greedy = rollout.greedy == "stated" or (rollout.greedy == "presumed" and presumption_holds)
                arm = rollout.arm or ("greedy" if is_greedy else None)
                if arm or not self.copies.is_copy(visit, rollout):
                    yield _Reply(row, origin, arm, ended(rollout, (*until, *self.stop)))

    def _new_chains(self, problem: Problem, step: int | None, replies: Sequence[_Reply]) -> Iterator[Collected]:
        stored = self.earlier.chains(problem.key, step)
        taken = {chain.arm for chain in stored}
        texts = [reply.rollout.text for reply in replies]
        repeated = self.earlier.repeated(stored, texts, [reply.origin for reply in replies])
        for reply, is_repeat in zip(replies, repeated, strict=True):
            if is_repeat:
                continue
            if reply.arm in taken:
                self.left_out["duplicates"] += 1
                continue
            arm = reply.arm or _next_sample(taken)
            taken.add(arm)
            self._fates[reply.row] = "used"
            chain = reply.rollout.as_chain(problem.key, arm)
            yield Collected(problem, step, chain, reply.rollout.correct, reply.origin)

    def notes(self) -> Iterator[str]:
        yield from self.account.notes()
        if note := self.copies.note():
            yield note
        if ids := list(self.grouping.shared_ids):
            yield (
                f"Ids that stand for more than one question or prompt: {len(ids):,} (first: {ids[0]}). "
                "Each text is a problem of its own."
            )


def _visit_name(key: str, step: int | None) -> str:
    """Repeats and copies are sought within a visit, since another step may well give the same reply."""
    return key if step is None else f"{key}@{step}"


def _numbered(step: Step | None) -> int:
    """A history puts its steps in order, so each must be a number."""
    if step is None:
        raise GraftError("the row states no step. Give it a `step` column, or name its file as in step_10.jsonl.")
    if not isinstance(step, int) or abs(step) > _LARGEST_STEP:
        raise GraftError(
            f"the step {str(step)[:40]!r} is no whole number of up to 18 digits, so it has no place in a history. "
            "Number it, or leave it out with --steps A-B."
        )
    return step


def _next_sample(arms: set[str]) -> str:
    """Numbers samples from 0 without a search, also beside greedy."""
    index = 0
    for start in (len(arms), len(arms) - 1):
        if f"sample:{start - 1}" in arms:
            index = start
            break
    while (name := f"sample:{index}") in arms:
        index += 1
    return name
