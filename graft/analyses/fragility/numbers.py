"""A run's twins, joined with their originals."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graft.analyses.base import Records, Summary, records
from graft.analyses.data import RunData, once_per_run
from graft.analyses.fragility import ccd, robustness
from graft.analyses.fragility.ccd import FragilitySummary
from graft.analyses.fragility.predictor.saved import read_predictor
from graft.analyses.fragility.rerolling import own_misses
from graft.analyses.fragility.twins import Twins, wording_arms
from graft.analyses.table import Table
from graft.arms.design import GRAFTS, Design
from graft.arms.needs import Group, Need
from graft.problems import traits
from graft.records import BASELINES, REWRITES, Problem, digest
from graft.stats.arrays import Floats, Mask
from graft.stats.proportions import wilson
from graft.stats.result import Result


class Fragility:
    """`table` has the rows of `problems`, then those of `twins`."""

    def __init__(
        self,
        problems: list[Problem],
        twins: list[Problem],
        table: Table,
        design: Design,
        threshold: float,
        seed: int,
        by_text: bool,
    ) -> None:
        self.problems, self.variants, self.design, self.threshold, self.seed = problems, twins, design, threshold, seed
        rows = {problem.id: row for row, problem in enumerate(problems)}
        is_twin = np.arange(len(table)) >= len(problems)
        parents = np.array([rows[str(twin.twin_of)] for twin in twins])
        self.twins = Twins(
            table.rows(~is_twin), table.rows(is_twin), parents, np.array([t.rewrite for t in twins]), by_text
        )

    @cached_property
    def ccd(self) -> Floats:
        return ccd.ccd(self.twins)

    @cached_property
    def misses(self) -> Floats:
        return own_misses(self.twins, self.design)

    @cached_property
    def labels(self) -> str:
        """A hash of what a predictor learns from."""
        pairs = zip(self.problems, self.ccd.tolist(), strict=True)
        return digest(sorted((problem.key, own) for problem, own in pairs if np.isfinite(own)), self.threshold)

    @cached_property
    def crd(self) -> Floats:
        return ccd.crd(self.ccd, np.array([traits.complexity(problem) for problem in self.problems]), self.seed)

    @cached_property
    def hardness(self) -> dict[str, Floats]:
        return ccd.hardness(self.twins.originals, self.design) | {
            trait.__name__: np.array([trait(problem) for problem in self.problems], float)
            for trait in (traits.gold_steps, traits.declared_level)
        }

    def summary(self, path: Path, counted: Design, rated: Mask, categories: Sequence[str]) -> FragilitySummary:
        """`counted` is the design with the grafts that the headline counts."""
        predictor = saved.evaluation if (saved := read_predictor(path, self.labels)) else None
        return ccd.fragility(
            self.twins, counted, rated, self.hardness, self.crd, categories, predictor, self.threshold, self.seed
        )

    def problem_columns(self) -> Iterator[dict[str, Any]]:
        """What each original's exported row gains."""
        twins = self.twins
        graded = twins.table.complete([twins.label]) & twins.dealt
        tried, right = twins.counts(graded).tolist(), twins.counts(graded & twins.table.solved([twins.label])).tolist()
        known, drops = twins.originals.complete([twins.label]), {}
        if seen := robustness.Accuracies.of(twins):
            values = zip(seen.accuracy.tolist(), seen.drop.tolist(), robustness.labels(seen.drop).tolist(), strict=True)
            drops = dict(zip(seen.rows.tolist(), values, strict=True))
        for row, solvable in enumerate(twins.solvable.tolist()):
            own = wilson(tried[row] - right[row], tried[row]) if solvable else None
            yield {
                "solvable": solvable if known[row] else None,
                **{"twins": tried[row], "right_twins": right[row]},
                **{"ccd": own and own.rate, "ccd_low": own and own.low, "ccd_high": own and own.high},
                "crd": float(self.crd[row]) if np.isfinite(self.crd[row]) else None,
                "fragile": own and own.rate > self.threshold,
                **dict(zip(("accuracy", "max_acc_drop", "robustness"), drops.get(row, (None,) * 3), strict=True)),
                "beyond_reroll": round(float(gap), 12)
                if np.isfinite(gap := self.ccd[row] - self.misses[row])
                else None,
            }

    def twin_rows(self) -> Iterator[dict[str, Any]]:
        table, label, samples = self.twins.table, [self.twins.label], self.twins.samples
        graded, right, sampled = table.complete(label), table.solved(label), table.complete(samples) & bool(samples)
        accuracy = table.right(samples).sum(1) / max(len(samples), 1)
        for row, twin in enumerate(self.variants):
            yield {
                **twin_row(twin),
                "correct": bool(right[row]) if graded[row] else None,
                "accuracy": float(accuracy[row]) if sampled[row] else None,
            }


def twin_row(twin: Problem) -> dict[str, Any]:
    """As `graft twins` prints it, and `--twins` reads it."""
    row = {name: getattr(twin, name) for name in ("id", "twin_of", "rewrite", "question", "gold")}
    return {
        **row,
        "options": twin.options and list(twin.options),
        "unverified": twin.rewrite not in (*REWRITES, *BASELINES),
    }


def needs(design: Design) -> Iterator[Need]:
    if not design.study.twins:
        return
    yield Need(Group.ORIGINAL, wording_arms(design))
    yield Need(Group.TWIN, wording_arms(design))
    if design.study.twin_grafts:
        yield Need(Group.TWIN, design.samples)
        yield Need(Group.TWIN_STRATUM, design.ladders[GRAFTS])


@once_per_run
def fragility_of(run: RunData) -> Fragility | None:
    if not run.twins:
        return None
    by_text = run.study.twins == "builtin"
    return Fragility(run.problems, run.twins, run.whole_table, run.design, run.study.fragile_above, run.seed, by_text)


class FragilityResults(Result):
    fragility: FragilitySummary | None


def compute(run: RunData) -> FragilityResults:
    found = fragility_of(run)
    return FragilityResults(found.summary(run.path, run.counted, run.rated, run.categories) if found else None)


def rewrite_records(summary: Summary) -> Records:
    found = summary.of(FragilityResults).fragility
    return records(found.rewrites if found else None)


def invariance_records(summary: Summary) -> Records:
    found = summary.of(FragilityResults).fragility
    return records(found.invariance if found else None)
