"""Recovery across layers and grafts, and a best one that is not chosen on the problems that score it."""

from collections.abc import Mapping, Sequence

import numpy as np

from graft.design import GREEDY, Design
from graft.records import Arm, Estimate
from graft.stats.proportions import holm
from graft.stats.recovery import recovered, versus
from graft.stats.result import Result
from graft.stats.table import Table


class AtLayer(Result):
    layer: int
    grafts: Estimate | None
    p_holm: float | None  # against resampling, corrected across layers
    by_graft: dict[str, Estimate | None]


class Best(Result):
    choice: int | str
    chosen_on: Estimate | None  # flattered by the choice
    held_out: Estimate | None
    resample: Estimate | None  # as many samples, on the held-out half


def _ladders(design: Design) -> dict[int, list[Arm]]:
    return {layer: [GREEDY, *design.grafts_at(layer)][: design.chains] for layer in design.layers if design.grafts}


def by_layer(stratum: Table, design: Design) -> list[AtLayer]:
    ladders = _ladders(design)
    tests = [versus(stratum, arms, design.resamples[: design.chains]) for arms in ladders.values()]
    return [
        AtLayer(layer, recovered(stratum, arms), p, {a.graft: recovered(stratum, [a]) for a in design.grafts_at(layer)})
        for (layer, arms), p in zip(ladders.items(), holm([test.p if test else None for test in tests]), strict=True)
    ]


def best(stratum: Table, design: Design, seed: int = 0) -> dict[str, Best | None]:
    layers: Mapping[int | str, list[Arm]] = dict(_ladders(design).items())
    grafts: Mapping[int | str, list[Arm]] = {arm.name: [arm] for arm in design.graft_arms}
    return {"layer": _split_half(stratum, layers, design, seed), "graft": _split_half(stratum, grafts, design, seed)}


def _split_half(stratum: Table, choices: Mapping[int | str, Sequence[Arm]], design: Design, seed: int) -> Best | None:
    complete = np.flatnonzero(stratum.complete([arm for arms in choices.values() for arm in arms]))
    if len(choices) < 2 or len(complete) < 2:
        return None
    first, second = map(stratum.rows, np.array_split(np.random.default_rng(seed).permutation(complete), 2))
    choice = max(choices, key=lambda name: first.solved(choices[name]).sum())
    arms = choices[choice]
    return Best(
        choice, recovered(first, arms), recovered(second, arms), recovered(second, design.resamples[: len(arms)])
    )
