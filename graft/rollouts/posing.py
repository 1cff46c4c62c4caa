"""The problem that a row of a log poses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graft.errors import GraftError
from graft.problems.columns import GOLD_NAMES, IDS, QUESTIONS, Columns, Route, detect, fetch, normal, route_named
from graft.problems.golds import gold_of
from graft.problems.layouts import to_problem
from graft.records import NO_TEXT, Problem
from graft.rewrites.files import lineage
from graft.rollouts.facts import Fields
from graft.rollouts.fields import messages_of
from graft.rollouts.prompts import untemplated
from graft.rollouts.shapes import RowShape
from graft.tables.values import plain, text_of

# Only logs use these, and they outrank a bare `index`, which often counts the samples.
_LOGGED_IDS = ("exampleid", "promptid", "problemidx", "problemindex", "instanceid", "docid", "customid")
_BESIDE = ("prompt", "twin_of", "rewrite", "other_golds")  # what else a problem is made of
_REMEMBERED = 4096  # problems; a trainer shuffles a batch's samples among those of its other problems


class Poser:
    """Reads the problems of rows that have one shape. Each is parsed once, however many samples it has."""

    def __init__(self, shape: RowShape, fields: Fields, columns: Columns, may_lack_text: bool) -> None:
        """`fields` are one row's problem fields. With `may_lack_text`, an id is enough."""
        self._shape, self._columns = shape, columns
        self._id = _id_route(fields, columns)
        self._known: dict[str, Problem | None] = {}
        self._last: Problem | None = None
        self._last_defining: list[Any] = []
        self._question: Route | None = None
        self._defining = {self._id[0]} if self._id else set()
        try:
            layout = detect(tuple(fields), columns)
        except GraftError:
            if not (may_lack_text and self._id and not columns.question):
                raise
        else:
            # Beside an id, a `task` names an environment.
            if not (may_lack_text and self._id and not columns.question and layout.questions[0] == ("task",)):
                self._question = layout.questions[0]
                self._defining |= layout.heads | {name for name in fields if normal(name) in GOLD_NAMES}

    @property
    def id_column(self) -> str | None:
        return ".".join(self._id) if self._id else None

    def problem_of(self, row: Fields, fields: Fields) -> Problem | None:
        """None if the row has no gold. Its question is empty if the row has only an id."""
        chat = messages_of(row["messages"]) if "messages" in row else None
        defining = [*map(fields.get, self._defining), *map(row.get, _BESIDE), chat]
        if defining != self._last_defining:
            self._last, self._last_defining = self._remembered(repr(defining), row, fields), defining
        if not self._last:
            return None
        others = {name: plain(value) for name, value in fields.items() if name not in self._defining}
        return self._last.with_columns(others if self._shape.writer.only else {**self._last.columns, **others})

    def _remembered(self, mark: str, row: Fields, fields: Fields) -> Problem | None:
        if mark not in self._known:
            if len(self._known) == _REMEMBERED:
                self._known.clear()
            self._known[mark] = self._parsed(row, fields)
        return self._known[mark]

    def _parsed(self, row: Fields, fields: Fields) -> Problem | None:
        name = text_of(fetch(fields, self._id), "id") if self._id and self._id[0] in fields else ""
        if not self._question:
            if not name:
                raise GraftError("the row has neither a question nor an id. Fill one in, or drop the row.")
            return Problem(name, "", "", columns=plain(fields))
        writer, columns = self._shape.writer, self._columns
        if writer.golds and not columns.gold:
            filled = (column for column in writer.golds if gold_of(fields.get(column)))
            columns = replace(columns, gold=next(filled, writer.golds[-1]))
        if not (problem := to_problem(fields, "", columns)):
            return None
        problem = self._with_prompt(replace(problem, id=name or problem.id), row, fetch(fields, self._question))
        if named := lineage(row):
            return replace(problem, twin_of=named[0], rewrite=named[1])
        return problem

    def _with_prompt(self, problem: Problem, row: Fields, asked: Any) -> Problem:
        if problem.messages:
            return problem
        # Beside a question, a text `prompt` is what the model was given.
        prompt = row.get("prompt") if isinstance(row.get("prompt"), str) else None
        prompt = prompt if prompt and prompt.strip() != problem.question else None
        chat = messages_of(row.get("messages")) or messages_of(row.get("prompt"))
        if chat or prompt:
            return replace(problem, messages=chat, prompt=prompt)
        if isinstance(asked, str) and asked.strip() == problem.question:
            return untemplated(problem, plain(asked), self._shape.writer.decodes_prompts)
        return problem


def stand_in(problem: Problem) -> Problem:
    """A problem that is known by its id alone gets a text that says so, since a problem's key is its text's."""
    return replace(problem, question=f"{NO_TEXT}{problem.id}")


def _id_route(fields: Mapping[str, Any], columns: Columns) -> Route | None:
    if columns.id:
        return route_named(tuple(fields), columns.id)
    bare = ("idx", "index")
    names = [*(name for name in IDS if name not in bare), *_LOGGED_IDS, *bare]
    routes = [route for name in names if (route := route_named(tuple(fields), name))]
    for name in (it for it in names if it != "id" and it not in bare):  # any object may have an `id` of its own
        routes += [(*parent, name) for parent, keys in columns.objects if name in map(normal, keys)]
    if not any(normal(name) in QUESTIONS for name in fields):
        with suppress(GraftError):
            routes += detect(tuple(fields), columns).ids
    return next((route for route in routes if route[0] in fields and fetch(fields, route) is not None), None)
