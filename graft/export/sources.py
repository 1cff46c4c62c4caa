"""A file of problems beside the run's own, read as a stream: a training file to take rows from, or a test set."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.problems import BUILTIN, hub, is_local, read_problems
from graft.problems.columns import GOLDS, Columns, detect, normal
from graft.problems.layouts import is_empty, to_problem
from graft.problems.reading import from_rows
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.tables import Row, read_rows

Fields = Mapping[str, Any]
ROW_NUMBER = "graft row number"  # the one column of the problems that `numbered_problems` gives
_GOLD_HEADS = {name.partition(".")[0] for tier in GOLDS for name in tier}
_LONG = 200  # characters
_SURVEYED = 2000  # rows


@dataclass(frozen=True)
class ProblemFile:
    name: str
    columns: Columns
    encoding: str | None = None

    def rows(self) -> Iterator[Row]:
        if not is_local(self.name):
            return iter(hub.load_rows(self.name, None, None))
        if not (path := Path(self.name).expanduser()).exists():
            raise GraftError(f"No such file: {path}. Give a file, a hub data set, or a short name such as gsm8k.")
        return read_rows(path, is_header=replace(self.columns, needs_gold=False).is_header, encoding=self.encoding)

    def numbered_problems(self) -> list[Problem]:
        """Its distinct problems. Each holds the number of its row in place of the row."""
        rows = (
            Row(where, {**self._stating(fields), ROW_NUMBER: number})
            for number, (where, fields) in enumerate(self.rows())
        )
        head = list(islice(rows, _SURVEYED))
        has_golds = any(self._golds(fields) for _, fields in head)
        columns = replace(self.columns, needs_gold=self.columns.needs_gold and has_golds)
        try:
            problems = from_rows(chain(head, rows), self.name, columns).problems
        except GraftError as error:  # a message that lists the file's columns must not list ours
            raise GraftError(str(error).replace(f", {ROW_NUMBER}", "")) from None
        for at, problem in enumerate(problems):
            problems[at] = replace(problem, columns={ROW_NUMBER: problem.columns[ROW_NUMBER]})
        return problems

    def every_problem(self) -> Iterator[Problem]:
        """One for each row. A test problem leaks by its text, so a gold that is missing or unclear leaves none out."""
        if self.name == BUILTIN:
            yield from read_problems(BUILTIN).problems
            return
        rows = (Row(where, self._stating(fields)) for where, fields in self.rows())
        if not (head := list(islice(rows, _SURVEYED))):
            raise GraftError(f"{self.name} holds no problems. Each row needs a question.")
        columns = replace(self.columns, needs_gold=False)
        with suppress(GraftError):
            columns = surveyed([row.fields for row in head], columns, self.name)
        for where, fields in chain(head, rows):
            try:
                problem = _with_or_without_gold(fields, columns)
            except GraftError as error:
                raise GraftError(f"{self.name}, {where}: {error}") from None
            if problem:
                yield problem

    def _golds(self, fields: Fields) -> list[str]:
        """The row's gold columns that hold something."""
        names = (name for name in fields if self.columns.gold or normal(name).partition(".")[0] in _GOLD_HEADS)
        return [name for name in names if not is_empty(fields[name])]

    def _stating(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The row without its long cells that state no part of the problem, such as responses."""
        try:
            layout = detect(tuple(fields), self.columns)
        except GraftError:  # the row's own reading reports it
            return fields
        routes = (*layout.questions, layout.context, layout.chat, *layout.golds, *layout.ids, *layout.options)
        used = {"other_golds", *(route[0] for route in (*routes, *layout.distractors) if route)}
        if all(is_empty(fields[route[0]]) for route in layout.golds):
            used.update(self._golds(fields))
        return {name: value for name, value in fields.items() if name in used or not _is_long(value)}


def _is_long(value: Any) -> bool:
    return len(value) > _LONG if isinstance(value, str | bytes) else isinstance(value, list | dict)


def _with_or_without_gold(fields: Fields, columns: Columns) -> Problem | None:
    with suppress(GraftError):
        return to_problem(fields, "", columns)
    without_gold = {name: value for name, value in fields.items() if normal(name).partition(".")[0] not in _GOLD_HEADS}
    return to_problem(without_gold, "", replace(columns, gold=None))
