"""Builds a run folder from chains that were generated elsewhere, or adds them to a history."""

import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from graft.arms.registry import parse_arm
from graft.errors import GraftError, log
from graft.grading.grader import awaited
from graft.grading.rules import SOURCE_RULES, Rules
from graft.pipeline.histories import store_steps
from graft.pipeline.regrade import grade_chains
from graft.problems.columns import Columns, names_wrong_options
from graft.records import Chain, Grade, Problem
from graft.rollouts import ImportOptions, RolloutReader
from graft.rollouts.account import described
from graft.rollouts.adding import Earlier, as_before
from graft.rollouts.collecting import Collected, Collection
from graft.rollouts.grouping import Grouping
from graft.rollouts.header import Outcomes, header_of
from graft.rollouts.paper_files import arm_of
from graft.rollouts.staging import staged
from graft.rollouts.stops import breaks_off
from graft.store.folder import DISAGREEMENTS, Folder
from graft.store.header import Header
from graft.store.history import read_history
from graft.store.ledger import Graded, Ledger, Prompted
from graft.study import Study
from graft.tables.writing import write_jsonl
from graft.util.progress import counted

_NO_OPTIONS = ImportOptions()
_BATCH = 1024  # records written at once
_LETTER = re.compile(r"\(?[A-J]\)?")
_STRAY_LETTERS = 0.05  # the share of answers that may be a letter where no options were shown


def build_run(paths: Sequence[Path], out: Path, stated: Study, options: ImportOptions = _NO_OPTIONS) -> None:
    """Write the run's files, or with `options.steps` add to those of a history. A failure changes nothing."""
    files = list(zip(paths, _arms_of(paths, options.arms), strict=True))
    if options.steps:
        files = list({(path.resolve(), arm): (path, arm) for path, arm in files}.values())
    folder = Folder(out)
    with staged(out, adding=bool(options.steps)) as scratch, tempfile.TemporaryFile(dir=scratch) as spool:
        stored = folder.read_header() if folder.exists else None
        if stored:
            stated, options = as_before(out, stored, stated, options)
        rules = _rules_of(out, stated, options, stored)
        held = folder.read_problems() if stored else []
        grouping = Grouping(held, stored.history.conflicted if stored and stored.history else ())
        earlier = Earlier(paths, stored, read_history(out, stored) if stored else None)
        reader = RolloutReader(_columns_of(stated, rules), options, stated.encoding)
        source = Collection(reader, stated.stop or (), spool, grouping, earlier)
        for path, arm in files:
            if arm and arm != "sample":
                log.info("%s is taken as the arm %s.", path, arm)
            source.read(path, arm)
        reader.check_step_was_found()

        problems = {problem.key: problem for problem in grouping.kept()}
        ledger = Ledger(scratch, problems.values(), rules, None)
        graded = _graded(source.chains(problems), rules)
        if not rules.checker_id and not stated.options_column:
            graded = _with_letters_checked(graded, problems)
        history = None
        with ledger.writing():
            fresh = problems.keys() - {problem.key for problem in held}
            ledger.add([Prompted(key, tokens) for key, tokens in source.prompt_tokens.items() if key in fresh])
            if options.steps:
                history, outcomes = store_steps(graded, scratch, earlier, problems, grouping.conflicted)
            else:
                outcomes = _store(graded, ledger)
        if stored and history == stored.history:
            _tell_of_nothing_new(source, out)
            return

        header = header_of(files, stated, source, problems, outcomes, rules, stored)
        _tell(source, [note for note in header.notes if not stored or note not in stored.notes])
        write_jsonl(scratch / DISAGREEMENTS, outcomes.disagreements)
        listed = [_without_step(problem) for problem in problems.values()] if history else list(problems.values())
        if listed != held:
            Folder(scratch).write_problems(listed)
        Folder(scratch).write_header(replace(header, history=history, sources=earlier.sources))


def _arms_of(paths: Sequence[Path], given: Sequence[str] | None) -> list[str | None]:
    if given is None:
        return [arm_of(path) for path in paths]
    names = [name.strip() for name in given]
    if len(names) != len(paths):
        raise GraftError(f"--arms needs one name for each file: it has {len(names)}, for {len(paths)}.")
    return [name if name == "sample" else parse_arm(name).name for name in names]


