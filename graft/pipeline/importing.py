"""Builds a run folder from chains that were generated elsewhere."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from graft.arms.registry import parse_arm
from graft.errors import GraftError, log
from graft.grading.grader import awaited
from graft.grading.rules import SOURCE_RULES, Rules
from graft.pipeline.regrade import grade_chains
from graft.problems.columns import Columns, names_wrong_options
from graft.records import Chain
from graft.rollouts import ImportOptions, RolloutReader
from graft.rollouts.account import described
from graft.rollouts.collecting import Collection
from graft.rollouts.header import header_of
from graft.rollouts.paper_files import arm_of
from graft.rollouts.staging import staged
from graft.rollouts.stops import breaks_off
from graft.store.folder import DISAGREEMENTS, Folder
from graft.store.ledger import Graded, Ledger, Prompted
from graft.study import Study
from graft.tables.writing import write_jsonl
from graft.util.progress import counted

_NO_OPTIONS = ImportOptions()
_BATCH = 1024  # records written at once
_LETTER = re.compile(r"\(?[A-J]\)?")
_STRAY_LETTERS = 0.05  # the share of answers that may be a letter where no options were shown


def build_run(paths: Sequence[Path], out: Path, stated: Study, options: ImportOptions = _NO_OPTIONS) -> None:
    """Write the run's files. A failure leaves nothing behind."""
    files = list(zip(paths, _arms_of(paths, options.arms), strict=True))
    rules = SOURCE_RULES if options.has_source_grades else Rules.given(stated.strict, stated.checker)
    columns = Columns(
        stated.question_column,
        stated.gold_column,
        stated.id_column,
        stated.options_column,
        needs_gold=not rules.checker_id,
        gold_is=stated.gold_is,
    )
    with staged(out) as scratch, tempfile.TemporaryFile(dir=scratch) as spool:
        source = Collection(RolloutReader(columns, options, stated.encoding), stated.stop or (), spool)
        for path, arm in files:
            if arm and arm != "sample":
                log.info("%s is taken as the arm %s.", path, arm)
            source.read(path, arm)
        source.reader.check_step_was_found()
        problems = source.grouping.kept()
        ledger = Ledger(scratch, problems, rules, None)
        _store(source, ledger)
        if not rules.checker_id and not stated.options_column:
            _check_letters(ledger)
        disagreements = list(_disagreements(source, ledger))
        header = header_of(files, stated, source, ledger, len(disagreements))
        _tell(source, header.notes)
        write_jsonl(scratch / DISAGREEMENTS, disagreements)
        Folder(scratch).write_problems(problems)
        Folder(scratch).write_header(header)


def _arms_of(paths: Sequence[Path], given: Sequence[str] | None) -> list[str | None]:
    if given is None:
        return [arm_of(path) for path in paths]
    names = [name.strip() for name in given]
    if len(names) != len(paths):
        raise GraftError(f"--arms needs one name for each file: it has {len(names)}, for {len(paths)}.")
    return [name if name == "sample" else parse_arm(name).name for name in names]


def _store(source: Collection, ledger: Ledger) -> None:
    graded = counted(grade_chains(source.chains(ledger.problems), ledger.rules), "Importing chains", True)
    with ledger.writing():
        ledger.add([Prompted(key, tokens) for key, tokens in source.prompt_tokens.items() if key in ledger.problems])
        while batch := list(islice(graded, _BATCH)):
            ledger.add([record for chain, grade in batch for record in _with_stop(chain, grade, ledger)])


def _with_stop(chain: Chain, graded: Graded, ledger: Ledger) -> tuple[Chain, Graded]:
    """A chain with no known stop was cut off if it breaks off. That guess never changes whether it is right."""
    if chain.stop or not breaks_off(chain.text, has_answer=graded.grade.outcome != "no_answer"):
        return chain, graded
    cut = replace(chain, stop="length")
    grade = awaited(ledger.rules.begin_chain(ledger.problems[cut.problem], cut))
    return (cut, Graded(cut.problem, cut.hash, grade)) if grade.correct == graded.grade.correct else (chain, graded)


def _check_letters(ledger: Ledger) -> None:
    """Refuse replies that choose by letter among options whose order is lost, since all would count as wrong."""
    grades = [
        ledger.grade(key, entry)
        for key, problem in ledger.problems.items()
        if not problem.options and not _LETTER.fullmatch(problem.gold) and names_wrong_options(problem.columns)
        for entry in ledger.entries[key].values()
    ]
    letters = sum(bool(grade and _LETTER.fullmatch(grade.answer or "")) for grade in grades)
    if letters > _STRAY_LETTERS * len(grades):
        raise GraftError(
            f"{letters:,} of {len(grades):,} replies choose by letter, but the rows do not hold the order in which the "
            "model saw the options. Add the options as they were shown, with --options-column."
        )


def _disagreements(source: Collection, ledger: Ledger) -> Iterator[dict[str, Any]]:
    for key, problem in ledger.problems.items():
        for arm, theirs in source.arms[key].items():
            grade = ledger.grade(key, ledger.entries[key][arm])
            if grade and None not in (theirs, grade.correct) and theirs != grade.correct:
                ours = {"answer": grade.answer, "correct": grade.correct, "source_correct": theirs}
                yield {"problem_id": problem.id, "arm": arm, "gold": problem.gold, **ours}


def _tell(source: Collection, notes: Sequence[str]) -> None:
    log.info("%s", described(source.account.totals()))
    conflicted = ", ".join(sorted(source.grouping.problems[key].id for key in source.grouping.conflicted)[:5])
    reasons = {
        "no_gold": "rows with no gold answer, or only a placeholder",
        "failed_requests": "responses that are empty or a failed request's: they are missing, not wrong",
        "repeated_twins": "rows of twins that repeat another problem's twin",
        "duplicates": "chains that repeat a problem's arm",
        "conflicting_golds": f"problems whose rows give different golds (first: {conflicted})",
    }
    for reason, number in (+source.left_out).items():
        log.warning("Left out %d %s.", number, reasons[reason])
    for note in notes:
        log.warning("%s", note)
