"""The headline counted in other ways: on live arms, as the paper does, and on stated answers alone."""

from dataclasses import field, replace

import numpy as np

from graft.analyses.live import dead_grafts, with_live_grafts
from graft.analyses.recovery.headline import ByKind, grafts_against_controls, recovered_by_kind
from graft.analyses.table import RIGHT, WRONG, Table
from graft.analyses.tries import Paired
from graft.arms.design import GRAFTS, Design
from graft.stats.result import json_prefix


class Recount(ByKind):
    chains: int
    grafts_vs: dict[str, Paired | None] = field(metadata=json_prefix("grafts_vs_"))  # by kind of control


class LiveArms(Recount):
    arms: list[str]
    empty: list[str]  # the grafts that mostly end at once
    repeating: list[str]  # and those that mostly repeat greedy


def recount(stratum: Table, design: Design) -> Recount | None:
    """None if no kind of retry has run."""
    by_kind = recovered_by_kind(stratum, design)
    if not any(by_kind.values()):
        return None
    return Recount(by_kind, design.chains, grafts_against_controls(stratum, design))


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
        arms=[arm.name for arm in live.compared[GRAFTS]],
        empty=[arm.name for arm in empty],
        repeating=[arm.name for arm in repeating],
    )
