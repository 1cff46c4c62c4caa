"""One row to one problem."""

from collections.abc import Mapping
from typing import Any

from graft.errors import GraftError
from graft.grading import canonical
from graft.grading.compare.equality import plainly_equal
from graft.problems.columns import DETECTED, INDEXES, SOLUTIONS, Columns, Layout, Route, detect, fetch, normal
from graft.problems.golds import gold_of, letter_at, options_of, solution_gold
from graft.records import Problem
from graft.tables.values import plain, shown, structure, text_of

Messages = tuple[Mapping[str, str], ...]


def to_problem(fields: Mapping[str, Any], default_id: str, columns: Columns = DETECTED) -> Problem | None:
    """None if the row has no gold. Errors name no file or row: the caller adds those."""
    source = plain(fields)
    layout = detect(tuple(fields), columns)
    listed = [fetch(fields, route) for route in layout.options]
    options = options_of(listed[0] if len(listed) == 1 else listed)
    gold = _gold(fields, layout, options)
    if gold is None and columns.needs_gold:
        return None
    question, messages = _question(fields, layout)
    if not question:
        raise GraftError(f"the question ({_name(layout.questions[0])}) is empty. Fill it in or drop the row.")
    ids = (text_of(fetch(fields, route), "id") for route in layout.ids)
    return Problem(next(filter(None, ids), default_id), question, gold or "", options, messages, columns=source)


def same_gold(first: str, second: str) -> bool:
    """Whether two golds differ in spelling at most, as 1,000 and 1000 do."""
    same = first == second or plainly_equal(first, second)
    return canonical(first) == canonical(second) if same is None else same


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
    context = text_of(fetch(fields, layout.context), "question") if layout.context else ""
    if layout.context and context and question:
        return (_join if normal(layout.context[0]) == "body" else "{}\n\n{}".format)(context, question), None
    return question or context, None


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


def _gold(fields: Mapping[str, Any], layout: Layout, options: tuple[str, ...] | None) -> str | None:
    found = [(route, gold) for route in layout.golds if (gold := _gold_in(fields, route, layout, options))]
    for route, gold in found[1:]:
        if not same_gold(gold, found[0][1]):
            raise GraftError(
                f"{_name(found[0][0])} gives the gold {shown(found[0][1])}, but {_name(route)} gives "
                f"{shown(gold)}. Choose one with --gold-column."
            )
    return found[0][1] if found else None


def _gold_in(fields: Mapping[str, Any], route: Route, layout: Layout, options: tuple[str, ...] | None) -> str | None:
    value, name = fetch(fields, route), normal(route[-1])
    if name in SOLUTIONS:
        return solution_gold(value, options)
    if not options or isinstance(value, list | tuple):
        return gold_of(value, options)
    text = text_of(value, "gold")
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
