"""Each kind of retry beyond the headline's, tested against grafts."""

from dataclasses import field

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.recovery.recounts import stated
from graft.analyses.table import Table
from graft.analyses.tries import Paired, recovered, versus
from graft.arms.design import GRAFTS, Design
from graft.records import Estimate
from graft.stats.proportions import holm
from graft.stats.result import Result, json_key


class Control(Result):
    kind: str  # its key in `recovery.curves`
    recovered: Estimate | None  # for a kind that is told part of the solution: solved
    against_grafts: Paired | None
    p_holm: float | None
    stated: Paired | None  # against grafts, with stated answers alone


def further_controls(stratum: Table, design: Design) -> list[Control]:
    ladders = {kind: arms[: design.chains] for kind, arms in design.ladders.items() if kind not in design.compared}
    grafts = design.compared[GRAFTS]
    strict = stated(stratum)
    tests = [versus(stratum, grafts, arms) for arms in ladders.values()]
    corrected = holm([test.p if test else None for test in tests])
    return [
        Control(kind, recovered(stratum, arms), test, p, versus(strict, grafts, arms))
        for (kind, arms), test, p in zip(ladders.items(), tests, corrected, strict=True)
    ]


class ControlResults(Result):
    controls: list[Control] | None = field(default=None, metadata=json_key("rivals"))


def compute(run: RunData) -> ControlResults:
    return ControlResults(further_controls(run.stratum, run.counted) or None)


def curve_records(summary: Summary) -> Records:
    curves = summary.of(RecoveryResults).recovery.curves
    kinds = [control.kind for control in summary.of(ControlResults).controls or ()]
    return [row for kind in kinds for row in records(curves[kind], kind=kind)]
