"""Recovery by block and place, and by whose state was lent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.table import Table
from graft.analyses.tries import Paired, recovered, versus
from graft.arms.base import Arm
from graft.arms.design import Design, Spot
from graft.arms.graft import GraftArm
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.proportions import McNemar, holm, mcnemar, share
from graft.stats.result import Result


class AtPlace(Result):
    """Greedy and the headline's grafts, moved here."""

    layer: int | str
    component: str
    place: str
    grafts: Estimate | None
    p_holm: float | None  # against as many resamples, corrected across places
    chains: int  # grafted
    not_applied: int


class Lent(Result):
    """A solved twin's state against an unrelated problem's, where both were applied."""

    arm: str
    twin: Estimate | None
    other: Estimate | None
    p_holm: float | None


class Interventions(Result):
    places: list[AtPlace]  # empty with only one component and place
    donors: list[Lent]


def interventions(table: Table, design: Design, rated: Mask) -> Interventions | None:
    stratum = table.rows(rated)
    parts = by_place(stratum, design), donors(stratum, design)
    return Interventions(*parts) if any(parts) else None


def _corrected(tests: Sequence[Paired | McNemar | None]) -> list[float | None]:
    return holm([test.p if test else None for test in tests])


def by_place(stratum: Table, design: Design) -> list[AtPlace]:
    if not design.study.grafts or len(design.spots) == len(design.spans):
        return []

    def at(spot: Spot, p: float | None) -> AtPlace:
        ladder = design.ladder_on(spot)
        grafts = stratum.columns(ladder[1:])
        counts = int(stratum.present[:, grafts].sum()), int(stratum.unapplied[:, grafts].sum())
        return AtPlace(spot.layer, spot.component, spot.place.name, recovered(stratum, ladder), p, *counts)

    tests = [versus(stratum, design.ladder_on(spot), design.resamples[: design.chains]) for spot in design.spots]
    return list(map(at, design.spots, _corrected(tests)))


def donors(stratum: Table, design: Design) -> list[Lent]:
    if design.donors != {"twin", "other"}:
        return []
    hits: dict[Arm, Mask] = {}
    for arm in design.graft_arms:
        if (
            arm.edit.vector == "twin"
            and (pair := [arm, GraftArm(replace(arm.edit, vector="other"))])[1] in design.graft_arms
        ):
            applied = ~stratum.unapplied[:, stratum.columns(pair)].any(1)
            hits[arm] = np.asarray(stratum.right(pair)[stratum.complete(pair) & applied].T)
    ps = _corrected([mcnemar(*pair) for pair in hits.values()])
    return [Lent(arm.name, share(pair[0]), share(pair[1]), p) for (arm, pair), p in zip(hits.items(), ps, strict=True)]


class PlaceResults(Result):
    interventions: Interventions | None = None


def compute(run: RunData) -> PlaceResults:
    return PlaceResults(interventions(run.table, run.counted, run.rated))


def place_records(summary: Summary) -> Records:
    found = summary.of(PlaceResults).interventions
    return records(found.places if found else None)
