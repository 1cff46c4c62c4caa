"""How many chains and tokens a run has left, going by how it has gone so far."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.arms.needs import Group, Task
from graft.backends import Planner
from graft.endings import CAP, THINKING_CAP
from graft.pipeline.plan import Plan, until_right
from graft.pipeline.work import task_of
from graft.records import Problem
from graft.store.ledger import Ledger

_PRIOR_TRIES, _PRIOR_RATE = 10, 0.04  # of one retry, before any has run
_PRIOR_RECOVERY = 0.3  # the share of the stratum that some retry recovers, before any has run
_PLAIN_LENGTH, _THINKING_LENGTH = 320, 4096  # guesses at a chain's tokens, before any has run
_SPELLED, _CHARACTERS = 40, 3.5  # imported chains read to guess a length, and characters a token


class WorkForecast(NamedTuple):
    problems: int  # with a chain due
    due: int  # chains that are certain to run
    chains: int  # with those that their outcomes are likely to call for
    tokens: int


class _Expected(NamedTuple):
    """Numbers of chains."""

    hard: float  # of stratum problems, which are longer
    other: float


def forecast(ledger: Ledger, plan: Planner, work: Sequence[Problem], under_way: int = 0) -> WorkForecast:
    """`plan` is a settled or a fixed one. `under_way` counts the tokens of chains that have begun."""
    tasks = [task_of(ledger, problem) for problem in work if problem.key not in ledger.skipped]
    lacking = {task.problem.key: len(plan.lacking(task)) for task in tasks}
    due = sum(lacking.values())
    stratum: list[Task] = []
    expected = _Expected(0, due)
    if isinstance(plan, Plan):
        originals = (task for task in tasks if task.problem.twin_of is None)
        stratum = [task for task in originals if plan.right_samples(task.results) == 0]
        expected = _expected_chains(plan, tasks, stratum, lacking)

    usual_length = _length(ledger, tasks, under_way)
    hard_length = _length(ledger, stratum) if len(stratum) >= 5 else usual_length
    chains = round(expected.hard + expected.other)
    tokens = expected.other * usual_length + expected.hard * hard_length - under_way
    return WorkForecast(sum(map(bool, lacking.values())), due, chains, round(max(tokens, chains * usual_length / 8)))


def _expected_chains(plan: Plan, tasks: Sequence[Task], stratum: Sequence[Task], lacking: dict[str, int]) -> _Expected:
    design, study = plan.design, plan.design.study
    originals = [task for task in tasks if task.problem.twin_of is None]
    waiting = [task for task in originals if not plan.is_decided(task.problem, task.results)]
    decided = len(originals) - len(waiting)
    undecided = [task for task in waiting if lacking[task.problem.key]]
    stopping = [task for task in undecided if not plan.gets_every_sample(task.problem)]
    share = (len(stratum) + 1) / (decided + 2)
    tries = _tries_left(
        design.retries, stratum if study.audit else (), [_PRIOR_RATE] * len(design.retries), pooled=True
    )

    hard = 0.0
    for task in stratum:
        due = lacking[task.problem.key]
        one_at_a_time = due and not plan.gets_every_arm(task.problem) and not plan.is_recovered(task)
        hard += tries[sum(arm.name in task.results for arm in design.retries)] if one_at_a_time else due
    joining = len(undecided) * share
    joining_whole = share * sum(task.problem.key not in plan.fitted for task in undecided)
    if study.audit:
        audited = sum(task.problem.key not in plan.fitted for task in stratum)
        joining_whole = min(joining_whole, max(study.audit - audited, 0))
    counted = 0 if plan.imported_k else len(design.needed[Group.DRAWN])  # retries that are due already
    retries = 0 if study.scope == "all" else len(design.retries) - counted
    measures = len(design.measures) - (len(design.needed[Group.STEERED]) if study.scope == "all" else 0)
    hard += joining_whole * (retries + measures)
    hard += (joining - joining_whole) * (tries[0] - counted)
    if plan.tenth is not None:
        hard += _deep_correction(plan, stratum, lacking, joining_whole * len(stopping) / max(len(undecided), 1))

    other = float(sum(lacking.values()) - sum(lacking[task.problem.key] for task in stratum))
    if study.scope != "all" and not plan.imported_k:
        rights = [plan.right_samples(task.results) for task in originals if plan.gets_every_sample(task.problem)]
        one_right = (rights.count(1) + 0.3) / (len(rights) - rights.count(None) + 2)
        other += (len(undecided) - len(stopping)) * one_right * len(design.needed[Group.ONE_RIGHT])
    if stopping:
        samples_left = _tries_left(design.samples, originals, _prior_chances(design.k))
        for task in stopping:
            drawn = sum(arm.name in task.results for arm in design.samples)
            other += max(samples_left[drawn] - 1, 0)  # the next one is due already
    # Where an arm depends on misses that are still to come, a stratum problem is likely to get it.
    for task in originals:
        other += share * sum(arm.is_wanted(task) is None for arm in design.needed[Group.ORIGINAL])
    if study.twins:
        other += _twin_chains(plan, tasks, lacking, share)
    return _Expected(hard, other)


def _deep_correction(plan: Plan, stratum: Sequence[Task], lacking: dict[str, int], joining: float) -> float:
    """What `--sequential` changes in the count of deep samples.

    `joining` problems outside the tenth have been counted with all of them, and the stratum with those that are due.
    """
    deep, retries = plan.design.needed[Group.DEEP], plan.design.retries
    if not deep:
        return 0.0
    measured = [task for task in stratum if plan.gets_every_arm(task.problem)]
    recovered = [task for task in measured if plan.is_recovered_by_retry(task.results)]
    retried = [task for task in measured if all(arm.name in task.results for arm in retries)]
    recoveries = sum(plan.is_recovered_by_retry(task.results) for task in retried)
    recovery = (recoveries + 2 * _PRIOR_RECOVERY) / (len(retried) + 2)
    left = _tries_left(deep, recovered, _prior_chances(len(deep), misses=plan.design.k))

    chains = joining * (recovery * left[0] - len(deep))
    for task in measured:
        if plan.gets_every_sample(task.problem) or not lacking[task.problem.key]:
            continue
        if not plan.is_recovered_by_retry(task.results):
            chains += recovery * left[0]
        elif until_right(deep, task):
            chains += left[sum(arm.name in task.results for arm in deep)] - 1
    return chains


def _prior_chances(count: int, misses: int = 0) -> list[float]:
    """The chance that each of `count` samples is right if all before it were wrong, where any rate is as likely."""
    return [1 / (misses + turn + 2) for turn in range(count)]


def _tries_left(
    order: Sequence[Arm], tasks: Sequence[Task], prior: Sequence[float], pooled: bool = False
) -> list[float]:
    """For a problem that stops at the first right arm of `order`, after each number of wrong ones.

    Each arm's chance is its record on `tasks`, drawn toward `prior`; if `pooled`, toward the record of them all.
    """
    tried, right = np.zeros((2, len(order)))
    for task in tasks:
        for turn, arm in enumerate(order):
            if arm.name not in task.results:
                break
            tried[turn] += 1
            if task.results[arm.name]:
                right[turn] += 1
                break
    usual = np.array(prior)
    if pooled:
        usual = (right.sum() + _PRIOR_TRIES * usual) / (tried.sum() + _PRIOR_TRIES)
    left = [0.0]
    for chance in ((right + _PRIOR_TRIES * usual) / (tried + _PRIOR_TRIES))[::-1].tolist():
        left.append(1 + (1 - chance) * left[-1])
    return left[::-1]


def _twin_chains(plan: Plan, tasks: Sequence[Task], lacking: dict[str, int], share: float) -> float:
    """Beyond those that are due."""
    design, chains = plan.design, 0.0
    greedy = {t.problem.id: t.results[GREEDY.name] for t in tasks if not t.problem.twin_of and GREEDY.name in t.results}
    solvable = (sum(map(bool, greedy.values())) + 1) / (len(greedy) + 2)
    opening = len(design.needed[Group.TWIN])
    ladder = share * len(set(design.needed[Group.TWIN_STRATUM]) - set(design.needed[Group.TWIN]))
    for task in (task for task in tasks if task.problem.twin_of):
        if design.study.twin_scope == "solvable" and task.problem.twin_of not in greedy:
            chains += solvable * (opening + ladder)
        elif lacking[task.problem.key] and plan.right_samples(task.results) is None:
            chains += ladder
    return chains


def _length(ledger: Ledger, tasks: Sequence[Task], under_way: int = 0) -> float:
    """Short chains finish first, so the tokens of unfinished ones count too."""
    entries = [entry for task in tasks for entry in ledger.entries[task.problem.key].values()]
    cap = ledger.cap or CAP
    lengths: list[float] = [entry.length for entry in entries if entry.length is not None]
    lengths = lengths or [len(ledger.chain(entry).text) / _CHARACTERS for entry in islice(entries, _SPELLED)]
    if lengths:
        return min((sum(lengths) + under_way) / len(lengths), cap)
    return min(cap / 2, _THINKING_LENGTH if cap >= THINKING_CAP else _PLAIN_LENGTH)
