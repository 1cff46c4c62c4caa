"""`graft export --what keep`: the source's own rows, for the problems that meet a condition."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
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
from graft.export.verl import is_verl_dump, training_rows
from graft.problems import read_problems
from graft.problems.columns import Columns, normal
from graft.problems.layouts import layout_of
from graft.records import Problem
from graft.rollouts import ImportOptions, RolloutGroup, RolloutReader, read_groups
from graft.study import Role, Study
from graft.tables.conditions import select
from graft.tables.writing import write_table

Fields = Mapping[str, Any]
_VOCABULARIES = {"verdict": VERDICTS, "cause": CAUSES}
# Names, as `normal` spells them, of columns that describe one sample even where all the samples agree.
_OF_ONE_SAMPLE = re.compile(
    r"(?:predicted|extracted|parsed|generated|model|pred)(?:answers?|solution)|predictions?"
    r"|(?:is|symbolic|judge|answer)correct|judge?ment|logprobs?|seed|latency\w*"
    r"|(?:sample|rollout|generation|response|completion|attempt)(?:index|idx|id|length|len|tokens|time)?"
    r"|num(?:generated|output|completion)tokens|outputtokens"
)


def write_kept(
    run: Contents, table: Sequence[Fields], to: Path, where: str | None = None, data: str | PathLike[str] | None = None
) -> None:
    """`table` is the problems export. `data` is another file with the same problems, to take the rows from."""
    if not where:
        raise GraftError('--what keep needs a condition, such as --where "0.05 < rate < 0.8".')
    selected = meeting(run, table, where)
    kept = [problem for problem, holds in zip(run.problems, selected, strict=True) if holds]

    if data and [Path(data).expanduser().resolve()] != _sources(run):
        source = Path(data).expanduser()
        theirs = _problems_in(run, source)
        rows = _rows_in(run, kept, theirs, source)
        example = rows or [theirs[0].columns]
    else:
        source = _sources(run)[0]
        rows = _own_rows(run, kept)
        example = rows or _own_rows(run, run.problems[:1])

    schema = _parquet_schema(source, example)
    if not rows and schema is None:  # an empty file still has its columns
        schema = pa.schema(dict.fromkeys(example[0] if example else (), pa.null()))
    write_table(to, rows, schema)
    report = log.info if rows else log.warning
    report("Kept %d of %d problems, in %d rows.", len(kept), len(table), len(rows))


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


def _own_rows(run: Contents, kept: Sequence[Problem]) -> list[Fields]:
    if is_verl_dump(run):
        return list(training_rows(run, kept))
    if run.header.imported:
        return list(_logged_rows(run, kept))
    return [problem.columns or _plain_row(problem) for problem in kept]


def _plain_row(problem: Problem) -> Fields:
    """For a problem whose source had no rows."""
    answer = [problem.gold, *problem.other_golds] if problem.other_golds else problem.gold
    options = {"options": list(problem.options)} if problem.options else {}
    return {"id": problem.id, "question": problem.question, **options, "answer": answer}


def _logged_rows(run: Contents, kept: Sequence[Problem]) -> Iterator[Fields]:
    """A row with all of a problem's responses comes whole. Rows of one response give the columns that they share."""
    kept_keys = {problem.key for problem in kept}
    first_columns = {problem.key: problem.columns for problem in run.problems}
    whole: dict[str, Fields | None] = {}
    varying: set[str] = set()
    for group in _groups(run):
        if not group.problem or group.problem.key not in first_columns:
            continue
        key, columns = group.problem.key, group.problem.columns
        if len(group.rollouts) == 1:
            first = first_columns[key]
            varying.update(name for name in first if columns.get(name) != first[name])
        elif key in kept_keys:
            whole.setdefault(key, group.row)

    names = {name for problem in kept for name in problem.columns}
    named_so = {name for name in names if _OF_ONE_SAMPLE.fullmatch(normal(name))}
    dropped = (varying | named_so) - _defining_columns(run)
    for problem in kept:
        if row := whole.get(problem.key):
            yield row
            continue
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


def _problems_in(run: Contents, source: Path) -> list[Problem]:
    """A file that the run did not read has columns and an encoding of its own, but spells its golds alike."""
    study = _source_settings(run)
    if source.resolve() not in _sources(run):
        study = Study(gold_is=study.gold_is)
    reading = read_problems(
        source,
        question_column=study.question_column,
        gold_column=study.gold_column,
        id_column=study.id_column,
        options_column=study.options_column,
        encoding=study.encoding,
        gold_is=study.gold_is,
        needs_gold=not run.header.checker,
    )
    return reading.problems


def _rows_in(run: Contents, kept: Sequence[Problem], theirs: Sequence[Problem], source: Path) -> list[Fields]:
    """The rows of `theirs` that hold a kept problem, in their own order."""
    kept_keys = {problem.key for problem in kept}
    # Every problem takes part, so that the row of one that is not kept cannot pass for another's.
    pairs = [(our.key, their.key) for our, their in matches(run.problems, theirs) if our.key in kept_keys]
    if kept and not pairs:
        raise GraftError(f"{source} has none of the kept problems' questions. Give the file that they came from.")
    if lost := len(kept_keys - {our_key for our_key, _ in pairs}):
        log.warning("%d of the kept problems are not in %s.", lost, source)
    their_keys = {their_key for _, their_key in pairs}
    return [problem.columns for problem in theirs if problem.key in their_keys]


def _parquet_schema(source: Path, rows: Sequence[Fields]) -> pa.Schema | None:
    """A parquet source's own types, if the rows still fit them."""
    with suppress(OSError, pa.ArrowException, KeyError, IndexError):
        schema = pq.read_schema(source)
        schema = schema if schema.names == list(rows[0]) else pa.schema([schema.field(name) for name in rows[0]])
        pa.Table.from_pylist(list(rows), schema)
        return schema
    return None
