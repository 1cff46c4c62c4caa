"""A run's probes and crossed chains, joined with its ordinary chains."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData, once_per_run
from graft.analyses.mechanism.divergence import (
    CELLS,
    MechanismSummary,
    Observation,
    TokenOrCache,
    divergence,
    token_or_cache,
)
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.records import Problem
from graft.stats.result import Result
from graft.store.ledger import Ledger
from graft.store.probes import FOLDER, ProbeStore


class Mechanism:
    """Covers `stratum`. Crossed chains have a ledger of their own, so that they never count as tries."""

    def __init__(self, path: Path, ledger: Ledger, design: Design, stratum: list[Problem]) -> None:
        self.path, self.ledger, self.design, self.stratum = path, ledger, design, stratum
        self.probes = ProbeStore(path)

    @cached_property
    def crossed(self) -> Ledger:
        return Ledger(self.path / FOLDER, self.stratum, self.ledger.rules, self.ledger.cap)

    def tokens(self, problem: Problem, arm: Arm) -> tuple[int, ...] | None:
        entry = self.ledger.current(problem.key).get(arm.name)
        return self.ledger.chain(entry).tokens if entry else None

    def cells(self, problem: Problem) -> dict[GraftArm, tuple[Arm, Arm, Arm, Arm]]:
        """For each graft, the arms with neither its first token nor its cache, with one of them, and with both."""
        forced = [arm for arm in self.design.retries if arm.first_rank]
        arms = [*self.design.probed_arms, *forced, GREEDY]
        first = {arm: tokens[0] for arm in arms if (tokens := self.tokens(problem, arm))}
        known = {token: arm for arm, token in first.items() if not arm.edit}  # on a clean cache
        return {
            arm: (
                GREEDY,
                known.get(token) or replace(GREEDY, first=token),
                arm if token == first[GREEDY] else replace(arm, first=first[GREEDY]),
                arm,
            )
            for arm, token in first.items()
            if isinstance(arm, GraftArm) and GREEDY in first
        }

    def observations(self) -> Iterator[Observation]:
        for problem in self.stratum:
            if probed := self.probes.arms(problem.key):
                greedy, results = self.tokens(problem, GREEDY) or (), self.ledger.results(problem.key)
                for arm in self.design.probed_arms:
                    if arm.name in probed and (tokens := self.tokens(problem, arm)):
                        left = next((i for i, (a, b) in enumerate(zip_longest(greedy, tokens)) if a != b), None)
                        yield Observation(self.probes.read(problem.key, arm.name), problem.id, results[arm.name], left)

    def summary(self, seed: int) -> MechanismSummary | None:
        arms = self.design.probed_arms
        found = divergence(self.observations(), arms[0].edit.layer, seed) if arms else None
        return replace(found, token_or_cache=self._token_or_cache() or None) if found else None

    def _token_or_cache(self) -> list[TokenOrCache]:
        # A problem that was not chosen can have every cell by luck, and would bias the table.
        chosen = [problem for problem in self.stratum if self.crossed.prompt_tokens(problem.key)]
        table = {arm: np.full((len(chosen), len(CELLS)), -1, np.int8) for arm in self.design.probed_arms}
        for row, problem in enumerate(chosen):
            results = self.ledger.results(problem.key) | self.crossed.results(problem.key)
            for arm, cells in self.cells(problem).items():
                table[arm][row] = [-1 if (right := results.get(cell.name)) is None else right for cell in cells]
        return token_or_cache(table)

    def probe_rows(self) -> Iterator[dict[str, Any]]:
        for seen in self.observations():
            probe, prefill = seen.probe, seen.probe.prefill_attention_change
            shared = {"kl": probe.kl, "departure": seen.departure, "recovered": seen.recovered}
            for layer, values in enumerate(zip(probe.l2, probe.relative_l2, probe.cosine, strict=True)):
                for step, (l2, relative, cosine) in enumerate(zip(*values, strict=True)):
                    measures = {"step": step, "l2": l2, "relative_l2": relative, "cosine": cosine}
                    row = {**_at(seen, layer), **measures, "attention_change": probe.attention_change[layer], **shared}
                    yield row | {"prefill_attention_change": prefill[layer] if prefill else None}

    def attention_rows(self) -> Iterator[dict[str, Any]]:
        for seen in self.observations():
            for layer, heads in enumerate(seen.probe.attention_tv):
                for head, variation in enumerate(heads or ()):
                    yield {**_at(seen, layer), "head": head, "total_variation": variation}

    def lens_rows(self) -> Iterator[dict[str, Any]]:
        for seen in self.observations():
            for row in seen.probe.lens:
                for side in ("clean", "grafted"):
                    for rank, token in enumerate(row[side], 1):
                        yield {**_at(seen, row["layer"]), "kl": row["kl"], "side": side, "rank": rank, **token}


def _at(seen: Observation, layer: int) -> dict[str, Any]:
    return {"problem_id": seen.problem_id, "arm": seen.probe.arm, "layer": layer}


@once_per_run
def mechanism_of(run: RunData) -> Mechanism:
    return Mechanism(run.path, run.ledger, run.design, run.stratum_problems)


class MechanismResults(Result):
    mechanism: MechanismSummary | None


def compute(run: RunData) -> MechanismResults:
    return MechanismResults(mechanism_of(run).summary(run.seed))


def token_or_cache_records(summary: Summary) -> Records:
    found = summary.of(MechanismResults).mechanism
    return records(found.token_or_cache if found else None)
