"""Which grafts are live, and the headline counted in other ways: as the paper does, and on stated answers alone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graft.arms.design import Design
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.records import Estimate
from graft.stats.proportions import Paired
from graft.stats.recovery import recovered, versus
from graft.stats.result import Result
from graft.stats.table import NONE, RIGHT, WRONG, Table


class Recount(Result):
    chains: int
    grafts: Estimate | None
    resample: Estimate | None
    branch: Estimate | None
    grafts_vs_resample: Paired | None
    grafts_vs_branch: Paired | None


class LiveArms(Recount):
    arms: list[str]
    empty: list[str]  # the grafts that mostly end at once
    repeating: list[str]  # and those that mostly repeat greedy


class DeadGrafts(NamedTuple):
    empty: list[GraftArm]
    repeating: list[GraftArm]


def dead_grafts(stratum: Table, design: Design) -> DeadGrafts:
    """A graft is dead if at least half of its chains at the headline's spot are empty or greedy's. No grade is read."""
    grafts = design.grafts_at(design.layers[0]) if design.layers else []
    greedy = stratum.text[:, stratum.columns([GREEDY])[0]]
    dead = DeadGrafts([], [])
    for arm, column in zip(grafts, stratum.columns(grafts), strict=True):
        chains = stratum.present[:, column].sum()
        blank = stratum.empty[:, column]
        same = (stratum.text[:, column] == greedy) & (greedy != NONE)
        if chains and 2 * (blank | same).sum() >= chains:
            (dead.empty if blank.sum() >= same.sum() else dead.repeating).append(arm)
    return dead


def with_live_grafts(stratum: Table, design: Design) -> Design:
    """The design in which the next grafts stand in for dead ones, and the controls get as many chains."""
    empty, repeating = dead_grafts(stratum, design)
    return replace(design, dead=frozenset(arm.edit.graft for arm in [*empty, *repeating]))


def recount(stratum: Table, design: Design) -> Recount | None:
    """None if no kind of retry has run."""
    grafts, resample, branch = (design.ladders[kind][: design.chains] for kind in ("grafts", "resample", "branch"))
    found = Recount(
        chains=design.chains,
        grafts=recovered(stratum, grafts),
        resample=recovered(stratum, resample),
        branch=recovered(stratum, branch),
        grafts_vs_resample=versus(stratum, grafts, resample),
        grafts_vs_branch=versus(stratum, grafts, branch),
    )
    return found if found.grafts or found.resample or found.branch else None


def stated(table: Table) -> Table:
    """Where an answer that was only read from the last sentence is wrong."""
    return replace(table, result=np.where(table.fallback & (table.result == RIGHT), WRONG, table.result))


def stated_answers(stratum: Table, design: Design) -> Recount | None:
    return recount(stated(stratum), design)


def paper_count(stratum: Table, design: Design) -> Recount | None:
    """The first grafts in their order, dead or not."""
    found = recount(stratum, replace(design, dead=frozenset()))
    return found if found and found.grafts else None


def live_arms(stratum: Table, design: Design) -> LiveArms | None:
    live = with_live_grafts(stratum, design)
    found = recount(stratum, live)
    if not found or not found.grafts:
        return None
    empty, repeating = dead_grafts(stratum, design)
    return LiveArms(
        **vars(found),
        arms=[arm.name for arm in live.ladders["grafts"][: live.chains]],
        empty=[arm.name for arm in empty],
        repeating=[arm.name for arm in repeating],
    )
