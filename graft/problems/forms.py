"""Telling a list of accepted forms, such as ["42", "42.0"], from an answer that has several parts, such as [2, 7]."""

import math
import re
from collections.abc import Sequence

from graft.grading import by_value
from graft.grading.compare.equality import plainly_equal
from graft.grading.notation.layout import without_layout

_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{2,}")
_TOKEN = re.compile(r"\w+")
_TRUTH_VALUES = {"yes", "no", "true", "false"}
_ASKS_FOR_SEVERAL = re.compile(
    r"\b(?:both|respectively|in (?:\w+ )?order|what are|which are|(?:find|name|give|select|choose|state) (?:all|every)"
    r"|(?:which|what|name|give|find|state) (?:the )?(?:two|three|four|five))\b"
    r"|(?:^|[.?!:] |\n)(?:list|sort|order|arrange|rank)\b",
    re.IGNORECASE,
)
_ROUNDING = 0.011  # relative; enough for 0.33 to be a form of 1/3


def are_forms(items: Sequence[str], question: str) -> bool:
    """Whether a list's items can be taken for forms of one answer, so that any of them is a whole answer."""
    if all(_same_value(items[0], item) for item in items[1:]):
        return True
    values = [item for item in items if _is_value(item)]
    if not all(_same_value(values[0], value) for value in values[1:]):
        return False
    # Words cannot be compared by value, so only the question can show that it wants them all.
    if _ASKS_FOR_SEVERAL.search(question):
        return _are_wordings(items)
    return _are_wordings(items) or not all(item.casefold() in question.casefold() for item in items)


def are_surely_forms(items: Sequence[str]) -> bool:
    """The stricter test for text that only spells a list, which may well be the answer as it stands."""
    if len(set(items)) < len(items):
        return False
    return all(_same_value(items[0], item) for item in items[1:]) or _are_wordings(items)


def _is_value(item: str) -> bool:
    """Whether it is a number, a formula, a letter or a truth value, and no name or phrase."""
    return item.casefold() in _TRUTH_VALUES or not _WORD.search(without_layout(item))


def _are_wordings(items: Sequence[str]) -> bool:
    """Whether each holds all the words of the shortest, as "the city of Paris" holds "Paris"."""
    words = [set(_TOKEN.findall(item.casefold())) for item in items]
    shortest = min(words, key=len)
    return sum(map(_is_value, items)) < 2 and bool(shortest) and all(shortest <= others for others in words)


def _same_value(first: str, second: str) -> bool:
    if first == second or plainly_equal(first, second) or plainly_equal(second, first):
        return True
    one, other = by_value(first), by_value(second)
    if one == other:
        return True
    try:
        numbers = float(one), float(other)
    except ValueError:
        return False
    # A decimal may be an exact value rounded, but two decimals or two integers are two values.
    is_rounded = ("." in first) != ("." in second) and not any(number.is_integer() for number in numbers)
    return is_rounded and math.isclose(*numbers, rel_tol=_ROUNDING)
