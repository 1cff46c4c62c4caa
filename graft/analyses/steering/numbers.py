"""Each dose of a steering vector, beside fixed random directions at the same doses."""

from collections.abc import Sequence

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.table import NONE, Table
from graft.analyses.tries import recovered
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.proportions import ALPHA, known_share
from graft.stats.result import Result


class Fluency(Result):
    """How some chains ended. Steering too hard shows here first."""

    mean_tokens: float | None
    loop: float  # the share that was ended in a loop
    cut_off: float  # the share that reached the cap


class Unsteered(Fluency):
    accuracy: Estimate


class Dose(Unsteered):
    """One arm that steers: an operation and a strength, at one place."""

    arm: str
    operation: str
    strength: float
    where: str
    not_applied: int  # problems that lack the place, so that the chain is greedy's
    null_hits: list[int]  # the problems that each random direction solves at this dose
    null_fluency: Fluency | None
    per_problem_control: Estimate | None  # of an older run, which drew a direction anew for each problem


class Steered(Result):
    """One vector. Every count is on the same `n` problems."""

    vector: str
    all_problems: bool  # if not, the stratum
    n: int
    fitted: int  # problems left out, since a vector was fitted on them or on a sibling
    incomplete: int  # problems left out for lack of a chain or a grade
    greedy: Unsteered | None
    doses: list[Dose]
    best: str | None  # the arm that solves most
    null_best_hits: list[int]  # what each random direction solves at its own best dose
    p: float | None
    beats_nulls: bool

    @property
    def best_dose(self) -> Dose | None:
        return next((dose for dose in self.doses if dose.arm == self.best), None)


class Steering(Result):
    vectors: list[Steered]
    every_graft_steers: bool  # then the doses stand in for the recovery headline


class SteeringResults(Result):
    steering: Steering | None = None


def fluency(table: Table, arms: Sequence[Arm]) -> Fluency:
    columns = table.columns(arms)
    tokens = table.tokens[:, columns]
    known = tokens[tokens != NONE]
    return Fluency(
        mean_tokens=float(known.mean()) if known.size else None,
        loop=float(table.loop[:, columns].mean()),
        cut_off=float(table.cut_off[:, columns].mean()),
    )


def _unsteered(rows: Table, arm: Arm) -> Unsteered:
    return Unsteered(**vars(fluency(rows, [arm])), accuracy=known_share(rows.solved([arm])))


def _dose(rows: Table, arm: GraftArm, nulls: Sequence[Arm], per_problem_control: Arm | None) -> Dose:
    return Dose(
        **vars(_unsteered(rows, arm)),
        arm=arm.name,
        operation=arm.edit.operation,
        strength=arm.edit.strength,
        where=arm.edit.where,
        not_applied=int(rows.unapplied[:, rows.columns([arm])].sum()),
        null_hits=rows.right(nulls).sum(0).tolist(),
        null_fluency=fluency(rows, nulls) if nulls else None,
        per_problem_control=recovered(rows, [per_problem_control]) if per_problem_control else None,
    )


def steered(table: Table, design: Design, vector: str, rated: Mask, fitted: Mask) -> Steered:
    """`rated` marks the stratum problems that feed the rates, and `fitted` the problems that are left out."""
    arms = [arm for arm in design.steering_arms if arm.edit.vector == vector]
    nulls = {arm: design.nulls[arm] for arm in arms}
    every_null = [null for arm in arms for null in nulls[arm]]
    has_doses = table.complete([GREEDY, *arms]) & ~fitted
    usable = has_doses & table.complete(every_null)
    if not usable.any():  # the doses can be shown before their nulls have run
        nulls = {arm: [] for arm in arms}
        usable = has_doses

    unseen = table.rows(~fitted)
    all_problems = bool(unseen.solved(design.samples).any()) and unseen.represents(usable[~fitted], design.samples)
    is_asked = np.ones(len(table), bool) if all_problems else table.failed(design.samples)
    is_due = ~fitted if all_problems else rated & ~fitted
    rows = table.rows(usable & is_due)

    doses = [_dose(rows, arm, nulls[arm], design.per_problem_controls.get(arm)) for arm in arms if len(rows)]
    best = max(doses, key=lambda dose: dose.accuracy.hits, default=None)
    # The vector is judged at its best dose, so each random direction gets the same choice.
    null_best_hits = [max(hits) for hits in zip(*(dose.null_hits for dose in doses), strict=True)]
    p = None
    if best and null_best_hits:
        as_good = sum(hits >= best.accuracy.hits for hits in null_best_hits)
        p = (1 + as_good) / (1 + len(null_best_hits))
    return Steered(
        vector=vector,
        all_problems=all_problems,
        n=len(rows),
        fitted=int((fitted & is_asked).sum()),
        incomplete=int((is_due & ~usable).sum()),
        greedy=_unsteered(rows, GREEDY) if len(rows) else None,
        doses=doses,
        best=best.arm if best else None,
        null_best_hits=null_best_hits,
        p=p,
        beats_nulls=p is not None and p <= ALPHA,
    )


def steering(table: Table, design: Design, rated: Mask, fitted: Mask) -> Steering | None:
    if not design.steering_arms:
        return None
    vectors = dict.fromkeys(arm.edit.vector for arm in design.steering_arms)
    return Steering(
        vectors=[steered(table, design, vector, rated, fitted) for vector in vectors],
        every_graft_steers=len(design.steering_arms) == len(design.graft_arms),
    )


def compute(run: RunData) -> SteeringResults:
    return SteeringResults(steering(run.table, run.design, run.rated, run.fitted))


def is_steering_run(summary: Summary) -> bool:
    """Whether the run's summary is its doses, with no recovery headline."""
    found = summary.of(SteeringResults).steering
    return bool(found and found.every_graft_steers)


def dose_records(summary: Summary) -> Records:
    found = summary.of(SteeringResults).steering
    return [
        row | {"p": result.p}
        for result in (found.vectors if found else ())
        for row in records(result.doses, vector=result.vector)
    ]
