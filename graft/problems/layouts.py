"""One row to one problem."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graft.errors import GraftError, log
from graft.problems.choices import WAYS, Choice, Ways, fitting_ways, stated_ways
from graft.problems.columns import (
    ACCEPTED,
    DETECTED,
    INDEXES,
    LABELS,
    PASSAGES,
    SOLUTIONS,
    Columns,
    Layout,
    Route,
    detect,
    fetch,
    listed,
    names_wrong_options,
    normal,
    spelled,
)
from graft.problems.golds import (
    forms_of,
    holds_answer,
    is_placeholder,
    labels_of,
    one_letter,
    options_of,
    same_gold,
    texts_of,
    unwrapped,
)
from graft.records import Problem, digest
from graft.tables.grids import is_blank
from graft.tables.values import Dated, plain, shown, structure, text_of

Messages = tuple[Mapping[str, str], ...]
_OPTION_NUMBER = re.compile(r"\A\D+([01])")


def to_problem(fields: Mapping[str, Any], default_id: str, columns: Columns = DETECTED) -> Problem | None:
    """None if the row has no gold. Errors name no file or row: the caller adds those."""
    source = plain(fields)
    layout = layout_of(fields, columns)
    options = options_in(fields, layout)
    try:
        question, messages = _question(fields, layout)
    except GraftError:
        if columns.needs_gold and not _gold(fields, layout, options, "", columns):
            return None  # a row that is left out need not be whole
        raise
    gold, *other_golds = _gold(fields, layout, options, question, columns) or ("",)
    if not gold and columns.needs_gold:
        return None
    if gold and not options and (listed_golds := fields.get("other_golds")):  # as `graft problems` prints them
        other_golds += texts_of(unwrapped(listed_golds, any_is_right=True))
    if not question:
        raise GraftError(f"the question ({_name(layout.questions[0])}) is empty. Fill it in or drop the row.")
    if gold and options:
        _check_dates(fields, layout, gold, question)
    elif gold and layout.distractors and not messages:
        options, gold = _shuffled(question, gold, [fetch(fields, route) for route in layout.distractors])
        other_golds = [] if options else other_golds
    ids = (text_of(fetch(fields, route), "id") for route in layout.ids)
    name = next(filter(None, ids), default_id)
    return Problem(name, question, gold, options, messages, columns=source, other_golds=tuple(other_golds) or None)


def layout_of(fields: Mapping[str, Any], columns: Columns) -> Layout:
    unused = {name for name in columns.blank if is_empty(fields.get(name))}
    return detect(tuple(name for name in fields if name not in unused) if unused else tuple(fields), columns)


def is_empty(value: Any) -> bool:
    return is_blank(value) or value == [] or value != value


def options_in(fields: Mapping[str, Any], layout: Layout) -> tuple[str, ...] | None:
    cells = [fetch(fields, route) for route in layout.options]
    if len(cells) == 1:
        return options_of(cells[0])
    return options_of([str(cell) if isinstance(cell, Dated) else cell for cell in cells])


def choices_in(fields: Mapping[str, Any], layout: Layout, columns: Columns) -> Iterator[tuple[str, Choice]]:
    """Each gold that the row has beside options, with the name of its column."""
    if layout.options and (options := options_in(fields, layout)):
        for route in layout.golds:
            for choice in _choices(fields, route, layout, options, columns):
                yield normal(route[-1]), choice


def ways_in(choices: Sequence[Choice], column: str, layout: Layout) -> Ways:
    """The ways of reading that fit a gold column's values, less those that the headers speak against."""
    allowed = tuple(way for way in WAYS if way != "text" or column not in INDEXES)
    ways = fitting_ways(choices, allowed)
    if all(choice.read_as("label") for choice in choices):
        # A source's own labels, such as 1 to 4, are no positions.
        return tuple(way for way in ways if way == "label" or (way == "text" and column not in LABELS))
    numbered = len(layout.options) > 1 and _OPTION_NUMBER.fullmatch(normal(layout.options[0][-1]))
    if numbered and "from-0" in ways and "from-1" in ways:  # `choice0` or `Option 1` shows where they start
        other_start = "from-1" if numbered[1] == "0" else "from-0"
        return tuple(way for way in ways if way != other_start)
    return ways


