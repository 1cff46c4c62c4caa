"""What the batch alone does to a run's chains, where its kernels could not promise that it does nothing."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from graft.analyses.data import RunData, once_per_run
from graft.arms.greedy import GREEDY
from graft.problems import seeded_order
from graft.records import Estimate, Problem
from graft.stats.proportions import known_share
from graft.stats.result import Result
from graft.store.header import Environment, Header
from graft.store.ledger import Ledger

FOLDER = "repeats"
_MOST = 128  # problems


class BatchNoise(Result):
    """How often greedy's tokens changed in another batch, and how often that alone turned a wrong chain right."""

    changed: Estimate
    recovered: Estimate


def is_batch_invariant(header: Header) -> bool | None:
    """None if graft decoded nothing with weights of its own."""
    if header.hosted or not header.environments:
        return None
    exact = header.study.dtype == "float32"
    promised = all(_promises(environment, exact) for environment in header.environments)
    # In half precision, another card or library rounds as differently as another batch would.
    setups = {(env.device, env.kernels, env.versions.get("torch")) for env in header.environments}
    return promised and (exact or len(setups) == 1)


def _promises(environment: Environment, in_float32: bool) -> bool:
    if environment.batch_invariant is None:  # a run that does not record it was invariant in float32 on a CPU alone
        return in_float32 and environment.device == "cpu"
    return environment.batch_invariant


class Noise:
    """Greedy is decoded again among other neighbours, into a ledger of its own, so that it never counts as a try."""

    def __init__(self, path: Path, ledger: Ledger, stratum: Sequence[Problem], seed: int) -> None:
        self.path, self.ledger = path, ledger
        with_greedy = [problem for problem in stratum if _tokens(ledger, problem)]
        self.sample = seeded_order(with_greedy, seed)[:_MOST]

    @cached_property
    def repeats(self) -> Ledger:
        return Ledger(self.path / FOLDER, self.sample, self.ledger.rules, self.ledger.cap)

    def summary(self) -> BatchNoise | None:
        keys = {p.key: _tokens(self.ledger, p) != new for p in self.sample if (new := _tokens(self.repeats, p))}
        if not keys:
            return None
        grades = [[ledger.results(key).get(GREEDY.name) for ledger in (self.ledger, self.repeats)] for key in keys]
        recovered = [pair == [False, True] for pair in grades]
        return BatchNoise(known_share(np.array(list(keys.values()))), known_share(np.array(recovered)))


def _tokens(ledger: Ledger, problem: Problem) -> tuple[int, ...] | None:
    entry = ledger.current(problem.key).get(GREEDY.name)
    return ledger.chain(entry).tokens if entry and entry.cap else None


@once_per_run
def noise_of(run: RunData) -> Noise:
    return Noise(run.path, run.ledger, run.stratum_problems, run.study.seed)


class NoiseResults(Result):
    batch_invariant: bool | None
    batch_noise: BatchNoise | None


def compute(run: RunData) -> NoiseResults:
    invariant = is_batch_invariant(run.header)
    return NoiseResults(invariant, noise_of(run).summary() if invariant is False else None)
