"""Which chains a problem needs next, given how its earlier ones went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

from graft.design import GREEDY, Design
from graft.donors import Lender
from graft.records import Arm, Problem

Results = Mapping[str, bool | None]  # by arm name; None where a chain has no usable grade


@dataclass
class Task:
    problem: Problem
    results: dict[str, bool | None] = field(default_factory=dict)
    outgrown: frozenset[str] = frozenset()  # cut off under a lower cap, so due again
    prompt: list[int] | None = None  # of its stored chains
    donors: Mapping[str, Lender] = field(default_factory=dict)  # by the name of their vector
    hints: Mapping[float, Problem] = field(default_factory=dict)  # by share, where its solution gives one
    greedy: Sequence[int] | str | None = None  # for its forks; text, if it was imported without tokens
    cut_off: set[str] = field(default_factory=set)  # arms
    replies: dict[str, str] = field(default_factory=dict)  # the conversation so far, by arm

    @property
    def recovered(self) -> bool:
        return any(right and not Arm.parse(arm).told for arm, right in self.results.items())


@dataclass(frozen=True)
class TwinPlan:
    grafts: bool  # twins too get k samples, and the grafts of the headline's place where those all miss
    parents: frozenset[str] | None  # the ids whose twins run; None for all


class Ration(NamedTuple):
    """One pass of a budget. Stratum problems outside `whole` try `arms` in turn, until one is right."""

    whole: frozenset[str]
    arms: Sequence[Arm] = ()
    patient: bool = False  # whether those whose samples were mostly cut off do too


@dataclass(frozen=True)
class Plan:
    design: Design
    scope: str
    imported_k: int | None = None  # an imported run generates on the stratum only
    audit: bool = False
    audited: frozenset[str] | None = None  # None while the stratum, and so the audit, is not yet known
    fixed: Mapping[str, Sequence[Arm]] | None = None  # each problem's arms, in place of the design's
    twins: TwinPlan | None = None
    waiting: frozenset[str] = frozenset()  # vectors whose donors are not yet known
    ration: Ration | None = None
    in_order: bool = False  # a budget took arms out of turn, so a right one does not excuse those before it
    metered: bool = False  # no more than a batch may be under way
    closed: bool = False  # nothing more may start

    def missing(self, task: Task) -> list[Arm]:
        """Those that can start now."""
        if self.closed:
            return []
        lacking, has_greedy = self.lacking(task), GREEDY.name in task.results
        return [
            arm
            for arm in lacking
            if not (self.waiting and arm.donor in self.waiting) and (has_greedy or arm.kind != "fork")
        ]

    def lacking(self, task: Task) -> list[Arm]:
        if self.fixed is not None:
            return [arm for arm in self.fixed[task.problem.key] if arm.name not in task.results]
        wanted = self._wanted(task) if task.problem.twin_of is None else self._wanted_of_twin(task)
        if self.twins and task.problem.twin_of is None and not self.ration:
            wanted = list(dict.fromkeys([*wanted, *self.design.wording_arms]))
        if self.design.turns and task.problem.twin_of is None and not self.ration:
            pairs = pairwise(self.design.conversation)
            wanted = [*wanted, *(arm for before, arm in pairs if task.results.get(before.name) is False)]
        if task.outgrown:
            every, chosen = dict.fromkeys([*self.design.arms, *self.design.measures, *wanted]), set(wanted)
            wanted = [arm for arm in every if arm in chosen or arm.name in task.outgrown]
        return [a for a in wanted if a.name not in task.results and (a.kind != "hint" or a.strength in task.hints)]

    def right_samples(self, results: Results) -> int | None:
        """None until all k are known."""
        known = [results.get(arm.name) for arm in self.design.samples]
        return None if None in known else known.count(True)

    def is_rated(self, key: str) -> bool:
        """Whether a stratum problem gets every arm."""
        return key in self.ration.whole if self.ration else not self.audit or key in (self.audited or ())

    def _wanted_of_twin(self, task: Task) -> list[Arm]:
        design, twins = self.design, self.twins
        if not twins or (twins.parents is not None and task.problem.twin_of not in twins.parents):
            return []
        ladder = design.ladders["grafts"] if self.right_samples(task.results) == 0 else []
        return list(dict.fromkeys([*design.wording_arms, *(design.samples + ladder if twins.grafts else ())]))

    def _wanted(self, task: Task) -> list[Arm]:
        design, results = self.design, task.results
        right = self.right_samples(results)
        if right == 0 and self.is_rated(task.problem.key):
            return [*design.arms, *design.measures]
        if self.scope == "all":
            return design.arms
        if right == 0 and (turns := self._turns(task)):
            return [arm for arm in turns if arm.name not in results][:1]
        if self.imported_k is None:
            return [*design.samples, GREEDY, *(design.substitutes if right == 1 and not self.ration else ())]
        # More samples are drawn only if k was raised, and never for a problem that came with too few.
        return design.samples if f"sample:{self.imported_k - 1}" in results else []

    def _turns(self, task: Task) -> Sequence[Arm]:
        """What a stratum problem that feeds no rate tries, one arm at a time."""
        if ration := self.ration:
            cut = sum(arm.name in task.cut_off for arm in self.design.samples)
            return () if task.recovered or (2 * cut >= self.design.k and not ration.patient) else ration.arms
        if self.audited is None or (task.recovered and not self.in_order):
            return ()
        return list(takewhile(lambda arm: not task.results.get(arm.name), self.design.retries))