def _rules_of(out: Path, stated: Study, options: ImportOptions, stored: Header | None) -> Rules:
    if options.has_source_grades and not stated.checker:
        return SOURCE_RULES
    rules = Rules.given(stated.strict, stated.checker, stored.checker if stored else None)
    if stored and rules.checker_id != stored.rules.checker_id:
        mend = "Leave out --checker" if stored.has_source_grades else f"First run `graft grade {out}` with it"
        raise GraftError(f"{out} was not graded by this checker, and all its steps must be graded alike. {mend}.")
    return rules


def _columns_of(stated: Study, rules: Rules) -> Columns:
    return Columns(
        stated.question_column,
        stated.gold_column,
        stated.id_column,
        stated.options_column,
        needs_gold=not rules.checker_id,
        gold_is=stated.gold_is,
    )


def _without_step(problem: Problem) -> Problem:
    """A problem keeps the columns of its first row, but in a history it has more steps than that row's."""
    if "step" not in problem.columns:
        return problem
    return replace(problem, columns={name: value for name, value in problem.columns.items() if name != "step"})


def _graded(collected: Iterable[Collected], rules: Rules) -> Iterator[tuple[Collected, Grade]]:
    waiting: deque[Collected] = deque()

    def chains() -> Iterator[tuple[Problem, Chain]]:
        for item in collected:
            waiting.append(item)
            yield item.problem, item.chain

    for _, graded in counted(grade_chains(chains(), rules), "Importing chains", True):
        yield _with_stop(waiting.popleft(), graded.grade, rules)


def _with_stop(item: Collected, grade: Grade, rules: Rules) -> tuple[Collected, Grade]:
    """A chain with no known stop was cut off if it breaks off. That guess never changes whether it is right."""
    if item.chain.stop or not breaks_off(item.chain.text, has_answer=grade.outcome != "no_answer"):
        return item, grade
    cut = replace(item.chain, stop="length")
    if_cut = awaited(rules.begin_chain(item.problem, cut))
    return (item._replace(chain=cut), if_cut) if if_cut.correct == grade.correct else (item, grade)


def _with_letters_checked(
    graded: Iterable[tuple[Collected, Grade]], problems: Mapping[str, Problem]
) -> Iterator[tuple[Collected, Grade]]:
    """Refuse replies that choose by letter among options whose order is lost, since all would count as wrong."""
    unordered = {
        key
        for key, problem in problems.items()
        if not problem.options and not _LETTER.fullmatch(problem.gold) and names_wrong_options(problem.columns)
    }
    replies = letters = 0
    for item, grade in graded:
        if item.problem.key in unordered:
            replies += 1
            letters += bool(_LETTER.fullmatch(grade.answer or ""))
        yield item, grade
    if letters > _STRAY_LETTERS * replies:
        raise GraftError(
            f"{letters:,} of {replies:,} replies choose by letter, but the rows do not hold the order in which the "
            "model saw the options. Add the options as they were shown, with --options-column."
        )


def _store(graded: Iterator[tuple[Collected, Grade]], ledger: Ledger) -> Outcomes:
    outcomes = Outcomes()
    while batch := list(islice(graded, _BATCH)):
        chains = [item.chain for item, _ in batch]
        grades = [Graded(item.problem.key, item.chain.hash, grade) for item, grade in batch]
        ledger.add([*chains, *grades], indexed=False)
        for item, grade in batch:
            outcomes.add(item.problem, None, item.chain.arm, grade, item.source_correct)
    return outcomes


def _tell_of_nothing_new(source: Collection, out: Path) -> None:
    rows = source.account.totals()
    if "repeated" not in rows:
        raise GraftError(f"The files hold no samples to add to {out}. {described(rows)}")
    _tell(source, [])
    log.info("%s has all these chains already, so it is unchanged.", out)


def _tell(source: Collection, notes: Sequence[str]) -> None:
    log.info("%s", described(source.account.totals()))
    known = source.grouping.problems
    ids = sorted(known[key].id for key in source.grouping.conflicted if key in known)
    first = f" (first: {', '.join(ids[:5])})" if ids else ""
    reasons = {
        "no_gold": "rows with no gold answer, or only a placeholder",
        "failed_requests": "responses that are empty or a failed request's: they are missing, not wrong",
        "repeated_twins": "rows of twins that repeat another problem's twin",
        "duplicates": "chains that repeat a problem's arm",
        "conflicting_golds": f"problems whose rows give different golds{first}",
    }
    for reason, number in (+source.left_out).items():
        log.warning("Left out %d %s.", number, reasons[reason])
    for note in notes:
        log.warning("%s", note)
