"""Whether each arm produces chains that could be right at all."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.table import NONE, RIGHT, UNKNOWN, Table
from graft.arms.greedy import GREEDY
from graft.records import Grade
from graft.stats.arrays import Mask
from graft.stats.result import Result
from graft.store.ledger import Ledger


class CheckerFault(Result):
    error: str
    chains: int


class CheckerSummary(Result):
    name: str
    errors: list[CheckerFault]  # the commonest few


class Health(Result):
    """Counts of an arm's chains."""

    arm: str
    chains: int
    empty: int
    cut_off: int | None  # None if no chain says why it stopped
    no_answer: int | None  # None under a source's grades, which name no answers
    same_as_greedy: int | None
    recoveries: int
    fallback_recoveries: int  # whose answer was read from the last sentence
    mean_tokens: float | None
    not_applied: int = 0  # the prompt, chain or donor lacked its place
    loop: int = 0
    too_long: int = 0


class ChainCounts(Result):
    total: int
    cut_off: int | None  # None if no chain says why it stopped
    no_answer: int | None  # None under a source's grades, which name no answers
    timeouts: int
    ungraded: int
    loop: int = 0
    too_long: int = 0  # hints and turns that outgrew the context
    unknown_stop: int = 0  # imported chains that do not say why they stopped
    no_reward: int = 0  # imported under `--grades source` without one


def _unknown_stop(table: Table) -> Mask:
    return np.asarray(table.present & ~(table.ended | table.stopped | table.too_long))


def chain_counts(table: Table) -> ChainCounts:
    graded = table.result != UNKNOWN
    total, unknown_stop = int(table.present.sum()), int(_unknown_stop(table).sum())
    return ChainCounts(
        total=total,
        cut_off=None if 0 < total == unknown_stop else int(table.cut_off.sum()),
        no_answer=int((graded & (table.answer == NONE)).sum()),
        timeouts=int(table.timeout.sum()),
        ungraded=int((table.present & ~graded & ~table.timeout & ~table.too_long).sum()),
        loop=int(table.loop.sum()),
        too_long=int(table.too_long.sum()),
        unknown_stop=unknown_stop,
    )


def arm_health(table: Table, in_stratum: Mask) -> list[Health]:
    greedy = table.text[:, table.columns([GREEDY])[0]]
    tries, unknown_stop = set(table.tries), _unknown_stop(table)
    rows = []
    for column, arm in enumerate(table.arms):
        present, result, tokens = table.present[:, column], table.result[:, column], table.tokens[:, column]
        is_null = arm.edit and arm.edit.null_index is not None  # steering sums those up by dose
        if is_null or not present.any():
            continue
        recovered = in_stratum & (result == RIGHT) & (arm in tries)
        comparable = present & (greedy != NONE)
        same = int((table.text[:, column] == greedy)[comparable].sum())
        rows.append(
            Health(
                arm=arm.name,
                chains=int(present.sum()),
                empty=int(table.empty[:, column].sum()),
                cut_off=None if unknown_stop[present, column].all() else int(table.cut_off[:, column].sum()),
                no_answer=int(((result != UNKNOWN) & (table.answer[:, column] == NONE)).sum()),
                same_as_greedy=same if arm != GREEDY and comparable.any() else None,
                recoveries=int(recovered.sum()),
                fallback_recoveries=int((recovered & table.fallback[:, column]).sum()),
                mean_tokens=float(tokens[tokens != NONE].mean()) if (tokens != NONE).any() else None,
                not_applied=int(table.unapplied[:, column].sum()),
                loop=int(table.loop[:, column].sum()),
                too_long=int(table.too_long[:, column].sum()),
            )
        )
    return rows


def _grades(ledger: Ledger) -> Iterator[Grade]:
    return filter(None, (ledger.grade(key, entry) for key in ledger.problems for entry in ledger.current(key).values()))


def _checker_errors(ledger: Ledger) -> list[CheckerFault]:
    errors = Counter(grade.error for grade in _grades(ledger) if grade.error)
    return [CheckerFault(error, n) for error, n in errors.most_common(3)]


class HealthResults(Result):
    arm_health: list[Health]
    chains: ChainCounts
    checker: CheckerSummary | None


def compute(run: RunData) -> HealthResults:
    checker = run.header.own_checker
    arms, chains = arm_health(run.table, run.table.failed(run.design.samples)), chain_counts(run.table)
    if run.header.has_source_grades:
        no_reward = sum(grade.outcome == "no_reward" for grade in _grades(run.ledger))
        chains = replace(chains, no_answer=None, no_reward=no_reward, ungraded=max(chains.ungraded - no_reward, 0))
        arms = [replace(row, no_answer=None) for row in arms]
    return HealthResults(
        arm_health=arms,
        chains=chains,
        checker=CheckerSummary(checker.name, _checker_errors(run.ledger)) if checker else None,
    )


def health_records(summary: Summary) -> Records:
    return records(summary.of(HealthResults).arm_health)
