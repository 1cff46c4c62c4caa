"""A run folder read into memory, a part at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path, PurePath

import numpy as np

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.registry import kinds
from graft.errors import GraftError, suggest
from graft.problems import first_keys
from graft.records import Chain, Grade, Problem, digest
from graft.report.cautions import cautions, first_token_only
from graft.report.words import count
from graft.runs.fragility import Fragility
from graft.runs.mechanism import Mechanism
from graft.runs.noise import Noise, is_batch_invariant
from graft.runs.pile import Triage
from graft.runs.repeating import resume_flags
from graft.runs.source_grades import SourceGrades, disputed, read_source_grades
from graft.runs.tabulating import tabulate
from graft.runs.voting import with_equal_answers
from graft.stats.agreement import MIXED, agreement
from graft.stats.causes import pile
from graft.stats.conversation import conversation
from graft.stats.paper import beside_paper
from graft.stats.places import interventions
from graft.stats.rarity import rarity, rivals
from graft.stats.recounts import live_arms, paper_count, stated_answers, with_live_grafts
from graft.stats.recovery import recovered
from graft.stats.summary import CheckerFault, CheckerSummary, Provenance, Summary, summarise
from graft.stats.table import Mask, Table
from graft.stats.verdicts import verdicts
from graft.store.folder import Folder
from graft.store.ledger import Ledger
from graft.study import Study

_GROUPINGS = {
    "subject": ("subject", "category", "type", "problem_type", "topic", "data_source"),
    "level": ("level", "difficulty"),
}
_MOST_GROUPS = 60


class Contents:
    def __init__(self, path: Path, ledger: Ledger | None = None) -> None:
        """`ledger` spares reading the records, if the caller has just done so."""
        self.path = path
        self.header = Folder(path).read_header()
        self.design = Design(self.header.study)
        if ledger:
            self.ledger = ledger

    @property
    def study(self) -> Study:
        return self.header.study

    @cached_property
    def ledger(self) -> Ledger:
        problems = sorted(Folder(self.path).read_problems(), key=lambda problem: problem.twin_of is not None)
        return Ledger(self.path, problems, self.header.rules, self.study.max_new_tokens)

    @cached_property
    def problems(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems.values() if problem.twin_of is None]

    @cached_property
    def twins(self) -> list[Problem]:
        return [problem for problem in self.ledger.problems.values() if problem.twin_of is not None]

    @cached_property
    def _whole_table(self) -> Table:
        return tabulate(self.ledger, self.design, bool(self.header.imported))

    @cached_property
    def table(self) -> Table:
        """Of the originals alone."""
        return self._whole_table.rows(np.arange(len(self.problems))) if self.twins else self._whole_table

    @cached_property
    def fragility(self) -> Fragility | None:
        if not self.twins:
            return None
        threshold = self.study.fragile_above
        by_text = self.study.twins == "builtin"
        return Fragility(self.problems, self.twins, self._whole_table, self.design, threshold, self.seed, by_text)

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
    def rated(self) -> Mask:
        """The stratum problems that feed the rates. Those that stop at a first right chain would bias them."""
        in_stratum = self.table.failed(self.design.samples)
        if not (size := self.study.audit or self.rationed):
            return in_stratum
        stratum = [self.problems[row] for row in np.flatnonzero(in_stratum)]
        keys = first_keys(stratum, size, self.study.seed)
        return np.array([problem.key in keys for problem in self.problems])

    @cached_property
    def rationed(self) -> int | None:
        """How many stratum problems got every arm, if a budget has given the others theirs by outcome."""
        present = self.table.present[self.table.failed(self.design.samples)][:, self.table.columns(self.design.arms)]
        return None if present.all() else self.header.rationed or None

    @cached_property
    def counted(self) -> Design:
        """The design that every comparison reads: with its live grafts, or under the paper's preset with them all."""
        if self.study.preset == "paper":
            return self.design
        return with_live_grafts(self.table.rows(self.rated), self.design)

    @cached_property
    def ballots(self) -> Table:
        """The table in which answers that the grader calls equal are one answer."""
        voters = [*self.design.samples, GREEDY, *self.counted.ladders["grafts"][1:MIXED]]
        return with_equal_answers(self.table, voters, self.problems, self.ledger)

    @cached_property
    def source_grades(self) -> SourceGrades:
        return read_source_grades(self.path)

    @cached_property
    def triage(self) -> Triage:
        return Triage(self.problems, self.ledger, self.ballots, self.design)

    @cached_property
    def mechanism(self) -> Mechanism:
        stratum = [self.problems[row] for row in np.flatnonzero(self.rated)]
        return Mechanism(self.path, self.ledger, self.design, stratum)

    @cached_property
    def noise(self) -> Noise:
        return Noise(self.path, self.ledger, self.mechanism.stratum, self.study.seed)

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
    def _names(self) -> tuple[str, str]:
        """Of the model and the data. The paper's own files name their set in each id."""
        prefixes = {problem.id.rpartition("_")[0] for problem in self.problems} if self.header.imported else set()
        return self.header.model_name or "", prefixes.pop() if len(prefixes) == 1 and all(prefixes) else self.data_name

    @property
    def unavailable(self) -> list[str]:
        """The kinds of arm that need weights, if the model is hosted."""
        return [kind.look.key for kind in kinds() if kind.in_headline and kind.needs_weights and self.header.hosted]

    @property
    def unmatched(self) -> bool:
        """Whether new samples may have been drawn differently from the imported ones."""
        imported = self.header.imported
        return bool(imported and {"temperature", "top_p", "stop"} & set(imported.unknown_settings))

    @cached_property
    def summary(self) -> Summary:
        checker, imported, invariant = self.header.checker, self.header.imported, is_batch_invariant(self.header)
        stratum = self.table.rows(self.rated)
        matched = not self.unmatched
        design = self.counted
        analyses = summarise(self.table, design, self.rated, self.groupings, self.seed, matched, self.asked)
        fragility = self.fragility.summary(self.path, design, self.rated, self.categories) if self.fragility else None
        has_samples = self.table.present[:, self.table.columns(self.table.samples)].any()
        summary = Summary(
            **vars(analyses),
            model=self.header.model_name,
            data=self.study.data,
            mechanism=self.mechanism.summary(self.seed),
            fragility=fragility,
            unavailable=self.unavailable,
            batch_invariant=invariant,
            batch_noise=self.noise.summary() if invariant is False else None,
            checker=CheckerSummary(checker.name, self._checker_errors()) if checker else None,
            audit=self.study.audit,
            skipped=sum(problem.key in self.ledger.skipped for problem in self.problems),
            left_out=dict(self.header.left_out),
            imported=Provenance(**asdict(imported), matched=matched) if imported else None,
            warnings=[],
            interventions=interventions(self.table, design, self.rated),
            agreement=agreement(self.ballots, design, self.seed),
            paper=beside_paper(*self._names, self.table, stratum, self.design),
            pile=pile(self.table, design, self.rated, self.triage.causes),
            rates=self.triage.fit,
            rarity=rarity(stratum, design, self.seed),
            rivals=rivals(stratum, design, self.table.gold) or None,
            rationed=self.rationed,
            live_arms=live_arms(stratum, self.design),
            stated_answers=stated_answers(stratum, design),
            paper_count=paper_count(stratum, self.design),
            greedy=recovered(self.table, [GREEDY]) if imported and not has_samples else None,
            disputed=disputed(self.ledger, self.source_grades),
            resume_flags=resume_flags(self.header),
            conversation=conversation(self.table, self.design),
        )
        caching = self.header.model.caching_blocks if self.header.model else None
        shallow = first_token_only(self.design.layers, caching) if self.design.study.grafts else None
        return replace(
            summary, warnings=[*self._damage(), *self.header.notes, *cautions(summary), *filter(None, [shallow])]
        )

    def _damage(self) -> Iterator[str]:
        for shard, number in self.ledger.damaged.items():
            yield f"Left out {count(number, 'damaged record')} of {shard.parent.name}/{shard.name}."
        # Format 1 does not count its problems, so their chains are the only sign that some have gone.
        strays = len(self.ledger.strays) - self.header.left_out.get("conflicting_golds", 0)
        if self.header.format == 1 and strays > 0 and len(self.ledger.problems) != self.study.limit:
            yield (
                f"problems.jsonl lacks {count(strays, 'problem')} with chains. "
                "Unless they were set aside by a change of data, limit or twins, lines were cut from it."
            )

    @property
    def damaged(self) -> bool:
        """Whether any record, of any kind, was passed over."""
        stores = self.ledger, self.mechanism.probes, self.mechanism.crossed
        repeated = is_batch_invariant(self.header) is False and self.noise.repeats.damaged
        return any(store.damaged for store in stores) or bool(repeated)

    def _checker_errors(self) -> list[CheckerFault]:
        grades = (
            self.ledger.grade(key, entry) for key in self.ledger.problems for entry in self.ledger.current(key).values()
        )
        errors = Counter(grade.error for grade in grades if grade and grade.error)
        return [CheckerFault(error, n) for error, n in errors.most_common(3)]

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
