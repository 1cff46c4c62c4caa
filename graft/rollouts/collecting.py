"""Reading a whole log before any of it is stored, since only the whole shows what its responses are."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import IO

from graft.errors import GraftError
from graft.records import Chain, Problem
from graft.rollouts import read_groups
from graft.rollouts.account import Account
from graft.rollouts.copies import Copies
from graft.rollouts.facts import Step
from graft.rollouts.grouping import Grouping
from graft.rollouts.layouts import RolloutReader
from graft.rollouts.responses import Rollout, RolloutGroup
from graft.rollouts.stops import ended
from graft.util.progress import counted


class Collection:
    """`read` each file, and then take the `chains`. Meanwhile the responses wait in `spool`, a private file."""

    def __init__(self, reader: RolloutReader, stop: tuple[str, ...], spool: IO[bytes]) -> None:
        self.reader, self.stop = reader, stop
        self.grouping, self.account, self.copies = Grouping(), Account(), Copies()
        self.arms: dict[str, dict[str, bool | None]] = defaultdict(dict)  # by problem, with the source's grades
        self.prompt_tokens: dict[str, tuple[int, ...]] = {}  # by problem
        self.steps: dict[str, Step] = {}  # by problem
        self.until: set[tuple[str, ...]] = set()  # each list of stop texts that the log states
        self.left_out: Counter[str] = Counter()
        self._presumed_greedy = Copies()
        self._spool, self._spooled = spool, 0

    def read(self, path: Path, arm: str | None) -> None:
        """`arm` is for the rows that state none, and may be "sample"."""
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
        self._check_step(problem, group)
        if self.account.is_repeat(problem.key, group, path):
            self.account.rows["repeated"] += 1
            return
        if group.prompt_tokens and group.problem.key == problem.key:
            self.prompt_tokens.setdefault(problem.key, group.prompt_tokens)
        if not (rollouts := list(self.account.screened(problem.key, group))):
            self.account.rows["empty"] += 1
            return
        for rollout in rollouts:
            if not rollout.arm and rollout.greedy != "stated":
                (self._presumed_greedy if rollout.greedy else self.copies).add(problem.key, rollout)
        self.until.add(group.until)
        pickle.dump((problem.key, group.until, rollouts), self._spool)
        self._spooled += 1

    def _check_step(self, problem: Problem, group: RolloutGroup) -> None:
        for rollout in group.rollouts:
            if rollout.step is None:
                continue
            first = self.steps.setdefault(problem.key, rollout.step)
            if self.reader.layout == "verl dump":  # there, the step is surely the trainer's, and no problem's own
                first = next(iter(self.steps.values()))
            if rollout.step != first:
                raise GraftError(
                    f"steps {first} and {rollout.step} are different models, so their samples cannot be pooled. "
                    "Choose one with --step."
                )

    def chains(self, kept: Mapping[str, Problem]) -> Iterator[tuple[Problem, Chain]]:
        """Those of the `kept` problems, each under its arm. This completes the counts."""
        self.copies.settle()
        presumption_holds = not self._presumed_greedy.mostly_differ
        if not presumption_holds:
            self.reader.note_settings(temperature=None, top_p=None)
        self._spool.seek(0)
        for _ in range(self._spooled):
            key, until, rollouts = pickle.load(self._spool)
            if key not in kept:
                self.account.rows["conflicting_golds"] += 1
                continue
            before = len(self.arms[key])
            for rollout in rollouts:
                if arm := self._arm_of(key, rollout, presumption_holds):
                    self.arms[key][arm] = rollout.correct
                    reply = ended(rollout, (*until, *self.stop))
                    yield kept[key], reply.as_chain(key, arm)
            self.account.rows["used" if len(self.arms[key]) > before else "repeated"] += 1
        self.left_out["conflicting_golds"] = len(self.grouping.conflicted)
        self.left_out["failed_requests"] = self.account.failed.total()
        self.account.rows.update(self.reader.passed_over)

    def _arm_of(self, key: str, rollout: Rollout, presumption_holds: bool) -> str | None:
        """None for a response that is no new try."""
        is_greedy = rollout.greedy == "stated" or (rollout.greedy == "presumed" and presumption_holds)
        arm = rollout.arm or ("greedy" if is_greedy else None)
        if arm is None:
            return None if self.copies.is_copy(key, rollout) else _next_sample(self.arms[key])
        if arm in self.arms[key]:
            self.left_out["duplicates"] += 1
            return None
        return arm

    def notes(self) -> Iterator[str]:
        yield from self.account.notes()
        if note := self.copies.note():
            yield note
        if ids := list(self.grouping.shared_ids):
            yield (
                f"Ids that stand for more than one question or prompt: {len(ids):,} (first: {ids[0]}). "
                "Each text is a problem of its own."
            )
        if (steps := len(set(self.steps.values()))) > 1:
            yield f"The rows come from {steps:,} steps. Each problem's chains are from one of them."


def _next_sample(arms: Mapping[str, bool | None]) -> str:
    """Numbers samples from 0 without a search, also beside greedy."""
    known = (start for start in (len(arms), len(arms) - 1) if f"sample:{start - 1}" in arms)
    return next(name for index in count(next(known, 0)) if (name := f"sample:{index}") not in arms)
