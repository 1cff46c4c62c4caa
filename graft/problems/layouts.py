"""One row to one problem."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from graft.errors import GraftError, log
from graft.problems.columns import (
    DETECTED,
    INDEXES,
    PASSAGES,
    SOLUTIONS,
    Columns,
    Layout,
    Numbering,
    Route,
    detect,
    fetch,
    normal,
)
from graft.problems.golds import (
    gold_of,
    is_placeholder,
    labels_of,
    letter_at,
    options_of,
    same_gold,
    solution_gold,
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
    gold = _gold(fields, layout, options, columns)
    if gold is None and columns.needs_gold:
        return None
    question, messages = _question(fields, layout)
    if not question:
        raise GraftError(f"the question ({_name(layout.questions[0])}) is empty. Fill it in or drop the row.")
    if gold and options:
        _check_dates(fields, layout, gold, question)
    elif gold and layout.distractors and not messages:
        options, gold = _shuffled(question, gold, [fetch(fields, route) for route in layout.distractors])
    ids = (text_of(fetch(fields, route), "id") for route in layout.ids)
    return Problem(next(filter(None, ids), default_id), question, gold or "", options, messages, columns=source)


def layout_of(fields: Mapping[str, Any], columns: Columns) -> Layout:
    unused = {name for name in columns.blank if is_empty(fields.get(name))}
    return detect(tuple(name for name in fields if name not in unused) if unused else tuple(fields), columns)


def is_empty(value: Any) -> bool:
    return is_blank(value) or value == [] or value != value


def options_in(fields: Mapping[str, Any], layout: Layout) -> tuple[str, ...] | None:
    listed = [fetch(fields, route) for route in layout.options]
    if len(listed) == 1:
        return options_of(listed[0])
    return options_of([str(cell) if isinstance(cell, Dated) else cell for cell in listed])


def first_number(layout: Layout) -> Numbering | None:
    """Where the options' headers count from, as in `choice0` or `Option 1`."""
    numbered = len(layout.options) > 1 and _OPTION_NUMBER.fullmatch(normal(layout.options[0][-1]))
    return (0 if numbered[1] == "0" else 1) if numbered else None


def letter_under(numbering: Numbering, text: str, options: Sequence[str]) -> str | None:
    if numbering == "text":
        return next((letter_at(str(at), options) for at, it in enumerate(options) if same_gold(text, it)), None)
    return letter_at(str(int(text) - numbering), options) if text.isdecimal() and len(text) < 3 else None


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
    name, value = normal(layout.context[0]), fetch(fields, layout.context)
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


def _gold(fields: Mapping[str, Any], layout: Layout, options: tuple[str, ...] | None, columns: Columns) -> str | None:
    found = [(route, gold) for route in layout.golds if (gold := _gold_in(fields, route, layout, options, columns))]
    if columns.needs_gold:  # a checker is given the gold as it stands
        found = [(route, gold) for route, gold in found if not is_placeholder(gold)]
    for route, gold in found[1:]:
        if not same_gold(gold, found[0][1]):
            raise GraftError(
                f"{_name(found[0][0])} gives the gold {shown(found[0][1])}, but {_name(route)} gives "
                f"{shown(gold)}. Choose one with --gold-column."
            )
    return found[0][1] if found else None


def _gold_in(
    fields: Mapping[str, Any], route: Route, layout: Layout, options: tuple[str, ...] | None, columns: Columns
) -> str | None:
    value, name = fetch(fields, route), normal(route[-1])
    value = unwrapped(value) if columns.needs_gold and not (options and value in options) else value
    if name in SOLUTIONS:
        return solution_gold(value, options)
    if name == "correct" and not columns.gold and str(value).lower() in ("true", "false", *("01" * (not options))):
        return None  # a grade
    if not options or isinstance(value, list | tuple):
        return gold_of(value, options)
    text = text_of(value, "gold")
    if is_placeholder(text) and text.casefold() not in map(str.casefold, options):
        return None
    if text.isdecimal():
        if name not in INDEXES and text in (labels := labels_of(fetch(fields, layout.options[0]))):
            return letter_at(str(labels.index(text)), options)
        numbering = first_number(layout) if columns.numbering is None and name not in INDEXES else columns.numbering
        if numbering is not None and (letter := letter_under(numbering, text, options)):
            return letter
        if numbering == 1 and text == "0" and text not in options:
            raise GraftError("the gold is 0, but the options are counted from 1. Write letters.")
    position = letter_at(text, options)
    if name in INDEXES or not position:
        return position or gold_of(value, options)
    # A small number is either a position or an option's own text.
    listed = fetch(fields, layout.options[0])
    by_text = gold_of(text, options)
    if len(layout.options) > 1 or by_text == position:
        return by_text
    if isinstance(listed, str) or (isinstance(listed, list) and not isinstance(listed[0], str | dict)):
        raise GraftError(
            f"the gold {text} may be option {position}, counted from 0, or the text of option {by_text}. "
            "Write letters, or name the column answer_index if it holds positions."
        )
    return gold_of(value, options)
