"""Probe measurements, averaged over problems."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft.arms.graft import GraftArm
from graft.arms.registry import parse_graft
from graft.records import Estimate, Probe
from graft.stats import bootstrap
from graft.stats.arrays import Floats
from graft.stats.bootstrap import Interval
from graft.stats.proportions import known_share
from graft.stats.result import Result

CELLS = ("neither", "token", "cache", "both")


@dataclass(frozen=True)
class Observation:
    """A probe, with how the graft's free-running chain went."""

    probe: Probe
    problem_id: str
    recovered: bool | None
    departure: int | None  # the first step at which it differs from greedy; None if it never does


class Band(Result):
    """A mean and its 95% interval at step 0, for each block from the graft's on."""

    value: list[float]
    low: list[float]
    high: list[float]


class ArmDivergence(Result):
    arm: str
    n: int
    l2: Band
    relative_l2: Band
    cosine: Band
    by_step: list[list[float]]  # [block][step]
    kl: Interval
    first_token_changed: Estimate
    same_as_greedy: int
    median_departure: float | None


class PooledDivergence(Result):
    problems: int
    chains: int
    l2: Band
    relative_l2: Band
    cosine: Band


class AttentionChange(Result):
    layer: int
    change: float
    heads: list[float]
    prefill: float | None = None  # the paper's measure


class LensToken(Result):
    token: int
    text: str
    p: float


class LensRow(Result):
    layer: int
    kl: float
    clean: list[LensToken]
    grafted: list[LensToken]


class LensExample(Result):
    problem_id: str
    arm: str
    recovered: bool | None
    layers: list[LensRow]


class TokenOrCache(Result):
    arm: str
    layer: int
    neither: Estimate
    token: Estimate
    cache: Estimate
    both: Estimate


class MechanismSummary(Result):
    problems: int
    layer: int
    largest_change_before_graft: float
    arms: list[ArmDivergence]
    recovered: PooledDivergence | None
    not_recovered: PooledDivergence | None
    attention: list[AttentionChange]
    lens: LensExample
    token_or_cache: list[TokenOrCache] | None = None


class _Sums:
    """One arm's probes, reduced as they are read."""

    def __init__(self, arm: GraftArm) -> None:
        self.arm = arm
        self.first: list[Floats] = []  # [measure, block] at step 0
        self.kl: list[float] = []
        self.departures: list[int | None] = []
        self.by_step: list[list[Floats]] = []  # [step][problem] of the blocks from the graft on
        self.before = 0.0

    def add(self, seen: Observation) -> None:
        values = np.array([seen.probe.l2, seen.probe.relative_l2, seen.probe.cosine])
        self.first.append(values[:, :, 0].copy())
        self.kl.append(seen.probe.kl)
        self.departures.append(seen.departure)
        self.before = max(self.before, float(values[0, : self.arm.edit.layer].max(initial=0)))
        self.by_step += [[] for _ in range(seen.probe.steps - len(self.by_step))]
        for kept, column in zip(self.by_step, values[1, self.arm.edit.layer :].T.copy(), strict=False):
            kept.append(column)

    def summary(self, seed: int) -> ArmDivergence:
        left = [step for step in self.departures if step is not None]
        return ArmDivergence(
            self.arm.name,
            len(self.kl),
            *_bands(np.array(self.first), self.arm.edit.layer, seed),
            by_step=np.array([np.mean(kept, 0) for kept in self.by_step]).T.tolist(),
            kl=bootstrap.mean(self.kl, seed),
            first_token_changed=known_share(np.array([step == 0 for step in self.departures])),
            same_as_greedy=len(self.departures) - len(left),
            median_departure=float(np.median(left)) if left else None,
        )


def _bands(first: Floats, layer: int, seed: int) -> tuple[Band, Band, Band]:
    """`first` is [problem, measure, block]."""
    l2, relative_l2, cosine = bootstrap.means(first[:, :, layer:], seed).swapaxes(0, 1).tolist()
    return Band(*l2), Band(*relative_l2), Band(*cosine)


def divergence(observations: Iterable[Observation], layer: int, seed: int = 0) -> MechanismSummary | None:
    """Curves run from an arm's graft block to the last. What pools arms uses those at `layer`."""
    sums: dict[str, _Sums] = {}
    graded: list[tuple[str, str, bool, Floats]] = []  # problem, arm, recovered, step 0
    attention: dict[int, list[Any]] = {}
    prefill: dict[int, list[float]] = {}
    problems, example = set(), None
    for seen in observations:
        probe, arm = seen.probe, parse_graft(seen.probe.arm)
        problems.add(probe.problem)
        sums.setdefault(arm.name, _Sums(arm)).add(seen)
        if arm.edit.layer != layer:
            continue
        if seen.recovered is not None:
            graded.append((probe.problem, arm.name, seen.recovered, sums[arm.name].first[-1]))
        for block, heads in enumerate(probe.attention_tv):
            if heads is not None and block > layer:
                attention.setdefault(block, []).append(np.array([probe.attention_change[block], *heads]))
                if probe.prefill_attention_change:
                    prefill.setdefault(block, []).append(probe.prefill_attention_change[block] or 0.0)
        if example is None or _interest(seen) > _interest(example):
            example = seen
    if example is None:
        return None
    # A graft that never recovers anything would only show how it differs from the other grafts.
    useful = {name for _, name, recovered, _ in graded if recovered}
    outcomes: dict[bool, dict[str, list[Floats]]] = {True: {}, False: {}}
    for problem, name, recovered, first in graded:
        if name in useful:
            outcomes[recovered].setdefault(problem, []).append(first)
    means = {block: np.mean(rows, 0).tolist() for block, rows in attention.items()}
    theirs = {block: float(np.mean(values)) for block, values in prefill.items()}
    lens = [LensRow.from_json(row) for row in example.probe.lens]
    return MechanismSummary(
        problems=len(problems),
        layer=layer,
        largest_change_before_graft=max(part.before for part in sums.values()),
        arms=[part.summary(seed) for part in sums.values()],
        recovered=_pooled(outcomes[True], layer, seed),
        not_recovered=_pooled(outcomes[False], layer, seed),
        attention=[AttentionChange(block, row[0], row[1:], theirs.get(block)) for block, row in means.items()],
        lens=LensExample(example.problem_id, example.probe.arm, example.recovered, lens),
    )


def _interest(seen: Observation) -> tuple[bool, bool]:
    return bool(seen.recovered), seen.departure == 0


def _pooled(chains: Mapping[str, Sequence[Floats]], layer: int, seed: int) -> PooledDivergence | None:
    """A problem's chains are averaged first, since they are not independent."""
    if not chains:
        return None
    bands = _bands(np.array([np.mean(rows, 0) for rows in chains.values()]), layer, seed)
    return PooledDivergence(len(chains), sum(map(len, chains.values())), *bands)


def token_or_cache(results: Mapping[GraftArm, NDArray[np.int8]]) -> list[TokenOrCache]:
    """`results` is [problem, cell] for each graft, with -1 for unknown. Each layer ends with a row for any graft."""
    rows = []
    for layer in dict.fromkeys(arm.edit.layer for arm in results):
        groups = {arm.name: [cells] for arm, cells in results.items() if arm.edit.layer == layer}
        groups["any"] = [cells for arm, cells in results.items() if arm.edit.layer == layer]
        for name, group in groups.items():
            stacked = np.array(group)
            right = (stacked == 1).any(0)[(stacked >= 0).all((0, 2))]
            if len(right):
                rows.append(TokenOrCache(name, layer, *map(known_share, right.T)))
    return rows