def _check_dates(fields: Mapping[str, Any], layout: Layout, gold: str, question: str) -> None:
    """A wrong option stays wrong when a spreadsheet has made a date of it, but the right one is lost."""
    for at, route in enumerate(layout.options):
        if isinstance(cell := fetch(fields, route), Dated):
            if at == ord(gold) - ord("A"):
                raise GraftError(f"the right option {cell.why}")
            log.warning("In %s, the wrong option %s looks like a date. It is kept.", shown(question), shown(cell))


def _shuffled(question: str, right: str, cells: Sequence[Any]) -> tuple[tuple[str, ...] | None, str]:
    """Options and the gold's letter, in an order that depends on the text alone."""
    lists = (structure(cell) if len(cells) == 1 and isinstance(cell, str) else cell for cell in cells)
    items = [item for cell, many in zip(cells, lists, strict=True) for item in (many if type(many) is list else [cell])]
    wrong = {text_of(str(item) if isinstance(item, Dated) else item, "option") for item in items} - {"", right}
    options = tuple(sorted({right, *wrong}, key=lambda option: digest(question, option)))
    if len(options) > 26:
        raise GraftError(f"there are {len(options)} options, but only 26 letters. Keep at most 26.")
    return (options, chr(ord("A") + options.index(right))) if wrong else (None, right)


def _name(route: Route) -> str:
    return repr(".".join(route))


def _question(fields: Mapping[str, Any], layout: Layout) -> tuple[str, Messages | None]:
    value, *namesakes = (fetch(fields, route) for route in layout.questions)
    if any(other != value for other in namesakes):
        names = " and ".join(map(_name, layout.questions))
        raise GraftError(f"{names} hold different questions. Choose one with --question-column.")
    if messages := (layout.chat and _chat(fetch(fields, layout.chat))) or _chat(value):
        return messages[-1]["content"].strip(), messages
    question = text_of(value, "question")
    if not layout.context:
        return question, None
    name, value = normal(layout.context[-1]), fetch(fields, layout.context)
    context = _passage(value) if name in PASSAGES else text_of(value, "question")
    # graft's own export has the joined question beside its source's columns.
    if not context or (context in question and (name in PASSAGES or question.startswith(context))):
        return question, None
    return (_join if name == "body" else "{}\n\n{}".format)(context, question) if question else context, None


def _passage(value: Any) -> str:
    """Running text or its paragraphs; a word or two is a tag, which the question does not need."""
    value = value.get("contexts", value.get("text")) if isinstance(value, Mapping) else value
    parts = value if isinstance(value, list) else [value]
    text = "\n\n".join(text_of(str(part), "passage") for part in parts if isinstance(part, str)).strip()
    return text if len(text.split(maxsplit=2)) > 2 or "=" in text or (len(text) > 8 and not text.isascii()) else ""


def _join(body: str, question: str) -> str:
    """SVAMP's bodies often stop short, and one that opens with "If" runs on into its question."""
    if body.rstrip("\"')”’")[-1:] in ".?!:,;":
        return f"{body} {question}"
    if body.rpartition(". ")[2].startswith("If "):
        opening = question.partition(" ")[0]
        if opening in ("How", "What", "Which", "Who", "Then", "Find"):
            question = opening.lower() + question[len(opening) :]
        return f"{body}, {question}"
    return f"{body}. {question}"


def _chat(value: Any) -> Messages | None:
    """Messages up to the user's last: a reply after it would give the answer away."""
    if isinstance(value, str):
        value = structure(value) if value.startswith("[") and "role" in value else None
    if not isinstance(value, list | tuple) or not value:
        return None
    if not all(isinstance(message, Mapping) and "role" in message for message in value):
        return None
    messages = [{"role": text_of(m["role"], "role"), "content": _content(m.get("content"))} for m in value]
    while messages and messages[-1]["role"] != "user":
        messages.pop()
    if not messages:
        raise GraftError("the chat has no message with the role 'user'. Add one that holds the question.")
    return tuple(messages)


def _content(value: Any) -> str:
    if isinstance(value, list):
        if not all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in value):
            raise GraftError("a chat message holds more than text. Drop the rows with images or sound.")
        value = "".join(part["text"] for part in value)
    text = text_of(value, "chat message")
    # The source's prompt is sent as it was written, outer spaces included.
    return plain(value) if isinstance(value, str) else text


