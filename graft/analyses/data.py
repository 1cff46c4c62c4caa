"""A run folder read into memory, a part at a time. It is what every analysis is computed from."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, wraps
from itertools import compress
from pathlib import Path, PurePath
from typing import Any, TypeVar

import numpy as np

from graft.analyses.live import with_live_grafts
from graft.analyses.sequential import with_conditional_samples
from graft.analyses.table import Table
from graft.analyses.tabulating import tabulate
from graft.analyses.verdicts import verdicts
from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.registry import kinds
from graft.errors import GraftError, suggest
from graft.problems import first_keys, seeded_tenth
from graft.records import Chain, Grade, Problem, digest
from graft.stats.arrays import Mask
from graft.store.folder import WAS_SEQUENTIAL, Folder
from graft.store.header import Header
from graft.store.history import History, read_history
from graft.store.ledger import Ledger
from graft.study import Study

_GROUPINGS = {
    "subject": ("subject", "category", "type", "problem_type", "topic", "data_source"),
    "level": ("level", "difficulty"),
}
_MOST_GROUPS = 60


class RunData:
    def __init__(self, path: Path, header: Header, design: Design, ledger: Ledger | None = None) -> None:
        """`ledger` spares reading the records, if the caller has just done so."""
        self.path = path
        self.header = header
        self.design = design
        self.parts: dict[object, Any] = {}  # what `once_per_run` has kept
        if ledger:
            self.ledger = ledger

    @property
    def study(self) -> Study:
        return self.header.study

    @cached_property
    def history(self) -> History | None:
        """None unless the run was imported with `--steps`."""
        return read_history(self.path, self.header)

    @cached_property
    def ledger(self) -> Ledger:
        """In a history, it holds each problem's last visit."""
        problems = sorted(Folder(self.path).read_problems(), key=lambda problem: problem.twin_of is not None)
        if self.history:
            return self.history.ledger(problems, self.header.rules, self.study.max_new_tokens)
        return Ledger(self.path, problems, self.header.rules, self.study.max_new_tokens)

    @cached_property
    def problems(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems.values() if problem.twin_of is None]

    @cached_property
    def twins(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems.values() if problem.twin_of is not None]

    @cached_property
    def whole_table(self) -> Table:
        """The originals' rows come first, and then the twins'."""
        imported = self.header.imported
        table = tabulate(self.ledger, self.design, bool(imported))
        if self.tenth is None:
            return table
        problems = self.ledger.problems.values()
        is_original = np.array([problem.twin_of is None for problem in problems], bool)
        exempt = self.tenth | self.ledger.skipped
        outside = is_original & np.array([problem.key not in exempt for problem in problems], bool)
        fitted = frozenset(self.header.fitted)
        is_unseen = np.array([problem.key not in fitted for problem in problems], bool)
        measured = is_original & is_unseen & table.failed(self.design.samples)
        if size := self.study.audit or self.header.rationed:
            audited = first_keys(list(compress(problems, measured)), size, self.study.seed)
            measured = np.array([problem.key in audited for problem in problems], bool)
        return with_conditional_samples(table, self.design, outside, measured, imported.k if imported else 0)

    @cached_property
    def tenth(self) -> frozenset[str] | None:
        """The keys of the problems that `--sequential` gives every sample; None if it has never been on."""
        if self.study.sequential or (self.path / WAS_SEQUENTIAL).exists():
            return seeded_tenth(self.problems, self.study.seed)
        return None

    @cached_property
    def fully_sampled(self) -> Mask:
        """The problems that feed the analyses which need all k samples: the tenth, or else all."""
        unconditional = self.table.unconditional(self.design.samples)
        if self.tenth is None or unconditional.all():
            return unconditional
        return np.array([problem.key in self.tenth for problem in self.problems], bool)

    @cached_property
    def table(self) -> Table:
        """Of the originals alone."""
        return self.whole_table.rows(np.arange(len(self.problems))) if self.twins else self.whole_table

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each original's row by its question and options, since prompts may differ between runs."""
        return {digest(problem.question, problem.options): row for row, problem in enumerate(self.problems)}

    @cached_property
    def groupings(self) -> dict[str, list[str]]:
        return {name: labels for name, columns in _GROUPINGS.items() if (labels := self._labels(columns))}

    @property
    def categories(self) -> list[str]:
        """Each problem's label under the first grouping."""
        return next(iter(self.groupings.values()), ["all"] * len(self.problems))

    @property
    def asked(self) -> list[Arm]:
        """The arms that must all be wrong before a problem is unsolved. An import asks for its samples alone."""
        return self.design.samples if self.header.only_imported else self.design.arms

    @cached_property
    def verdicts(self) -> list[str]:
        return list(verdicts(self.table, self.design, self.asked).tolist())

    @cached_property
    def fitted(self) -> Mask:
        """The problems that a graft's vector was fitted on, and their siblings."""
        keys = frozenset(self.header.fitted)
        return np.array([problem.key in keys for problem in self.problems], bool)

    @cached_property
    def rated(self) -> Mask:
        """The stratum problems that feed the rates.

        Those that stop at a first right chain would bias them, and so would those that a vector was fitted on.
        """
        in_stratum = self.table.failed(self.design.samples) & ~self.fitted
        if not (size := self.study.audit or self.budget_audit):
            return in_stratum
        stratum = [self.problems[row] for row in np.flatnonzero(in_stratum)]
        keys = first_keys(stratum, size, self.study.seed)
        return np.array([problem.key in keys for problem in self.problems])

    @cached_property
    def budget_audit(self) -> int | None:
        """How many stratum problems got every arm, if a budget has given the others theirs by outcome."""
        present = self.table.present[self.table.failed(self.design.samples)][:, self.table.columns(self.design.arms)]
        return None if present.all() else self.header.rationed or None

    @cached_property
    def counted(self) -> Design:
        """The design that every comparison reads: with its live grafts, or under the paper's preset with them all."""
        if self.study.preset == "paper":
            return self.design
        return with_live_grafts(self.stratum, self.design)

    @cached_property
    def stratum(self) -> Table:
        """The rows of the stratum problems that feed the rates."""
        return self.table.rows(self.rated)

    @cached_property
    def stratum_problems(self) -> list[Problem]:
        return [self.problems[row] for row in np.flatnonzero(self.rated)]

    @property
    def seed(self) -> int:
        """For resampling, which needs one that is not negative."""
        return abs(self.study.seed)

    @property
    def model_name(self) -> str:
        return PurePath(self.header.model_name or "an unnamed model").name

    @property
    def data_name(self) -> str:
        return re.sub(r"(\.[a-z]+)+$", "", PurePath(self.study.data).name)

    @property
    def unavailable(self) -> list[str]:
        """The kinds of arm that need weights, if the model is hosted."""
        return [kind.look.key for kind in kinds() if kind.in_headline and kind.needs_weights and self.header.hosted]

    @property
    def unmatched(self) -> bool:
        """Whether new samples may have been drawn differently from the imported ones."""
        imported = self.header.imported
        return bool(imported and {"temperature", "top_p", "stop"} & set(imported.unknown_settings))

    def _labels(self, columns: Sequence[str]) -> list[str] | None:
        """Each problem's value in the first of `columns` that splits the run into a few groups."""
        names = {name.strip().lower(): name for problem in self.problems for name in problem.columns}
        for name in (names[column] for column in columns if column in names):
            values = (problem.columns.get(name) for problem in self.problems)
            labels = ["(none)" if value in (None, "") else str(value)[:80] for value in values]
            if 1 < len(set(labels)) <= _MOST_GROUPS:
                return labels
        return None

    def find(self, name: str) -> tuple[Problem, str]:
        """A problem or twin by its id, and its verdict or its lineage."""
        ids = [problem.id for problem in self.ledger.problems.values()]
        if name not in ids:
            raise GraftError(f"{self.path} has no problem {name!r}. {suggest(name, ids)}")
        if (row := ids.index(name)) < len(self.problems):
            return self.problems[row], self.verdicts[row]
        twin = self.twins[row - len(self.problems)]
        return twin, f"{twin.rewrite} twin of {twin.twin_of}"

    def chains_of(self, problem: Problem) -> Iterator[tuple[Chain, Grade | None]]:
        """In the table's order of arms, which does not depend on when they finished."""
        entries = self.ledger.entries[problem.key]
        for arm in self.table.arms:
            if entry := entries.get(arm.name):
                yield self.ledger.chain(entry), self.ledger.grade(problem.key, entry)


_Part = TypeVar("_Part")


def once_per_run(make: Callable[[RunData], _Part]) -> Callable[[RunData], _Part]:
    """Keeps what `make` gives with the run, for the analyses, exports and page that share it."""

    @wraps(make)
    def kept(run: RunData) -> _Part:
        if make not in run.parts:
            run.parts[make] = make(run)
        part: _Part = run.parts[make]
        return part

    return kept
