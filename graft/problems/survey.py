"""What no single row shows: which gold columns are empty, and in what way the golds name their options."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graft.errors import GraftError, log
from graft.problems.choices import Choice, Ways, stated_ways
from graft.problems.columns import GOLD_NAMES, Columns, Layout, fetch, normal, objects_in, route_named
from graft.problems.layouts import choices_in, is_empty, layout_of, ways_in

Rows = Sequence[Mapping[str, Any]]
_SEARCHED = 500  # rows, for objects


def surveyed(rows: Rows, columns: Columns, source: str) -> Columns:
    """`columns`, with what the `rows` of a source settle. Golds with two readings are refused; errors name no file."""
    columns = replace(columns, objects=objects_in(rows[:_SEARCHED]))
    if columns.id and rows:
        _check_path(rows, columns.id, "--id-column")
    names = {name for name in {name for row in rows for name in row} if normal(str(name)) in GOLD_NAMES}
    blank = frozenset(name for name in names if all(is_empty(row.get(name)) for row in rows))
    if not columns.gold and blank != names:
        columns = replace(columns, blank=blank)
    if stated_ways(columns.gold_is):
        return columns
    ways = _ways(rows, columns)
    if any(fitting == ("from-1",) for _, fitting in ways):
        log.info("%s: the golds are positions, counted from 1.", source)
    return replace(columns, ways=ways)


def _check_path(rows: Rows, path: str, flag: str) -> None:
    """Refuses a path that leads into an object and finds nothing there. Reading a row reports a missing column."""
    routes = [(row, route) for row in rows[:_SEARCHED] if (route := route_named(tuple(row), path)) and route[1:]]
    if routes and all(fetch(row, route) is None for row, route in routes):
        raise GraftError(f"no row holds anything at {path}. Check {flag}.")


def _ways(rows: Rows, columns: Columns) -> tuple[tuple[str, Ways], ...]:
    """Each gold column beside options, with the ways of reading that fit all its rows."""
    choices: dict[str, list[Choice]] = {}
    layouts: dict[str, Layout] = {}
    for name, choice, layout in _choices(rows, columns):
        choices.setdefault(name, []).append(choice)
        layouts.setdefault(name, layout)
    ways = {name: ways_in(choices[name], name, layouts[name]) for name in choices}
    for name, fitting in ways.items():
        if len(fitting) > 1:
            for choice in choices[name]:
                if any(map(choice.read_as, fitting)):
                    choice.letter(fitting)  # raises where two of them differ
    return tuple(ways.items())


def _choices(rows: Rows, columns: Columns) -> Iterator[tuple[str, Choice, Layout]]:
    for fields in rows:
        with suppress(GraftError):  # the row's own reading reports it
            layout = layout_of(fields, columns)
            for name, choice in choices_in(fields, layout, columns):
                yield name, choice, layout
