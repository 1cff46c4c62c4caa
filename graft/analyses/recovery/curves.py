"""How much of the stratum each kind of retry, layer and graft recovers, and how much of that could be luck."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from graft.analyses.table import NONE, Table
from graft.analyses.tries import recovered, versus
from graft.arms.base import Arm
from graft.arms.design import Design, Spot
from graft.records import Estimate
from graft.stats.proportions import holm
from graft.stats.result import Result

_MOST_CHOICES = 20_000


class Point(Estimate, Result):
    """Recovery by the first `chains` arms of a ladder, the last of which is `arm`."""

    chains: int
    arm: str
    tokens: float | None  # generated per problem
    chance: float | None
    incomplete: int  # stratum problems left out for lack of a chain or a grade


def chance(stratum: Table, arms: Sequence[Arm], golds: NDArray[np.int32]) -> float | None:
    """Recovery when a problem's answers are scored against each other problem's gold. `golds` is the whole run's."""
    complete = stratum.complete(arms)
    if len(golds) < 2 or NONE in golds or not complete.any():
        return None
    answers = np.sort(stratum.answer[complete][:, stratum.columns(arms)], axis=1)
    distinct = (answers != NONE) & (np.diff(answers, axis=1, prepend=NONE) != 0)
    others = np.bincount(golds, minlength=answers.max() + 1)[answers] - (answers == stratum.gold[complete, None])
    return float((others * distinct).sum(1).mean() / (len(golds) - 1))


def curve(stratum: Table, ladder: Sequence[Arm], golds: NDArray[np.int32]) -> list[Point]:
    points = []
    for chains in range(1, len(ladder) + 1):
        arms = ladder[:chains]
        if estimate := recovered(stratum, arms):
            lengths = stratum.tokens[stratum.complete(arms)][:, stratum.columns(arms)]
            tokens = None if (lengths == NONE).any() else float(lengths.sum(1).mean())
            luck, left_out, last = chance(stratum, arms, golds), len(stratum) - estimate.n, arms[-1].name
            point = Point(**vars(estimate), chains=chains, arm=last, tokens=tokens, chance=luck, incomplete=left_out)
            points.append(point)
    return points


class OrderRange(Result):
    """The headline rate over every choice of which live grafts to count."""

    n: int
    choices: int
    low: float
    high: float


def order_range(stratum: Table, ladder: Sequence[Arm], chains: int) -> OrderRange | None:
    complete = stratum.complete(ladder)
    if not ladder or not complete.any() or comb(len(ladder) - 1, chains - 1) > _MOST_CHOICES:
        return None
    patterns, counts = np.unique(stratum.right(ladder)[complete], axis=0, return_counts=True)
    choices = combinations(range(1, len(ladder)), chains - 1)
    rates = [float(patterns[:, [0, *choice]].any(1) @ counts / counts.sum()) for choice in choices]
    return OrderRange(int(counts.sum()), len(rates), min(rates), max(rates))


class AtLayer(Result):
    layer: int | str
    grafts: Estimate | None
    p_holm: float | None  # against resampling, corrected across layers
    by_graft: dict[str, Estimate | None]


class Best(Result):
    choice: int | str
    chosen_on: Estimate | None  # flattered by the choice
    held_out: Estimate | None
    resample: Estimate | None  # as many samples, on the held-out half
    p: float | None = None  # of the two, paired


def _ladders(design: Design) -> dict[int | str, list[Arm]]:
    spots = [Spot(layer, design.study.component[0], design.places[0]) for layer in design.spans]
    return {spot.layer: design.ladder_on(spot) for spot in spots if design.study.grafts}


def by_layer(stratum: Table, design: Design) -> list[AtLayer]:
    ladders = _ladders(design)
    tests = [versus(stratum, arms, design.resamples[: design.chains]) for arms in ladders.values()]
    return [
        AtLayer(
            layer, recovered(stratum, arms), p, {a.edit.graft: recovered(stratum, [a]) for a in design.grafts_at(layer)}
        )
        for (layer, arms), p in zip(ladders.items(), holm([test.p if test else None for test in tests]), strict=True)
    ]


def best(stratum: Table, design: Design, seed: int = 0) -> dict[str, Best | None]:
    """The best layer, single arm and place, none chosen on the problems that score it."""
    layers = _ladders(design)
    grafts: Mapping[int | str, list[Arm]] = {arm.name: [arm] for arm in design.graft_arms}
    spots = design.spots if design.study.grafts and len(design.spots) > len(design.spans) else []
    places: Mapping[int | str, list[Arm]] = {design.grafts_on(s)[0].edit.where: design.ladder_on(s) for s in spots}
    choices = {"layer": layers, "graft": grafts, "place": places}
    return {name: _split_half(stratum, among, design, seed) for name, among in choices.items()}


def _split_half(stratum: Table, choices: Mapping[int | str, Sequence[Arm]], design: Design, seed: int) -> Best | None:
    complete = np.flatnonzero(stratum.complete([arm for arms in choices.values() for arm in arms]))
    if len(choices) < 2 or len(complete) < 2:
        return None
    first, second = map(stratum.rows, np.array_split(np.random.default_rng(seed).permutation(complete), 2))
    choice = max(choices, key=lambda name: first.solved(choices[name]).sum())
    arms = choices[choice]
    control = design.resamples[: len(arms)]
    test = versus(second, arms, control)
    return Best(
        choice, recovered(first, arms), recovered(second, arms), recovered(second, control), test.p if test else None
    )
