"""Whether a rewrite moves each of the numbers that a run reports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import scipy  # which loads its slow modules on first use

from graft.analyses.fragility.selection import withheld
from graft.analyses.fragility.twins import Twins
from graft.analyses.table import NONE, Table
from graft.arms.design import GRAFTS, Design
from graft.arms.greedy import GREEDY
from graft.stats import bootstrap
from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval
from graft.stats.proportions import ALPHA, holm
from graft.stats.result import Result

ALL = "all"  # every rewrite but the distractor
ENDPOINTS = ("accuracy", "stratum", "recovery", "length", "cut_off")
Endpoint = Callable[[Table], tuple[Mask, Floats]]  # whose chains exist, and the values; NaN where not measurable


class Change(Result):
    """Variant less base. M marks a comparison that is unavailable, and NM one that is present but not measurable."""

    endpoint: str
    rewrite: str
    pairs: int
    dropped: int
    n: int  # originals
    mark: Literal["M", "NM"] | None
    difference: Interval | None = None
    p: float | None = None
    p_holm: float | None = None  # across this endpoint's rewrites


def _endpoints(twins: Twins, design: Design) -> dict[str, Endpoint]:
    arms = [GREEDY] if twins.label == GREEDY else twins.samples
    ladder = design.compared[GRAFTS]

    def recovery(table: Table) -> tuple[Mask, Floats]:
        in_stratum, ran = table.failed(design.samples), bool(ladder) and twins.table.complete(ladder).any()
        outside = table.decided(design.samples) & ~in_stratum
        # Where no twin is in the stratum, there was nothing to run.
        present = (outside & (ran or not twins.table.failed(design.samples).any())) | (
            in_stratum & table.complete(ladder)
        )
        return present & bool(ladder), np.where(in_stratum, table.solved(ladder), np.nan)

    def averaged(values: Callable[[Table], Floats]) -> Endpoint:
        def endpoint(table: Table) -> tuple[Mask, Floats]:
            columns = table.columns(arms)
            return table.present[:, columns].all(1) & table.unconditional(arms), values(table)[:, columns].mean(1)

        return endpoint

    return {
        "accuracy": lambda table: (table.measured(arms), table.right(arms).mean(1)),
        "stratum": lambda table: (table.decided(design.samples), table.failed(design.samples).astype(float)),
        "recovery": recovery,
        "length": averaged(lambda table: np.where(table.tokens == NONE, np.nan, table.tokens)),
        "cut_off": averaged(lambda table: np.where(table.stopped | table.ended, table.stopped, np.nan)),
    }


def invariance(twins: Twins, design: Design, seed: int = 0) -> list[Change]:
    changes, fair = [], not withheld(twins)
    for name, endpoint in _endpoints(twins, design).items():
        (has_base, base), (has_variant, variant) = endpoint(twins.originals), endpoint(twins.table)
        present, gap = has_base[twins.parent] & has_variant & fair, variant - base[twins.parent]
        groups = {ALL: twins.dealt, **{rewrite: twins.rewrite == rewrite for rewrite in twins.rewrites}}
        rows = [_change(twins, name, rewrite, group, present, gap, seed) for rewrite, group in groups.items()]
        corrected = [None, *holm([row.p for row in rows[1:]])]
        changes += [replace(row, p_holm=p) for row, p in zip(rows, corrected, strict=True)]
    return changes


def _change(twins: Twins, endpoint: str, rewrite: str, group: Mask, present: Mask, gap: Floats, seed: int) -> Change:
    keep = group & present & np.isfinite(gap)
    gaps = twins.means(gap, keep)[twins.counts(keep) > 0]
    counts = endpoint, rewrite, int(keep.sum()), int((group & ~keep).sum()), len(gaps)
    if len(gaps) < 2:
        return Change(*counts, "NM" if (group & present).any() else "M")
    found = bootstrap.mean(gaps, seed)
    if np.ptp(gaps) > 1e-12:
        return Change(*counts, None, found, float(scipy.stats.ttest_1samp(gaps, 0).pvalue))
    if endpoint != "length":
        # Equal gaps resample to no width; yet this share of problems could differ and all have been missed.
        unseen = 1 - (ALPHA / 2) ** (1 / len(gaps))
        found = Interval(
            found.value, found.value - unseen * (1 + found.value), found.value + unseen * (1 - found.value)
        )
    return Change(*counts, None, found, min(1.0, 2.0 ** (1 - len(gaps))) if found.value else 1.0)


class PairCounts(Result):
    category: str  # the originals'
    pairs: dict[str, int]  # complete ones, by rewrite


def sources(twins: Twins, categories: Sequence[str]) -> list[PairCounts]:
    of_twin, complete = np.array(categories)[twins.parent], twins.paired([twins.label])
    return [
        PairCounts(name, {r: int((complete & (of_twin == name) & (twins.rewrite == r)).sum()) for r in twins.rewrites})
        for name in sorted(set(categories))
    ]
