"""Each graft's samples against the ungrafted samples that have their seeds."""

from dataclasses import replace

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData
from graft.analyses.fragility.rerolling import mean_gap
from graft.analyses.table import Table
from graft.arms.design import Design
from graft.arms.graft import GraftArm
from graft.stats.proportions import Rate, holm
from graft.stats.result import Result
from graft.stats.sign_flip import sign_flip_p


class SampledGraft(Result):
    """The counts are of pairs, on the `n` stratum problems that have every pair."""

    arm: str
    n: int
    pairs: int
    grafted_right: int
    ungrafted_right: int
    only_grafted: int
    only_ungrafted: int
    difference: Rate  # in accuracy, grafted less ungrafted, with an interval over problems
    p: float  # exact and two-sided
    p_holm: float | None = None  # corrected across grafts


class SampledGraftResults(Result):
    sampled_grafts: list[SampledGraft] | None = None


def sampled_graft(stratum: Table, design: Design, arm: GraftArm, seed: int) -> SampledGraft | None:
    samples = design.sampled_grafts[arm]
    rows = stratum.rows(stratum.complete([*samples, *design.partners]))
    grafted = rows.right(samples)
    ungrafted = rows.right(design.partners)
    # A problem's pairs are not independent, so the test and the interval take each problem as one case.
    gains = grafted.sum(1) - ungrafted.sum(1)
    difference = mean_gap(gains / len(samples), seed)
    if not difference:
        return None
    return SampledGraft(
        arm=arm.name,
        n=len(rows),
        pairs=grafted.size,
        grafted_right=int(grafted.sum()),
        ungrafted_right=int(ungrafted.sum()),
        only_grafted=int((grafted & ~ungrafted).sum()),
        only_ungrafted=int((ungrafted & ~grafted).sum()),
        difference=difference,
        p=sign_flip_p(gains),
    )


def sampled_grafts(stratum: Table, design: Design, seed: int = 0) -> list[SampledGraft] | None:
    """None if the run asks for no sampled grafts."""
    if not design.sampled_grafts:
        return None
    found = [result for arm in design.sampled_grafts if (result := sampled_graft(stratum, design, arm, seed))]
    corrected = holm([result.p for result in found])
    return [replace(result, p_holm=p) for result, p in zip(found, corrected, strict=True)]


def compute(run: RunData) -> SampledGraftResults:
    return SampledGraftResults(sampled_grafts(run.stratum, run.design, run.seed))


def sampled_records(summary: Summary) -> Records:
    return records(summary.of(SampledGraftResults).sampled_grafts)
