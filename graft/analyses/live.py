"""Which grafts give new chains, and so count as tries."""

from dataclasses import replace
from typing import NamedTuple

from graft.analyses.table import NONE, Table
from graft.arms.design import Design
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY


class DeadGrafts(NamedTuple):
    empty: list[GraftArm]
    repeating: list[GraftArm]


def dead_grafts(stratum: Table, design: Design) -> DeadGrafts:
    """A graft is dead if at least half of its chains at the headline's spot are empty or greedy's. No grade is read."""
    grafts = design.grafts_at(design.spans[0]) if design.spans else []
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
