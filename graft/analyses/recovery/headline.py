"""The stratum and its recovery, for a run or any part of its problems."""

from dataclasses import field

from graft.analyses.table import Table
from graft.analyses.tries import Paired, recovered, versus
from graft.arms.design import GRAFTS, RESAMPLE, Design
from graft.records import Estimate
from graft.stats.arrays import Mask
from graft.stats.proportions import pairs_needed, share
from graft.stats.result import Result, json_prefix


class ByKind(Result):
    """What each of the headline's kinds of retry recovers. It is None for one that has not run."""

    by_kind: dict[str, Estimate | None] = field(metadata=json_prefix(""))

    @property
    def grafts(self) -> Estimate | None:
        return self.by_kind[GRAFTS]

    @property
    def resample(self) -> Estimate | None:
        return self.by_kind[RESAMPLE]


class Rates(ByKind):
    """What `chains` tries of each kind recover, with the grafts at block `layer`."""

    chains: int
    layer: int | str | None
    arms: list[str] = field(default_factory=list, kw_only=True)  # greedy and the grafts that count


class Contrast(Paired):
    stratum_needed: int


class Headline(Result):
    problems: int
    k: int
    solved: int
    stratum: int
    undecided: int
    stratum_share: Estimate | None
    recovery: Rates
    grafts_vs: dict[str, Contrast | None] = field(metadata=json_prefix("grafts_vs_"))  # by kind of control

    @property
    def grafts_vs_resample(self) -> Contrast | None:
        return self.grafts_vs[RESAMPLE]


def headline(table: Table, design: Design, rated: Mask) -> Headline:
    """`rated` marks the stratum problems that feed the recovery rates."""
    in_stratum = table.failed(design.samples)
    solved = table.solved(design.samples)
    stratum = table.rows(rated)
    arms = [arm.name for arm in design.compared[GRAFTS]]
    layer = design.spans[0] if design.spans else None
    return Headline(
        problems=len(table),
        k=design.k,
        solved=int(solved.sum()),
        stratum=int(in_stratum.sum()),
        undecided=int((~solved & ~in_stratum).sum()),
        stratum_share=share(in_stratum[table.decided(design.samples)]),
        recovery=Rates(recovered_by_kind(stratum, design), design.chains, layer, arms=arms),
        grafts_vs={kind: _with_size(test) for kind, test in grafts_against_controls(stratum, design).items()},
    )


def recovered_by_kind(stratum: Table, design: Design) -> dict[str, Estimate | None]:
    return {kind: recovered(stratum, arms) for kind, arms in design.compared.items()}


def grafts_against_controls(stratum: Table, design: Design) -> dict[str, Paired | None]:
    grafts = design.compared[GRAFTS]
    return {kind: versus(stratum, grafts, arms) for kind, arms in design.compared.items() if kind != GRAFTS}


def _with_size(test: Paired | None) -> Contrast | None:
    if not test:
        return None
    return Contrast(**vars(test), stratum_needed=pairs_needed(test.only_grafts + test.only_control, test.n))
