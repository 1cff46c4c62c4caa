"""`graft export --what keep`: the source's own rows, for the problems that meet a condition."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress, islice
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from graft.analyses.causes.numbers import CAUSES
from graft.analyses.contents import Contents
from graft.analyses.verdicts import VERDICTS
from graft.errors import GraftError, log
from graft.export.matching import matches
from graft.export.sources import ROW_NUMBER, ProblemFile
from graft.export.verl import is_verl_dump, training_rows
from graft.problems import hub
from graft.problems.columns import Columns, normal
from graft.problems.duplicates import found_in
from graft.problems.layouts import layout_of
from graft.records import Problem
from graft.rollouts import ImportOptions, RolloutGroup, RolloutReader, read_groups
from graft.study import Role, Study
from graft.tables.conditions import select
from graft.tables.values import plain
from graft.tables.writing import write_table

Fields = Mapping[str, Any]
Location = str | PathLike[str]
_VOCABULARIES = {"verdict": VERDICTS, "cause": CAUSES}
# Names, as `normal` spells them, of columns that describe one sample even where all the samples agree.
_OF_ONE_SAMPLE = re.compile(
    r"(?:predicted|extracted|parsed|generated|model|pred)(?:answers?|solution)|predictions?"
    r"|(?:is|symbolic|judge|answer)correct|judge?ment|logprobs?|seed|latency\w*"
    r"|(?:sample|rollout|generation|response|completion|attempt)(?:index|idx|id|length|len|tokens|time)?"
    r"|num(?:generated|output|completion)tokens|outputtokens"
)


def write_kept(
    run: Contents,
    table: Iterable[Fields],
    to: Path,
    where: str | None = None,
    data: Location | None = None,
    not_in: Location | Sequence[Location] = (),
) -> None:
    """`table` is the problems export. `data` is another file with the same problems, to take the rows from.

    Problems that are also in a set of `not_in` are left out.
    """
    test_sets = [not_in] if isinstance(not_in, str | PathLike) else not_in
    if not where and not test_sets:
        raise GraftError('--what keep needs a condition, such as --where "0.05 < rate < 0.8", or --not-in DATA.')
    kept = run.problems
    if where:
        kept = list(compress(kept, meeting(run, _named_columns(table, where), where)))
    for test_set in test_sets:
        kept = _not_in(run, kept, str(test_set))

    if data and [Path(data).expanduser().resolve()] != _sources(run):
        source = Path(data).expanduser()
        file = _problem_file(run, str(source))
        rows = _rows_in(run, kept, file)
        examples: Iterator[Fields] = (row.fields for row in file.rows())
    else:
        source = _sources(run)[0]
        rows = _own_rows(run, kept)
        examples = _own_rows(run, run.problems[:1])

    schema = _parquet_schema(source)
    if schema is None or to.suffix.lower() != ".parquet":
        rows = map(plain, rows)
    if not (first := list(islice(rows, 1))):  # an empty file still has its columns
        types = {field.name: field.type for field in schema or ()}
        schema = pa.schema({name: types.get(name, pa.null()) for name in next(examples, {})})
    written = 0

    def counted() -> Iterator[Fields]:
        nonlocal written
        for row in chain(first, rows):
            written += 1
            yield row

    write_table(to, counted(), like=schema)
    report = log.info if written else log.warning
    report("Kept %d of %d problems, in %d rows.", len(kept), len(run.problems), written)


def _named_columns(table: Iterable[Fields], where: str) -> list[Fields]:
    """The cells that the condition may read. The first row keeps every name, for the message about a wrong one."""
    text = unicodedata.normalize("NFKC", where)  # as Python reads a name
    names: dict[str, None] = {}
    rows: list[Fields] = []
    for row in table:
        names |= dict.fromkeys(row)
        rows.append({name: value for name, value in row.items() if name in text})
    rows[0] = {**names, **rows[0]}
    return rows


def _not_in(run: Contents, problems: list[Problem], test_set: str) -> list[Problem]:
    found = found_in(problems, _problem_file(run, test_set).every_problem())
    ids = [problem.id for problem in compress(problems, found)]
    examples = f" (first: {', '.join(ids[:5])})" if ids else ""
    log.info("Left out %d of %d problems, which are also in %s%s.", len(ids), len(problems), test_set, examples)
    return [problem for problem, is_found in zip(problems, found, strict=True) if not is_found]


def meeting(run: Contents, table: Sequence[Fields], where: str) -> list[bool]:
    """Whether each row of `table`, the run's problems export, meets the condition."""
    selected = select(where, table, _VOCABULARIES)
    _check_spared_samples(run, table, where, selected)
    return selected


def _check_spared_samples(run: Contents, table: Sequence[Fields], where: str, selected: Sequence[bool]) -> None:
    """Refuses a condition whose answer hangs on samples that `--sequential` never drew."""
    if "right_samples" not in where or run.fully_sampled.all():
        return
    samples = run.design.samples
    undrawn = (run.table.conditional & ~run.table.present)[:, run.table.columns(samples)].sum(1)
    spared = (undrawn * run.table.solved(samples)).tolist()
    for more in range(1, max(spared) + 1):
        supposed = [
            {**row, "right_samples": row["right_samples"] + min(more, most)}
            for row, most in zip(table, spared, strict=True)
        ]
        if list(select(where, supposed, _VOCABULARIES)) != list(selected):
            raise GraftError(
                "This condition on right_samples depends on samples that --sequential did not draw. "
                "Use rate or verdict, or run again without --sequential."
            )


