"""The passes in which a budget is spent: the rates first, then what recovers most, and faulty problems last."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from graft.analyses.tabulating import tabulate
from graft.pipeline.allocation import by_yield, reaches
from graft.pipeline.plan import Effort, Plan, stratum_of
from graft.problems import first_keys
from graft.problems.golds import is_unreadable
from graft.records import Problem
from graft.store.ledger import Ledger

_FEWEST, _MOST = 10, 200  # stratum problems that get every arm, where no audit says how many


def pilot_size(ledger: Ledger, plan: Plan, work: Sequence[Problem]) -> int:
    """A tenth of the likely stratum, and all that an earlier call has finished."""
    originals = [problem for problem in work if problem.twin_of is None]
    stratum = stratum_of(ledger, plan, originals)
    undecided = sum(not plan.is_decided(problem, ledger.results(problem.key)) for problem in originals)
    names = {arm.name for arm in plan.design.arms}
    finished = sum(1 for _ in takewhile(lambda problem: names <= ledger.current(problem.key).keys(), stratum))
    return max(min((len(stratum) + undecided // 3) // 10, _MOST), _FEWEST, finished)


def budget_passes(
    ledger: Ledger, plan: Plan, work: Sequence[Problem], size: int
) -> Iterator[tuple[Sequence[Problem], Plan]]:
    """Run each pass before asking for the next. The first `size` stratum problems get every arm."""
    design = plan.design
    originals = [problem for problem in work if problem.twin_of is None]

    def spending(effort: Effort) -> Plan:
        return replace(plan, effort=effort, verdicts_only=True)

    screened = 0
    stratum: list[Problem] = []
    while len(stratum) < size and screened < len(originals):
        # As many more as should fill the pilot, by the stratum's share so far.
        more = max((size - len(stratum)) * (screened + 2) // (len(stratum) + 1), 8)
        batch = originals[screened : screened + more]
        screened += more
        yield batch, spending(Effort(whole=frozenset()))
        stratum += stratum_of(ledger, plan, batch)
        # Other shards' problems count toward the size too.
        whole = first_keys(stratum_of(ledger, plan, ledger.problems.values()), size, design.study.seed)
        yield originals[:screened], spending(Effort(whole))
    if not stratum:
        return

    pilot = tabulate(ledger, design).rows(np.array([key in whole for key in ledger.problems]))
    # A graft from a donor must wait until every donor has its chain.
    order = [arm for arm in by_yield(pilot, design.retries) if not (arm.edit and arm.edit.donor)]
    unseen = sum(not ledger.entries[problem.key] for problem in originals) / len(originals)
    drawn = sum(arm.name in ledger.entries[problem.key] for problem in originals[:screened] for arm in design.samples)
    chains_to_find_one = unseen * drawn / len(stratum)
    sound = [p for p in originals if ledger.rules.checker_id or not is_unreadable(p.gold, p.options)]
    for reach in reaches(pilot, order, chains_to_find_one):
        yield sound, spending(Effort(whole, order[:reach], skips_unfinished=True))
    yield originals, spending(Effort(whole, order))
