"""The stratum and its recovery, for a run or any part of its problems."""

import re
from collections.abc import Sequence
from dataclasses import field

import numpy as np

from graft.arms.design import Design
from graft.records import Estimate
from graft.stats.proportions import Paired, pairs_needed, share
from graft.stats.recovery import recovered, versus
from graft.stats.result import Result
from graft.stats.table import Mask, Table


class Rates(Result):
    """What `chains` tries of each kind recover, with the grafts at block `layer`."""

    grafts: Estimate | None
    resample: Estimate | None
    branch: Estimate | None
    chains: int
    layer: int | None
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
    grafts_vs_resample: Contrast | None
    grafts_vs_branch: Contrast | None


class Breakdown(Result):
    group: str
    problems: int
    stratum_share: Estimate | None
    grafts: Estimate | None
    resample: Estimate | None
    branch: Estimate | None


def by_kind(rates: Rates | Breakdown) -> dict[str, Estimate | None]:
    """Under the names of `Design.ladders`."""
    return {"grafts": rates.grafts, "resample": rates.resample, "branch": rates.branch}


def headline(table: Table, design: Design, rated: Mask) -> Headline:
    """`rated` marks the stratum problems that feed the recovery rates."""
    in_stratum, solved, stratum = table.failed(design.samples), table.solved(design.samples), table.rows(rated)
    arms = [design.ladders[kind][: design.chains] for kind in ("grafts", "resample", "branch")]
    grafts, resample, branch = (recovered(stratum, ladder) for ladder in arms)
    tests = (versus(stratum, arms[0], control) for control in arms[1:])
    vs_resample, vs_branch = (Contrast(**vars(t), stratum_needed=pairs_needed(t)) if t else None for t in tests)
    layer = design.layers[0] if design.layers else None
    return Headline(
        problems=len(table),
        k=design.k,
        solved=int(solved.sum()),
        stratum=int(in_stratum.sum()),
        undecided=int((~solved & ~in_stratum).sum()),
        stratum_share=share(in_stratum[table.complete(design.samples)]),
        recovery=Rates(grafts, resample, branch, design.chains, layer, arms=[arm.name for arm in arms[0]]),
        grafts_vs_resample=vs_resample,
        grafts_vs_branch=vs_branch,
    )


def breakdown(table: Table, design: Design, rated: Mask, labels: Sequence[str]) -> list[Breakdown]:
    def naturally(label: str) -> list[tuple[int, str]]:
        return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", label)]

    column, rows = np.array(labels), []
    for label in sorted(set(labels), key=naturally):
        part = headline(table.rows(column == label), design, rated[column == label])
        rows.append(Breakdown(label, part.problems, part.stratum_share, **by_kind(part.recovery)))
    return rows
