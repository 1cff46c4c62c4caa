"""The work that a run folder still holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from graft.design import GREEDY
from graft.donors import Candidates, Lender
from graft.plan import Plan, Task
from graft.problems import sample, seeded_order
from graft.problems.hints import hinted
from graft.records import Problem, was_stopped
from graft.store.ledger import Ledger


def work_of(
    settings: Mapping[str, Any], problems: Sequence[Problem], twins: Sequence[Problem], shard: str | None = None
) -> list[Problem]:
    """In seeded order, so that what an interrupted run has finished is a random sample. Twins follow their original."""
    index, shards = map(int, (shard or "0/1").split("/"))
    limit, seed = settings["limit"], settings["seed"] or 0
    if limit and limit < len(problems):  # an import keeps all of its problems
        problems = sample(problems, limit, seed, settings["balance"])
    families = {problem.id: [problem] for problem in seeded_order(problems, seed)[index % shards :: shards]}
    for twin in twins if settings["twins"] else ():  # imported ones are left as they came
        families.get(str(twin.twin_of), []).append(twin)
    return [problem for family in families.values() for problem in family]


def audited(stratum: Iterable[Problem], audit: int, seed: int) -> frozenset[str]:
    """The keys of the stratum problems that get every arm under `--audit`."""
    return frozenset(problem.key for problem in seeded_order(list(stratum), seed)[:audit])


def stratum_of(ledger: Ledger, plan: Plan, problems: Iterable[Problem]) -> list[Problem]:
    return [p for p in problems if p.twin_of is None and plan.right_samples(ledger.results(p.key)) == 0]


def settled(plan: Plan, ledger: Ledger, settings: Mapping[str, Any]) -> Plan:
    """With the audit and the solvable problems, as far as the ledger shows them."""
    originals = [problem for problem in ledger.problems.values() if problem.twin_of is None]
    if plan.audit:
        plan = replace(plan, audited=audited(stratum_of(ledger, plan, originals), settings["audit"], settings["seed"]))
    if plan.twins and plan.twins.parents is not None:
        solvable = frozenset(p.id for p in originals if ledger.results(p.key).get(GREEDY.name))
        plan = replace(plan, twins=replace(plan.twins, parents=solvable))
    return plan


def task_of(ledger: Ledger, plan: Plan, problem: Problem) -> Task:
    """Without what needs the disk."""
    entries, results = ledger.entries[problem.key], ledger.results(problem.key)
    task = Task(problem, results, frozenset(entries.keys() - results.keys()))
    if plan.ration:
        task.cut_off = {arm for arm in results if was_stopped(entries[arm].stop)}
    if plan.design.hints and plan.fixed is None and plan.is_rated(problem.key) and not plan.right_samples(results):
        task.hints = {share: found for share in plan.design.hints if (found := hinted(problem, share))}
    return task


def is_unfinished(ledger: Ledger, plan: Plan, problem: Problem) -> bool:
    return problem.key not in ledger.skipped and bool(plan.missing(task_of(ledger, plan, problem)))


def greedy_of(ledger: Ledger, problem: Problem) -> Sequence[int] | str | None:
    entry = ledger.current(problem.key).get(GREEDY.name)
    return (chain := ledger.chain(entry)).tokens or chain.text if entry else None


def lenders(ledger: Ledger, names: Iterable[str], candidates: Candidates, problem: Problem) -> dict[str, Lender]:
    """Any other problem will do, and only a twin that greedy solves."""
    found = {}
    for name in names:
        for donor in candidates.of(problem, name):
            if name != "other" and not ledger.results(donor.key).get(GREEDY.name):
                continue
            if (greedy := greedy_of(ledger, donor)) is not None:
                found[name] = Lender(donor, ledger.prompt_tokens(donor.key), greedy)
                break
    return found
