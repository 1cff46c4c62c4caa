"""Conditional causal difficulty: how often a rewrite breaks a problem that the model solves."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy  # which loads its slow modules on first use

from graft.analyses.fragility.invariance import Change, PairCounts, invariance, sources
from graft.analyses.fragility.predictor.scores import Evaluation
from graft.analyses.fragility.rerolling import counted, mean_gap, own_misses
from graft.analyses.fragility.robustness import Robustness, robustness
from graft.analyses.fragility.selection import Withheld, withheld
from graft.analyses.fragility.twins import Twins
from graft.analyses.table import NONE, Table
from graft.arms.design import GRAFTS, Design
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm
from graft.records import BASELINES, NEUTRAL, REWRITES, Estimate
from graft.stats import bootstrap
from graft.stats.arrays import Floats, Mask
from graft.stats.bootstrap import Interval
from graft.stats.correlation import FOLDS, cross_fitted, pearson, spearman
from graft.stats.proportions import Rate, mcnemar, share, wilson
from graft.stats.result import Result

_SPLITS = 50


class CcdCount(Result):
    ccd: float
    problems: int


class RewriteRates(Result):
    rewrite: str
    unverified: bool
    twins: int
    coverage: float
    ccd: Rate | None
    fragile: Estimate | None
    beyond_reroll: Rate | None


class Excess(Result):
    n: int
    twins: float
    original: float
    difference: Interval


class CrdFit(Result):
    explained: float  # the share of CCD's variance
    sd: float


class Rewording(Result):
    n: int
    tries: int
    both: int
    only_grafts: int
    only_twins: int
    neither: int
    both_if_independent: float
    p_overlap: float
    p: float


class FragilityHeadline(Result):
    twins: int
    label: str
    solvable: int
    missing: int
    ccd: Rate | None
    fragile: Estimate | None
    fragile_above: float
    beyond_reroll: Rate | None  # CCD less the miss rate of the original's own samples
    reroll: Rate | None  # that miss rate
    beyond_neutral: Rate | None  # CCD less the miss rate of the neutral twin
    within_reroll: int  # fragile problems whose CCD is no higher than their own miss rate
    withheld: Withheld | None  # why there are no paired results


class FragilitySummary(FragilityHeadline):
    distribution: list[CcdCount]
    rewrites: list[RewriteRates]
    excess: Excess | None
    crd: CrdFit | None
    ceiling: float | None
    rankers: dict[str, Interval | None]  # each hardness measure's correlation with CCD
    rewording: Rewording | None
    solvable_only: bool
    robustness: Robustness | None
    invariance: list[Change]
    sources: list[PairCounts]
    predictor: Evaluation | None


def mean_rate(shares: Floats, seed: int) -> Rate | None:
    if not len(shares := shares[np.isfinite(shares)]):
        return None
    found, n = bootstrap.mean(shares, seed), len(shares)
    # Resampling equal values gives no width, which would claim certainty.
    if not np.ptp(shares) and (wide := wilson(round(found.value * n), n)):
        return Rate(n, found.value, min(wide.low, found.value), max(wide.high, found.value))
    return Rate(n, found.value, found.low, found.high)


def ccd(twins: Twins, keep: Mask | None = None) -> Floats:
    """For each original; NaN unless it is solvable and has a graded twin."""
    return twins.means(twins.table.failed([twins.label]), counted(twins) & (twins.dealt if keep is None else keep))


def crd(own: Floats, complexity: Floats, seed: int) -> Floats:
    """CCD less its cross-fitted prediction from `complexity` [problems, features]."""
    known, left = np.isfinite(own), np.full(len(own), np.nan)
    if known.sum() >= 2 * FOLDS:
        left[known] = own[known] - cross_fitted(complexity[known], own[known], seed)
    return left


def ceiling(twins: Twins, seed: int) -> float | None:
    """The highest correlation that any predictor could have with a CCD measured on this many twins.

    The halves share each rewrite's twins, so that they agree on the problem and not merely on its mix.
    """
    keep, rng = counted(twins) & twins.dealt, np.random.default_rng(seed)
    failed = twins.centred(twins.table.failed([twins.label]).astype(float), keep)
    enough, found, kinds = twins.counts(keep) >= 2, [], np.unique(twins.rewrite, return_inverse=True)[1]
    groups = np.unique(twins.parent * len(twins.rewrites) + kinds, return_inverse=True)[1]
    for _ in range(_SPLITS if enough.sum() >= 4 else 0):
        odd = twins.places(keep, rng.permutation(groups.max() + 1)[groups] + rng.random(len(keep))) % 2 == 1
        found.append(float(pearson(twins.means(failed, keep & odd)[enough], twins.means(failed, keep & ~odd)[enough])))
    if not np.isfinite(found).any():
        return None
    half = max(float(np.nanmean(found)), 0)
    return float(np.sqrt(2 * half / (1 + half)))


def hardness(table: Table, design: Design) -> dict[str, Floats]:
    """What a run's own chains say of each problem, with higher for harder and NaN for unknown."""
    answers, sampled = table.answer[:, table.columns(design.samples)], table.measured(design.samples)
    alike = np.ones(answers.shape)
    for column in range(answers.shape[1]):  # each missing answer is distinct
        alike[:, column] = np.where(answers[:, column] == NONE, 1, (answers == answers[:, [column]]).sum(1))
    length = table.tokens[:, table.columns([GREEDY])[0]]
    return {
        "answer_entropy": np.where(sampled, np.log(design.k / alike).mean(1).round(12), np.nan),
        "miss_rate": np.where(sampled, 1 - table.right(design.samples).mean(1), np.nan),
        "solution_length": np.where(length == NONE, np.nan, length),
    }


