"""Twins from a file, and the checks that any twin from outside must pass."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from graft.errors import GraftError, suggest
from graft.problems.columns import DETECTED, Columns, normal
from graft.problems.golds import share_a_gold
from graft.problems.layouts import to_problem
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.rewrites import BASELINES, REWRITES, as_twin, glass
from graft.rewrites.written import REQUESTS
from graft.tables import read_rows
from graft.tables.values import shown, text_of


def lineage(fields: Mapping[str, Any]) -> tuple[str, str] | None:
    """A row's `twin_of` and `rewrite`, if it is a twin's."""
    row = {normal(name): value for name, value in fields.items()}
    if not (parent := text_of(row.get("twinof"), "twin_of")):
        return None
    if not (rewrite := text_of(row.get("rewrite"), "rewrite")) or rewrite == "all":
        raise GraftError("a twin needs the name of its rewrite, such as rephrase.")
    return parent, normal(rewrite) if normal(rewrite) in (*REWRITES, *BASELINES, *REQUESTS) else rewrite


def check_twin(twin: Problem, parents: Mapping[str, Problem]) -> None:
    name = f"the twin {shown(twin.id)}"
    if not (parent := parents.get(str(twin.twin_of))):
        raise GraftError(
            f"{name} has the unknown parent {shown(str(twin.twin_of))}. {suggest(str(twin.twin_of), parents)}"
        )
    if not share_a_gold(twin, parent):
        raise GraftError(
            f"{name} has the gold {shown(twin.gold)}, but its parent {shown(parent.id)} has {shown(parent.gold)}. "
            "A twin keeps the answer: correct it or remove it."
        )
    if (twin.question, twin.options) == (parent.question, parent.options):
        raise GraftError(f"{name} has the same text as its parent {shown(parent.id)}. Reword it or remove it.")


def read_twins(
    path: Path,
    problems: Iterable[Problem],
    source: Callable[[], Iterable[Problem]],
    *,
    encoding: str | None = None,
    gold_is: str | None = None,
) -> Iterator[Problem]:
    """The twins of `problems`. Those of the source's other problems, which a limit left out, are passed over."""
    parents = {problem.id: problem for problem in problems}
    source_ids = cache(lambda: {problem.id for problem in source()})
    rows: list[glass.Located] = list(read_rows(path, is_header=DETECTED.is_header, encoding=encoding))
    if rows and glass.is_glass(rows[0][1]):
        rows = list(glass.as_own(iter(rows), source))
    if not rows:
        raise GraftError(f"{path} holds no twins. Write one a line, as `graft twins` does.")
    columns = cache(lambda: surveyed([fields for _, fields in rows], Columns(gold_is=gold_is), str(path)))
    for number, (where, fields) in enumerate(rows, 1):
        try:
            if not (named := lineage(fields)):
                raise GraftError("there is no twin_of. Give the parent's id, as `graft twins` does.")
            if named[0] not in parents and re.fullmatch(r"\d+\.0", named[0]) and named[0] not in source_ids():
                named = named[0].removesuffix(".0"), named[1]  # as pandas writes a column with a gap
            if named[0] in parents or named[0] not in source_ids():
                yield _twin(fields, *named, parents, number, columns)
        except GraftError as error:
            raise GraftError(f"{path}, {where}: {error}") from None


def _twin(
    fields: Mapping[str, Any],
    twin_of: str,
    rewrite: str,
    parents: Mapping[str, Problem],
    number: int,
    columns: Callable[[], Columns],
) -> Problem:
    parent = parents.get(twin_of)
    found = _read(fields, f"{twin_of}~{rewrite}-{number}", parent, columns)
    if not found:
        raise GraftError("there is no gold. Give the parent's, so that a changed answer cannot pass unseen.")
    twin = replace(
        found, twin_of=twin_of, rewrite=rewrite, options=found.options or (parent and parent.options) or None
    )
    check_twin(twin, parents)
    if not (prompted := as_twin(parents[twin_of], twin.question, rewrite, number)):
        raise GraftError(f"the prompt of {shown(twin_of)} does not hold its question, so it cannot take another.")
    return replace(prompted, id=twin.id, options=twin.options)


def _read(
    fields: Mapping[str, Any], default_id: str, parent: Problem | None, columns: Callable[[], Columns]
) -> Problem | None:
    """The parent's letter stands as it is, since `graft twins` writes letters whatever the source's --gold-is."""
    needs_gold = not parent or bool(parent.gold)
    with suppress(GraftError):
        found = to_problem(fields, default_id, Columns(needs_gold=needs_gold))
        if found and parent and found.gold == parent.gold:
            return found
    return to_problem(fields, default_id, replace(columns(), needs_gold=needs_gold))