def _sources(run: Contents) -> list[Path]:
    names = run.header.imported.files if run.header.imported else [run.study.data]
    return [Path(name).expanduser().resolve() for name in names]


def _source_settings(run: Contents) -> Study:
    """Returns the settings under which the run read its source. An import keeps them among its options."""
    if not run.header.imported:
        return run.study
    source = Study.named(Role.SOURCE)
    return Study(**{name: value for name, value in run.header.imported.options.items() if name in source})


def _own_rows(run: Contents, kept: Sequence[Problem]) -> Iterator[Fields]:
    if is_verl_dump(run):
        return training_rows(run, kept)
    if run.header.imported:
        return _logged_rows(run, kept)
    return (problem.columns or _plain_row(problem) for problem in kept)


def _plain_row(problem: Problem) -> Fields:
    """For a problem whose source had no rows."""
    answer = [problem.gold, *problem.other_golds] if problem.other_golds else problem.gold
    options = {"options": list(problem.options)} if problem.options else {}
    return {"id": problem.id, "question": problem.question, **options, "answer": answer}


def _logged_rows(run: Contents, kept: Sequence[Problem]) -> Iterator[Fields]:
    """A row with all of a problem's responses comes whole. Rows of one response give the columns that they share."""
    if not kept:
        return
    unwritten = {problem.key: problem for problem in kept}
    first_columns = {problem.key: problem.columns for problem in run.problems}
    varying: set[str] = set()
    for group in _groups(run):
        if not group.problem or group.problem.key not in first_columns:
            continue
        key, columns = group.problem.key, group.problem.columns
        if len(group.rollouts) == 1:
            first = first_columns[key]
            varying.update(name for name in first if columns.get(name) != first[name])
        elif group.row and unwritten.pop(key, None):
            yield group.row

    names = {name for problem in kept for name in problem.columns}
    named_so = {name for name in names if _OF_ONE_SAMPLE.fullmatch(normal(name))}
    dropped = (varying | named_so) - _defining_columns(run)
    for problem in unwritten.values():
        shared = {name: value for name, value in problem.columns.items() if name not in dropped}
        chat = {"messages": list(problem.messages)} if problem.messages and "prompt" not in shared else {}
        yield {**(shared or _plain_row(problem)), **chat}


def _defining_columns(run: Contents) -> set[str]:
    """Those that state a problem. They stay, though two of its rows may spell its gold or its question in two ways."""
    with suppress(GraftError):  # a layout that keeps its problem outside these columns
        layout = layout_of(run.problems[0].columns, _columns(run))
        return {route[0] for route in (*layout.questions, *layout.golds, *layout.options)}
    return set()


def _columns(run: Contents) -> Columns:
    study = _source_settings(run)
    return Columns(
        study.question_column,
        study.gold_column,
        study.id_column,
        study.options_column,
        needs_gold=not run.header.checker,
        gold_is=study.gold_is,
    )


def _groups(run: Contents) -> Iterator[RolloutGroup]:
    """The imported files, read again."""
    options = ImportOptions.from_stored(run.header.imported.options if run.header.imported else {})
    reader = RolloutReader(_columns(run), options, _source_settings(run).encoding)
    for source in _sources(run):
        if source.exists():
            yield from read_groups(source, reader)
        else:
            log.warning("%s is gone, so its rows are written from the columns that the run stored.", source)


def _problem_file(run: Contents, name: str) -> ProblemFile:
    """A file that the run did not read has columns and an encoding of its own, but spells its golds alike."""
    study = _source_settings(run)
    if Path(name).expanduser().resolve() in _sources(run):
        return ProblemFile(name, _columns(run), study.encoding)
    return ProblemFile(name, Columns(needs_gold=_columns(run).needs_gold, gold_is=hub.GOLD_IS.get(name, study.gold_is)))


def _rows_in(run: Contents, kept: Sequence[Problem], file: ProblemFile) -> Iterator[Fields]:
    """The file's rows that hold a kept problem, in their own order. It is read once to match, and once to copy."""
    source, theirs = file.name, file.numbered_problems()
    kept_keys = {problem.key for problem in kept}
    # Every problem takes part, so that the row of one that is not kept cannot pass for another's.
    pairs = [(our.key, their) for our, their in matches(run.problems, theirs) if our.key in kept_keys]
    if kept and not pairs:
        raise GraftError(f"{source} has none of the kept problems' questions. Give the file that they came from.")
    if lost := len(kept_keys - {our_key for our_key, _ in pairs}):
        log.warning("%d of the kept problems are not in %s.", lost, source)
    numbers = {their.columns[ROW_NUMBER] for _, their in pairs}
    return (row.fields for number, row in enumerate(file.rows()) if number in numbers)


def _parquet_schema(source: Path) -> pa.Schema | None:
    with suppress(OSError, pa.ArrowException):
        return pq.read_schema(source)
    return None
