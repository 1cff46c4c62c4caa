"""Problem sets from files, the hub, or the built-in generator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from graft.errors import GraftError
from graft.problems import builtin, hub
from graft.problems.columns import Columns, objects_in, route_named
from graft.problems.reading import Reading, distinct, from_rows
from graft.problems.subjects import balanced_order, subject_column
from graft.records import Problem, digest
from graft.tables import Row, read_rows

BUILTIN = "builtin"


def load_problems(
    data: str | PathLike[str] = BUILTIN,
    *,
    split: str | None = None,
    config: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    question_column: str | None = None,
    gold_column: str | None = None,
    id_column: str | None = None,
    options_column: str | None = None,
    encoding: str | None = None,
    gold_is: str | None = None,
    balance: str | None = None,
) -> list[Problem]:
    """Read `data`: a file, a saved `datasets` folder, a hub data set, a short name, or "builtin".

    Columns that are not named are detected. `limit` takes a seeded sample, in the source's order;
    a larger limit contains a smaller one. `encoding` names the code page of a text file that is not Unicode.
    `gold_is` says whether a number beside options is their "text", or a position "from-0" or "from-1".
    `balance` names a column, or is "auto" for the subject: the sample then takes evenly from its values.
    """
    reading = read_problems(
        data,
        split=split,
        config=config,
        seed=seed,
        question_column=question_column,
        gold_column=gold_column,
        id_column=id_column,
        options_column=options_column,
        encoding=encoding,
        gold_is=gold_is,
    )
    return sample(reading.problems, limit, seed, balance)


def read_problems(
    data: str | PathLike[str] = BUILTIN,
    *,
    split: str | None = None,
    config: str | None = None,
    seed: int = 0,
    question_column: str | None = None,
    gold_column: str | None = None,
    id_column: str | None = None,
    options_column: str | None = None,
    encoding: str | None = None,
    gold_is: str | None = None,
    needs_gold: bool = True,
) -> Reading:
    """Every problem of `data`, and counts of what was left out."""
    name = str(data)
    if name == BUILTIN:
        return distinct(builtin.generate(seed), name)
    if not is_local(name):
        gold_is = gold_is or hub.GOLD_IS.get(name)
    columns = Columns(question_column, gold_column, id_column, options_column, needs_gold, gold_is)
    return from_rows(_rows_of(name, columns, split, config, encoding), name, columns)


def reading_beside(data: str, columns: Columns, in_log: set[str], encoding: str | None) -> tuple[Reading, Columns]:
    """The problems that a log is joined to, and the columns that they were read by.

    `in_log` are the named columns that the log has, and that the data therefore need not have.
    """
    if data == BUILTIN:
        return read_problems(data), columns
    rows = iter(_rows_of(data, replace(columns, question=None), None, None, encoding))
    head = list(islice(rows, 100))
    keys = tuple(head[0].fields) if head else ()
    absent = {path for path in in_log if not route_named(keys, path)}
    columns = replace(
        columns,
        question=None if columns.question in absent else columns.question,
        id=None if columns.id in absent else columns.id,
        gold_is=columns.gold_is or hub.GOLD_IS.get(data),
        builds_options=False,  # the model saw them in the log's order
    )
    reading = from_rows(chain(head, rows), data, columns)
    return reading, replace(columns, objects=objects_in([row.fields for row in head]))


def _rows_of(name: str, columns: Columns, split: str | None, config: str | None, encoding: str | None) -> Iterable[Row]:
    if not is_local(name):
        return hub.load_rows(name, split, config)
    if config:
        raise GraftError(f"--config is for hub data sets, and {name} is a local path. Leave it out.")
    if not (path := Path(name).expanduser()).exists():
        raise GraftError(f"No such file: {path}. Give a file, a hub data set, or a short name such as gsm8k.")
    return read_rows(path, is_header=columns.is_header, split=split, encoding=encoding)


def is_local(name: str) -> bool:
    path = Path(name).expanduser()
    return name != BUILTIN and (path.is_file() or (name not in hub.SHORT_NAMES and not hub.is_hub_name(name)))


def seeded_order(problems: Sequence[Problem], seed: int) -> list[Problem]:
    """A shuffle that depends on the problems' content alone, so any prefix is a random sample."""
    return sorted(problems, key=lambda problem: digest(seed, problem.key))


def first_keys(problems: Sequence[Problem], count: int, seed: int) -> frozenset[str]:
    """The keys of a random sample of `count` problems, such as an audit's."""
    return frozenset(problem.key for problem in seeded_order(problems, seed)[:count])


def seeded_tenth(problems: Sequence[Problem], seed: int) -> frozenset[str]:
    """The keys of the 10 to 200 problems that get all their samples under `--sequential`.

    They are spread evenly through the seeded order, so a run that was cut short has its share of them.
    """
    order = seeded_order([problem for problem in problems if problem.twin_of is None], seed)
    chosen = order[::10][:200]
    others = [problem for place, problem in enumerate(order) if place % 10]
    chosen += others[: max(10 - len(chosen), 0)]
    return frozenset(problem.key for problem in chosen)


def sample(problems: Sequence[Problem], limit: int | None, seed: int, balance: str | None = None) -> list[Problem]:
    column = balance and subject_column(problems, balance)
    if limit is None:
        return list(problems)
    if limit < 1:
        raise GraftError(f"limit must be at least 1, not {limit}.")
    order = balanced_order(problems, column, seed) if column else seeded_order(problems, seed)
    chosen = {problem.key for problem in order[:limit]}
    return [problem for problem in problems if problem.key in chosen]
