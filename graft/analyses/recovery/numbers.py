"""What each kind of retry recovers, and whether grafts beat their controls."""

from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.recovery.curves import AtLayer, Best, OrderRange, Point, best, by_layer, curve, order_range
from graft.analyses.recovery.headline import Contrast, Rates, headline
from graft.analyses.recovery.recounts import LiveArms, Recount, live_arms, paper_count, stated_answers
from graft.analyses.table import Table
from graft.arms.design import GRAFTS, RESAMPLE, Design
from graft.stats.result import Result, json_prefix


class Recovery(Rates):
    curves: dict[str, list[Point] | None]  # by kind of retry: the headline's, and any other that is on
    order_range: OrderRange | None
    layers: list[AtLayer] | None
    best: dict[str, Best | None]  # by what is chosen
    component: str = "block"  # with `layer`, where the headline's grafts act
    place: str = "last"

    @property
    def has_run(self) -> bool:
        """Whether any of the headline's kinds of retry has a result."""
        return any(self.by_kind.values())

    def point(self, kind: str) -> Point | None:
        """The headline's place on a curve."""
        return next((point for point in self.curves[kind] or () if point.chains == self.chains), None)


class ResampleContrast(Contrast):
    matched: bool  # False if new samples may have been drawn differently from the imported ones


class RecoveryResults(Result):
    recovery: Recovery
    grafts_vs: dict[str, ResampleContrast | Contrast | None] = field(metadata=json_prefix("grafts_vs_"))
    live_arms: LiveArms | None = None
    stated_answers: Recount | None = None
    paper_count: Recount | None = None

    @property
    def grafts_vs_resample(self) -> ResampleContrast | None:
        test = self.grafts_vs[RESAMPLE]
        return test if isinstance(test, ResampleContrast) else None


def compute(run: RunData) -> RecoveryResults:
    stratum = run.stratum
    design = run.counted
    head = headline(run.table, design, run.rated)
    recovery = Recovery(
        **vars(head.recovery),
        curves=curves(stratum, design, run.table.gold),
        order_range=order_range(stratum, design.ladders[GRAFTS], design.chains),
        layers=by_layer(stratum, design) or None,
        best=best(stratum, design, run.seed),
        component=design.study.component[0],
        place=design.places[0].name,
    )
    tests = dict(head.grafts_vs)
    if test := head.grafts_vs_resample:
        tests[RESAMPLE] = ResampleContrast(**vars(test), matched=not run.unmatched)
    return RecoveryResults(
        recovery=recovery,
        grafts_vs=tests,
        live_arms=live_arms(stratum, run.design),
        stated_answers=stated_answers(stratum, design),
        paper_count=paper_count(stratum, run.design),
    )


def curves(stratum: Table, design: Design, golds: NDArray[np.int32]) -> dict[str, list[Point] | None]:
    """Follows each of the headline's ladders to its end, and any other for as many chains as the headline has."""
    found = {}
    for kind, ladder in design.ladders.items():
        arms = ladder if kind in design.compared else ladder[: design.chains]
        found[kind] = curve(stratum, arms, golds) or None
    return found


def curve_records(summary: Summary) -> Records:
    return [
        row
        for kind, points in summary.of(RecoveryResults).recovery.curves.items()
        for row in records(points, kind=kind)
    ]


def layer_records(summary: Summary) -> Records:
    return records(summary.of(RecoveryResults).recovery.layers)
