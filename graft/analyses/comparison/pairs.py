"""Two runs set against each other, on every problem that those two share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from graft.analyses.comparison.differences import differences, has_same_decoder
from graft.analyses.comparison.results import RunPair, SplitProblem
from graft.analyses.contents import Contents
from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.stats.bootstrap import Interval
from graft.stats.proportions import ALPHA, Z, holm, mcnemar


def pair_of(first: Contents, second: Contents, names: Mapping[Contents, str], benchmark: str) -> RunPair | None:
    """Gives None unless some problem is finished in both runs."""
    shared = [key for key in first.rows if key in second.rows]
    tables = [run.table.rows(np.array([run.rows[key] for key in shared], int)) for run in (first, second)]
    # More samples solve more, so both runs get the same number. A log of greedy replies has none.
    samples = min(first.design.samples, second.design.samples, key=len)
    choices: list[Sequence[Arm]] = [samples, [GREEDY]]
    for arms in choices:
        finished = tables[0].decided(arms) & tables[1].decided(arms)
        if arms and finished.any():
            break
    else:
        return None
    keys = [key for key, done in zip(shared, finished, strict=True) if done]
    by_first, by_second = (table.solved(arms)[finished] for table in tables)
    test = mcnemar(~by_first, ~by_second)
    assert test
    split = [
        SplitProblem(
            solved_by="first" if by_first[index] else "second",
            first_id=first.problems[first.rows[keys[index]]].id,
            second_id=second.problems[second.rows[keys[index]]].id,
        )
        for index in np.flatnonzero(by_first != by_second)
    ]
    unlike = differences(first, second, shared)
    return RunPair(
        benchmark=benchmark,
        first=names[first],
        second=names[second],
        n=test.n,
        unfinished=len(shared) - test.n,
        arms=[arm.name for arm in arms],
        first_solves=int(by_first.sum()),
        second_solves=int(by_second.sum()),
        both=int((~by_first & ~by_second).sum()),
        only_first=test.only_first,
        only_second=test.only_second,
        gap=paired_gap(test.only_second, test.only_first, test.n),
        differences=unlike,
        only_seed=unlike == ["seed"] and has_same_decoder(first, second),
        problems=split,
        p=test.p,
    )


def corrected(pairs: Sequence[RunPair]) -> list[RunPair]:
    """Judges each pair after Holm's correction, so that all of them together claim falsely at most 1 time in 20."""
    return [
        replace(pair, p_holm=p, beyond_chance=p is not None and p < ALPHA and not pair.only_seed)
        for pair, p in zip(pairs, holm([pair.p for pair in pairs]), strict=True)
    ]


def paired_gap(wins: int, losses: int, n: int) -> Interval:
    """Gives the difference of two shares of the same `n` cases, with Bonett and Price's 95% interval."""
    won = (wins + 1) / (n + 2)
    lost = (losses + 1) / (n + 2)
    half = Z * math.sqrt((won + lost - (won - lost) ** 2) / (n + 2))
    return Interval((wins - losses) / n, max(won - lost - half, -1), min(won - lost + half, 1))
