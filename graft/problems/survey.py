"""What no single row shows: which gold columns are empty, and what a number among options means."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graft.errors import GraftError, log
from graft.problems.columns import GOLDS, INDEXES, Columns, Layout, Numbering, fetch, normal
from graft.problems.golds import labels_of
from graft.problems.layouts import first_number, is_empty, layout_of, letter_under, options_in
from graft.tables.values import text_of

Rows = Sequence[Mapping[str, Any]]
_GOLD_NAMES = {name for tier in GOLDS for name in tier}
_NUMBERINGS: tuple[Numbering, ...] = ("text", 0, 1)
_FROM_ONE = ("goldlabel",)  # as in QuALITY


def surveyed(rows: Rows, columns: Columns, source: str) -> Columns:
    """`columns`, with what the first `rows` of a source settle."""
    names = {name for name in {name for row in rows for name in row} if normal(str(name)) in _GOLD_NAMES}
    blank = frozenset(name for name in names if all(is_empty(row.get(name)) for row in rows))
    if not columns.gold and blank != names:
        columns = replace(columns, blank=blank)
    return replace(columns, numbering=_numbering(rows, columns, source))


def _numbering(rows: Rows, columns: Columns, source: str) -> Numbering | None:
    """The reading that fits every row. None leaves it to each row's own types."""
    found = list(_choices(rows, columns))
    if not any(text.isdecimal() for text, _, _ in found):
        return None
    layout = found[0][2]
    name = normal(layout.golds[0][-1])
    ways = _NUMBERINGS[1:] if name in INDEXES else _NUMBERINGS
    fits = [way for way in ways if all(_fits(way, text, options) for text, options, _ in found)]
    stated = None if name in INDEXES else first_number(layout)
    if stated in fits or not fits:
        # Golds that are 0 beside `Option 1` show that the headers do not number them.
        return stated if fits else 0 if stated == 1 and any(text == "0" for text, _, _ in found) else None
    if "text" in fits:
        return None if 0 in fits and stated is None else "text"
    chosen: Numbering = 1 if fits == [1] or (1 in fits and name in _FROM_ONE) else 0
    if chosen == 1 or len(fits) > 1:
        doubt = " No gold is 0 or the last position, so check this, and write letters if it is wrong." * (len(fits) > 1)
        log.warning("%s: the golds are read as positions counted from %d.%s", source, chosen, doubt)
    return chosen


def _fits(way: Numbering, text: str, options: Sequence[str]) -> bool:
    return (way == "text" and text in options) or letter_under(way, text, options) is not None


def _choices(rows: Rows, columns: Columns) -> Iterator[tuple[str, tuple[str, ...], Layout]]:
    """Golds that are a number or an option's text, with their options. Letters and labels show nothing."""
    for fields in rows:
        with suppress(GraftError):  # the row's own reading reports it
            layout = layout_of(fields, columns)
            if not (layout.options and layout.golds):
                continue
            text = text_of(fetch(fields, layout.golds[0]), "gold")
            if (len(text) == 1 and text.isalpha()) or not (options := options_in(fields, layout)):
                continue
            if (text.isdecimal() or text in options) and text not in labels_of(fetch(fields, layout.options[0])):
                yield text, options, layout