def _gold(
    fields: Mapping[str, Any], layout: Layout, options: tuple[str, ...] | None, question: str, columns: Columns
) -> tuple[str, ...]:
    """The accepted forms of the row's answer, or its option's letter; none if it has no gold."""
    found = []
    for route in layout.golds:
        if options:
            forms = _letter(fields, route, layout, options, columns)
        else:
            forms = _forms(fields, route, question, columns)
        if forms:
            found.append((route, forms))
    if not found:
        return ()
    first_route, first = found[0]
    for route, forms in found[1:]:
        if not any(same_gold(form, gold) for form in forms for gold in first):
            raise GraftError(
                f"{_name(first_route)} gives the gold {shown(first[0])}, but {_name(route)} gives "
                f"{shown(forms[0])}. Choose one with --gold-column."
            )
    return first


def _gold_value(fields: Mapping[str, Any], route: Route, options: Sequence[str] | None, columns: Columns) -> Any:
    """What a gold column holds, or None if that is no gold."""
    value = fetch(fields, route)
    name = normal(route[-1])
    if name in SOLUTIONS and not holds_answer(value, options):
        return None
    grades = ("true", "false") if options else ("true", "false", "0", "1")
    if name == "correct" and not columns.gold and str(value).lower() in grades:
        return None
    return value


def _forms(fields: Mapping[str, Any], route: Route, question: str, columns: Columns) -> tuple[str, ...]:
    value = _gold_value(fields, route, None, columns)
    if not columns.needs_gold:
        return _as_it_stands(value)
    if isinstance(value, Mapping):
        path = spelled(fields, route)
        raise GraftError(
            f"the gold ({path}) is an object, with the fields: {listed(list(value))}. Name the one that holds the "
            f"answer, as in --gold-column {path}.FIELD, or grade by the whole object with --checker."
        )
    if _is_among_wrong_options(fields):
        return forms_of(value, question)  # an option may well be `['ab']` or `null`
    any_is_right = normal(route[-1]) in ACCEPTED
    forms = forms_of(unwrapped(value, any_is_right=any_is_right), question, any_is_right=any_is_right)
    return tuple(form for form in forms if not is_placeholder(form))


def _as_it_stands(value: Any) -> tuple[str, ...]:
    """The gold that a checker is given: one with several parts comes as JSON."""
    if isinstance(value, list | tuple) and len(value) == 1 and not isinstance(value[0], Mapping | list | tuple):
        value = value[0]
    if isinstance(value, Mapping | list | tuple):
        return (json.dumps(plain(value), ensure_ascii=False),) if value else ()
    return forms_of(value)


def _is_among_wrong_options(fields: Mapping[str, Any]) -> bool:
    """Whether the row has wrong options, a cell each. Where one cell lists them all, the gold may be a list too."""
    cells = [cell for name, cell in fields.items() if names_wrong_options([name]) and not is_empty(cell)]
    if len(cells) == 1:
        return not isinstance(structure(cells[0]) if isinstance(cells[0], str) else cells[0], list)
    return bool(cells)


def _choices(
    fields: Mapping[str, Any], route: Route, layout: Layout, options: tuple[str, ...], columns: Columns
) -> list[Choice]:
    value = _gold_value(fields, route, options, columns)
    text = text_of(value, "gold") if isinstance(value, str) else ""
    if text.startswith("[") and not Choice(text, options).read_as("text"):
        value = unwrapped(value, any_is_right=True)  # a table's list, and no option such as ['ab']
    # An index counts places, whatever the options' labels are.
    labels = () if normal(route[-1]) in INDEXES else labels_of(fetch(fields, layout.options[0]))
    return [
        Choice(text, options, labels)
        for text in texts_of(value, options)
        if not is_placeholder(text) or text.casefold() in map(str.casefold, options)
    ]


def _letter(
    fields: Mapping[str, Any], route: Route, layout: Layout, options: tuple[str, ...], columns: Columns
) -> tuple[str, ...]:
    choices = _choices(fields, route, layout, options, columns)
    name = normal(route[-1])
    ways = stated_ways(columns.gold_is) or dict(columns.ways).get(name) or _ways_of_lone_row(choices, name, layout)
    letter = one_letter([choice.letter(ways) for choice in choices], fetch(fields, route))
    return (letter,) if letter else ()


def _ways_of_lone_row(choices: Sequence[Choice], column: str, layout: Layout) -> Ways:
    """For a row that no survey covers, as a log's reader builds them: logs write letters, and indexes from 0."""
    if column in INDEXES:
        return ("from-0",)
    if all(choice.read_as("label") for choice in choices):
        return ("label",)
    return ways_in(choices, column, layout)
