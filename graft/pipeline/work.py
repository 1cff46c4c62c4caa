"""The work that a run folder still holds."""

from collections.abc import Iterable, Sequence

from graft.arms.greedy import GREEDY
from graft.arms.needs import DonorText, Task
from graft.backends import Planner
from graft.pipeline.donors import Candidates
from graft.problems import sample, seeded_order
from graft.records import Problem, was_stopped
from graft.store.ledger import Ledger
from graft.study import Study


def work_of(
    study: Study, problems: Sequence[Problem], twins: Sequence[Problem], shard: str | None = None
) -> list[Problem]:
    """In seeded order, so that what an interrupted run has finished is a random sample. Twins follow their original."""
    index, shards = map(int, (shard or "0/1").split("/"))
    if study.limit and study.limit < len(problems):  # an import keeps all of its problems
        problems = sample(problems, study.limit, study.seed, study.balance)
    families = {problem.id: [problem] for problem in seeded_order(problems, study.seed)[index % shards :: shards]}
    for twin in twins if study.twins else ():  # imported ones are left as they came
        families.get(str(twin.twin_of), []).append(twin)
    return [problem for family in families.values() for problem in family]


def task_of(ledger: Ledger, problem: Problem) -> Task:
    """The task as far as the ledger's index shows it, which is enough to tell what it lacks."""
    entries = ledger.entries[problem.key]
    results = ledger.results(problem.key)
    unfinished = {arm for arm in results if was_stopped(entries[arm].stop)}
    return Task(problem, results, unfinished, outgrown=frozenset(entries.keys() - results.keys()))


def is_unfinished(ledger: Ledger, plan: Planner, problem: Problem) -> bool:
    return problem.key not in ledger.skipped and bool(plan.lacking(task_of(ledger, problem)))


def donor_texts(ledger: Ledger, names: Iterable[str], candidates: Candidates, problem: Problem) -> dict[str, DonorText]:
    """Any other problem will do, and only a twin that greedy solves."""
    found = {}
    for name in names:
        for donor in candidates.of(problem, name):
            if name != "other" and not ledger.results(donor.key).get(GREEDY.name):
                continue
            if entry := ledger.current(donor.key).get(GREEDY.name):
                found[name] = DonorText(donor, ledger.prompt_tokens(donor.key), ledger.chain(entry))
                break
    return found
