"""Which chains a problem needs next, given how its earlier ones went.

Arms and analyses say what each group of problems needs. The plan says which groups a problem is in, and how much
effort it gets.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from graft.analyses.base import design_for
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.needs import Group, Task
from graft.arms.registry import parse_arm
from graft.problems import first_keys, seeded_tenth
from graft.records import Problem
from graft.store.header import Header
from graft.store.ledger import Ledger


@dataclass(frozen=True)
class Effort:
    """The one rule of audits, budgets and stopping early.

    The stratum problems in `whole` get every arm, so they alone can feed the rates. Any other tries `order`, one arm
    at a time, until one is right.
    """

    whole: frozenset[str] | None = None  # their keys; None for all
    order: Sequence[Arm] = ()
    fills_gaps: bool = False  # a right arm does not excuse those before it, which a budget passed over
    skips_unfinished: bool = False  # a problem whose samples mostly did not finish tries nothing


@dataclass(frozen=True)
class Plan:
    design: Design
    imported_k: int = 0  # an import with samples generates on the stratum only
    effort: Effort = Effort()
    solvable: frozenset[str] = frozenset()  # the ids whose twins run, under `--twin-scope solvable`
    verdicts_only: bool = False  # a budget's pass leaves out what decides no verdict
    tenth: frozenset[str] | None = None  # under `--sequential`, the keys of those that still get every sample
    fitted: frozenset[str] = frozenset()  # the keys of those that a vector was fitted on, which feed no rate

    def lacking(self, task: Task) -> list[Arm]:
        """The arms that are certain to run."""
        wanted = list(self._wanted(task))
        if task.outgrown:
            wanted += [arm for arm in (*self.design.arms, *self.design.measures) if arm.name in task.outgrown]
        undone = {arm.name: arm for arm in wanted if arm.name not in task.results}
        return [arm for arm in undone.values() if arm.is_wanted(task)]

    def missing(self, task: Task) -> list[Arm]:
        """Those that can start now."""
        return [arm for arm in self.lacking(task) if arm.can_start(task)]

    def right_samples(self, results: Mapping[str, bool | None]) -> int | None:
        """None until all k are known."""
        known = [results.get(arm.name) for arm in self.design.samples]
        return None if None in known else known.count(True)

    def is_solved(self, results: Mapping[str, bool | None]) -> bool:
        return any(results.get(arm.name) for arm in self.design.samples)

    def is_decided(self, problem: Problem, results: Mapping[str, bool | None]) -> bool:
        """Whether it has all of the k samples that it will get."""
        has_stopped = not self.gets_every_sample(problem) and self.is_solved(results)
        return has_stopped or self.right_samples(results) is not None

    def is_recovered_by_retry(self, results: Mapping[str, bool | None]) -> bool:
        return any(results.get(arm.name) for arm in self.design.retries if not arm.told)

    def is_recovered(self, task: Task) -> bool:
        """Whether any try is right, also one that the study has ceased to ask for."""
        right = (parse_arm(name) for name, is_right in task.results.items() if is_right)
        return any(not arm.told and not self.design.is_measure(arm) for arm in right)

    def gets_every_arm(self, problem: Problem) -> bool:
        if problem.key in self.fitted:
            return False
        return self.effort.whole is None or problem.key in self.effort.whole

    def gets_every_sample(self, problem: Problem) -> bool:
        return self.tenth is None or problem.key in self.tenth or problem.twin_of is not None

    def runs_twins_of(self, parent: str | None) -> bool:
        return self.design.study.twin_scope == "all" or parent in self.solvable

    def _wanted(self, task: Task) -> Iterator[Arm]:
        right = self.right_samples(task.results)
        is_twin = task.problem.twin_of is not None
        groups = list(self._twin_groups(task, right) if is_twin else self._groups(task, right))
        for group in groups:
            yield from self._needed(group, task)
        if right == 0 and not is_twin and Group.RETRIED not in groups:
            yield from self._next_retry(task)

    def _needed(self, group: Group, task: Task) -> Sequence[Arm]:
        """What the group gets, less the samples that `--sequential` spares this problem."""
        arms = self.design.needed[group]
        if self.gets_every_sample(task.problem):
            return arms
        if group is Group.SCREENED:
            return until_right(arms, task)
        if group is Group.DEEP:
            return until_right(arms, task) if self.is_recovered_by_retry(task.results) else []
        return [] if group is Group.ONE_RIGHT else arms

    def _groups(self, task: Task, right: int | None) -> Iterator[Group]:
        is_measured = right == 0 and self.gets_every_arm(task.problem)
        is_retried = is_measured or self.design.study.scope == "all"
        # An import draws more samples only if k was raised, and never for a problem that came with too few.
        if not self.imported_k or is_retried or f"sample:{self.imported_k - 1}" in task.results:
            yield Group.SCREENED
        if not self.imported_k:
            yield Group.DRAWN
        if is_retried:
            yield Group.RETRIED
        if is_measured:
            yield Group.MEASURED
            yield Group.DEEP
        if is_retried and task.problem.key not in self.fitted:
            yield Group.STEERED
        if not self.verdicts_only:
            if right == 1 and not self.imported_k:
                yield Group.ONE_RIGHT
            yield Group.ORIGINAL

    def _twin_groups(self, task: Task, right: int | None) -> Iterator[Group]:
        if self.runs_twins_of(task.problem.twin_of):
            yield Group.TWIN
            if right == 0:
                yield Group.TWIN_STRATUM

    def _next_retry(self, task: Task) -> list[Arm]:
        effort, samples = self.effort, self.design.samples
        if not effort.fills_gaps and self.is_recovered(task):
            return []
        if effort.skips_unfinished and 2 * sum(arm.name in task.unfinished for arm in samples) >= len(samples):
            return []
        return until_right(effort.order, task)


@dataclass(frozen=True)
class FixedPlan:
    """Each problem's arms outright, for work beside a run's own: probes, donors, locating and writing twins."""

    design: Design
    arms: Mapping[str, Sequence[Arm]]  # by the problem's key

    def lacking(self, task: Task) -> list[Arm]:
        return [arm for arm in self.arms[task.problem.key] if arm.name not in task.results]

    def missing(self, task: Task) -> list[Arm]:
        return self.lacking(task)


def until_right(order: Sequence[Arm], task: Task) -> list[Arm]:
    """The next arm of `order` to try, unless one before it was right."""
    for arm in order:
        if arm.name not in task.results:
            return [arm]
        if task.results[arm.name]:
            break
    return []


def first_plan(header: Header, problems: Iterable[Problem]) -> Plan:
    """The plan before any round has found the audit, or the solvable problems."""
    design = design_for(header.study, header.samples_are_served)
    effort = Effort(whole=frozenset()) if header.study.audit else Effort(order=design.retries)
    tenth = seeded_tenth(list(problems), header.study.seed) if header.study.sequential else None
    imported_k = header.imported.k if header.imported else 0
    return Plan(design, imported_k, effort, tenth=tenth, fitted=frozenset(header.fitted))


def settled_plan(header: Header, ledger: Ledger) -> Plan:
    """The plan with the audit and the solvable problems, as far as the ledger shows them."""
    study, plan = header.study, first_plan(header, ledger.problems.values())
    originals = [problem for problem in ledger.problems.values() if problem.twin_of is None]
    if study.audit:
        audited = first_keys(stratum_of(ledger, plan, originals), study.audit, study.seed)
        plan = replace(plan, effort=Effort(audited, plan.design.retries, fills_gaps=bool(header.rationed)))
    if study.twins and study.twin_scope == "solvable":
        solvable = frozenset(problem.id for problem in originals if ledger.results(problem.key).get(GREEDY.name))
        plan = replace(plan, solvable=solvable)
    return plan


def stratum_of(ledger: Ledger, plan: Plan, problems: Iterable[Problem]) -> list[Problem]:
    """The stratum problems that may feed the rates."""
    originals = (problem for problem in problems if problem.twin_of is None and problem.key not in plan.fitted)
    return [problem for problem in originals if plan.right_samples(ledger.results(problem.key)) == 0]
