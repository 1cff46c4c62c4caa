"""The answers that several runs gave to each problem, by model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path, PurePath

from scipy.cluster.hierarchy import DisjointSet

from graft.analyses.contents import Contents
from graft.errors import GraftError
from graft.problems.wording import wording_of
from graft.records import Problem, digest
from graft.store.folder import Folder
from graft.store.header import Header


@dataclass(frozen=True, slots=True)
class Attempts:
    """One run's answers to one problem."""

    run: Path
    model: str | None
    problem: Problem
    right: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)


def models_of(folders: Sequence[Path]) -> list[str | None]:
    """Each run's model, under the first name that any run gives it; None for an import that names none."""
    headers = [Folder(folder).read_header() for folder in folders]
    for folder, header in zip(folders, headers, strict=True):
        if header.has_source_grades:
            raise GraftError(
                f"{folder} has the log's own rewards as its grades, so graft has read no answers to compare. "
                "Import the log into a new folder without --grades source; if it has no golds, give them with --data."
            )
        if header.rules.checker_id:
            raise GraftError(f"{folder} is not graded against golds, so it has no answers to compare. Leave it out.")
    same = DisjointSet(range(len(headers)))
    for one, other in combinations(range(len(headers)), 2):
        if _is_same_model(headers[one], headers[other]):
            same.merge(one, other)
    return [headers[min(same.subset(run))].model_name for run in range(len(headers))]


def _is_same_model(one: Header, other: Header) -> bool:
    if not one.model_name or not other.model_name:
        return False
    if one.model and other.model and not one.hosted and one.model.identity == other.model.identity:
        return True
    # Trainers give every checkpoint's folder a name such as "final", so two folders are compared by their whole paths.
    if all(name.startswith(("/", ".", "~")) for name in (one.model_name, other.model_name)):
        return PurePath(one.model_name) == PurePath(other.model_name)
    return PurePath(one.model_name).name.casefold() == PurePath(other.model_name).name.casefold()


def pooled(folders: Sequence[Path], models: Sequence[str | None]) -> list[list[Attempts]]:
    """The attempts at each problem. Runs may number their problems differently, and wrap them in other prompts."""
    by_problem: dict[str, list[Attempts]] = {}
    for folder, model in zip(folders, models, strict=True):
        _add(Contents(folder), model, by_problem)
    return list(by_problem.values())


def _add(run: Contents, model: str | None, by_problem: dict[str, list[Attempts]]) -> None:
    # A hint shows part of the gold's solution, and a second turn is told that its answer was wrong.
    unprompted = {arm.name for arm in run.table.arms if not arm.told}
    for problem in run.problems:
        attempts = Attempts(run.path, model, replace(problem, columns={}))
        for arm, entry in run.ledger.current(problem.key).items():
            grade = run.ledger.grade(problem.key, entry)
            if arm in unprompted and grade and grade.answer and grade.correct is not None:
                (attempts.right if grade.correct else attempts.wrong)[grade.answer] += 1
        wording = wording_of(problem)
        name = digest(wording.text or problem.key, wording.options)
        by_problem.setdefault(name, []).append(attempts)
