"""How many chains and tokens a run has left, going by how it has gone so far."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from graft.design import GREEDY
from graft.endings import CAP, THINKING_CAP
from graft.plan import Plan, Task
from graft.records import Problem
from graft.runs.work import task_of
from graft.store.ledger import Ledger

_PRIOR_TRIES, _PRIOR_RATE = 10, 0.04  # of one retry, before any has run
_PLAIN_LENGTH, _THINKING_LENGTH = 320, 4096  # guesses at a chain's tokens, before any has run
_SPELLED, _CHARACTERS = 40, 3.5  # imported chains read to guess a length, and characters a token


class Forecast(NamedTuple):
    problems: int  # with a chain due
    due: int  # chains that are certain to run
    chains: int  # with those that their outcomes are likely to call for
    tokens: int


def forecast(
    ledger: Ledger, plan: Plan, work: Sequence[Problem], audit: int | None = None, under_way: int = 0
) -> Forecast:
    """`plan` is as `settled` gives it. `under_way` counts the tokens of chains that have begun."""
    design, tasks = plan.design, [task_of(ledger, plan, p) for p in work if p.key not in ledger.skipped]
    lacking = {task.problem.key: len(plan.lacking(task)) for task in tasks}
    originals = [task for task in tasks if task.problem.twin_of is None] if plan.fixed is None else []
    rights = [plan.right_samples(task.results) for task in originals]
    stratum = [task for task, right in zip(originals, rights, strict=True) if right == 0]
    decided = len(rights) - rights.count(None)
    undecided = sum(right is None and lacking[t.problem.key] > 0 for t, right in zip(originals, rights, strict=True))
    share, tries = (len(stratum) + 1) / (decided + 2), _tries_left(plan, stratum)

    hard = 0.0  # chains of stratum problems, which are longer
    for task in stratum:
        in_turns = (due := lacking[task.problem.key]) and not plan.is_rated(task.problem.key) and not task.recovered
        hard += tries[sum(arm.name in task.results for arm in design.retries)] if in_turns else due
    other = float(sum(lacking.values()) - sum(lacking[task.problem.key] for task in stratum))
    joining, begun = undecided * share, int(plan.imported_k is None)  # greedy is due already, except after an import
    rated = min(joining, max(audit - len(stratum), 0)) if audit else joining
    retries = 0 if plan.scope == "all" else len(design.retries) - begun
    hard += rated * (retries + len(design.measures)) + (joining - rated) * (tries[0] - begun)
    if plan.scope != "all" and begun:
        other += undecided * len(design.substitutes) * (rights.count(1) + 0.3) / (decided + 2)
    if design.turns and plan.fixed is None:
        other += sum(_later_turns(plan, task, share) for task in originals)
    if plan.twins and plan.fixed is None:
        other += _twin_chains(plan, tasks, lacking, share)

    usual = _length(ledger, tasks, under_way)
    tokens = other * usual + hard * (_length(ledger, stratum) if len(stratum) >= 5 else usual) - under_way
    chains = round(hard + other)
    return Forecast(
        sum(map(bool, lacking.values())), sum(lacking.values()), chains, round(max(tokens, chains * usual / 8))
    )


def _tries_left(plan: Plan, stratum: Sequence[Task]) -> list[float]:
    """For a problem that stops at its first right retry, after each number of wrong ones."""
    retries = plan.design.retries
    tried, right = np.zeros((2, len(retries)))
    for task in stratum if plan.audit else ():
        for turn, arm in enumerate(retries):
            if arm.name not in task.results:
                break
            tried[turn] += 1
            if task.results[arm.name]:
                right[turn] += 1
                break
    usual = (right.sum() + _PRIOR_TRIES * _PRIOR_RATE) / (tried.sum() + _PRIOR_TRIES)
    left = [0.0]
    for chance in ((right + _PRIOR_TRIES * usual) / (tried + _PRIOR_TRIES))[::-1].tolist():
        left.append(1 + (1 - chance) * left[-1])
    return left[::-1]


def _later_turns(plan: Plan, task: Task, share: float) -> float:
    """The turns beyond the one that is due. A stratum problem is likely to take them all."""
    said = [task.results[arm.name] for arm in plan.design.conversation if arm.name in task.results]
    if any(right is not False for right in said):
        return 0.0
    return share * max(plan.design.turns - len(said), 0)


def _twin_chains(plan: Plan, tasks: Sequence[Task], lacking: dict[str, int], share: float) -> float:
    """Beyond those that are due."""
    assert plan.twins
    design, chains = plan.design, 0.0
    greedy = {t.problem.id: t.results[GREEDY.name] for t in tasks if not t.problem.twin_of and GREEDY.name in t.results}
    solvable = (sum(map(bool, greedy.values())) + 1) / (len(greedy) + 2)
    opening = len({*design.wording_arms, *(design.samples if plan.twins.grafts else ())})
    ladder = share * len(design.grafts) * plan.twins.grafts
    for task in (task for task in tasks if task.problem.twin_of):
        if plan.twins.parents is not None and task.problem.twin_of not in greedy:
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