def _rates(own: Floats, threshold: float, seed: int) -> tuple[Rate | None, Estimate | None]:
    """The mean of the problems' `own` CCDs, and the share that are fragile."""
    return mean_rate(own, seed), share(own[np.isfinite(own)] > threshold)


def headline(twins: Twins, design: Design, threshold: float, seed: int) -> FragilityHeadline:
    solvable, missing = int(twins.solvable.sum()), int((twins.solvable[twins.parent] & ~counted(twins)).sum())
    own, misses = ccd(twins), own_misses(twins, design)
    return FragilityHeadline(
        twins=len(twins.table),
        label=twins.label.name,
        solvable=solvable,
        missing=missing,
        ccd=mean_rate(own, seed),
        fragile=share(own[np.isfinite(own)] > threshold),
        fragile_above=threshold,
        beyond_reroll=mean_gap(own - misses, seed),
        reroll=mean_rate(misses[np.isfinite(own)], seed),
        beyond_neutral=mean_gap(own - ccd(twins, twins.rewrite == NEUTRAL), seed),
        within_reroll=int(((own > threshold) & (own <= misses + 1e-12)).sum()),
        withheld=withheld(twins),
    )


def fragility(
    twins: Twins,
    design: Design,
    rated: Mask,
    measures: Mapping[str, Floats],
    residual: Floats,
    categories: Sequence[str],
    predictor: Evaluation | None,
    threshold: float,
    seed: int,
) -> FragilitySummary:
    """`measures` are hardness measures of each original, and `residual` its CRD."""
    own = ccd(twins)
    known, left = own[np.isfinite(own)], residual[np.isfinite(residual)]
    values, counts = np.unique(known.round(2), return_counts=True)
    fit = CrdFit(float(1 - (left**2).mean() / known.var()), float(left.std())) if len(left) and np.ptp(known) else None
    return FragilitySummary(
        **vars(headline(twins, design, threshold, seed)),
        distribution=list(map(CcdCount, values.tolist(), counts.tolist())),
        rewrites=[_rewrite(twins, name, own_misses(twins, design), threshold, seed) for name in twins.rewrites],
        excess=_excess(twins, seed),
        crd=fit,
        ceiling=ceiling(twins, seed),
        rankers={name: spearman(measure, own, seed) for name, measure in measures.items()},
        rewording=_rewording(twins, design, rated),
        solvable_only=withheld(twins) == "solvable_only",
        robustness=robustness(twins, seed),
        invariance=invariance(twins, design, seed),
        sources=sources(twins, categories),
        predictor=predictor,
    )


def _rewrite(twins: Twins, name: str, misses: Floats, threshold: float, seed: int) -> RewriteRates:
    keep, unverified = twins.rewrite == name, name not in (*REWRITES, *BASELINES)
    coverage, own = float((twins.counts(keep) > 0).mean()), ccd(twins, keep)
    return RewriteRates(
        name, unverified, int(keep.sum()), coverage, *_rates(own, threshold, seed), mean_gap(own - misses, seed)
    )


def _excess(twins: Twins, seed: int) -> Excess | None:
    """Sampled twins against fresh samples of the original: those that played no part in calling it solvable."""
    sampled = [arm for arm in twins.originals.arms if isinstance(arm, SampleArm)]
    every = twins.solvable & (twins.counts(twins.dealt) > 0)
    # The stratum's resamples exist only because other samples missed, so take those that most originals have.
    fresh = [a for a in sampled if a != twins.label and 2 * twins.originals.measured([a])[every].sum() > every.sum()]
    if not twins.samples or not fresh or withheld(twins) == "unfinished":
        return None
    keep = twins.table.complete(twins.samples) & twins.dealt & (every & twins.originals.measured(fresh))[twins.parent]
    rewritten = twins.means(1 - twins.table.right(twins.samples).mean(1), keep)
    if not (known := np.isfinite(rewritten)).any():
        return None
    rewritten, again = rewritten[known], 1 - twins.originals.right(fresh).mean(1)[known]
    return Excess(len(again), float(rewritten.mean()), float(again.mean()), bootstrap.mean(rewritten - again, seed))


def _rewording(twins: Twins, design: Design, rated: Mask) -> Rewording | None:
    """Grafts against as many twins, where greedy fails: its successes would be common to both."""
    grafts, originals = design.ladders[GRAFTS][1 : design.chains], twins.originals
    if not grafts or withheld(twins):
        return None
    places = twins.places(twins.dealt)
    tries = min(len(grafts), int(np.bincount(twins.counts(twins.dealt))[1:].argmax()) + 1) if twins.dealt.any() else 0
    keep, grafts = (places >= 0) & (places < tries) & twins.table.complete([twins.label]), grafts[:tries]
    usable = rated & originals.failed([GREEDY]) & originals.complete(grafts) & (twins.counts(keep) == tries)
    reworded = twins.counts(keep & twins.table.solved([twins.label]))[usable] > 0
    grafted = originals.solved(grafts)[usable]
    if not tries or not (test := mcnemar(grafted, reworded)):
        return None
    both = int((grafted & reworded).sum())
    neither = test.n - both - test.only_first - test.only_second
    independent = float(grafted.sum() * reworded.mean())
    p_overlap = float(scipy.stats.fisher_exact([[both, test.only_first], [test.only_second, neither]]).pvalue)
    return Rewording(test.n, tries, both, test.only_first, test.only_second, neither, independent, p_overlap, test.p)
