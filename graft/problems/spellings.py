"""Rows of one problem whose texts differ in nothing that a reader can see."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from graft.records import Problem, digest

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLANK_MARKS = re.compile("[\u034f\ufe00-\ufe0f]")  # the grapheme joiner and the variation selectors
_TYPOGRAPHY = str.maketrans("‘’“”–—−‐", "''\"\"----")


class Spellings:
    """Gives all rows of a problem the text of the first, so that they share its key.

    Rows with one id may differ in any white space, quotation marks and dashes. Rows with no id may only have another
    kind of space, or invisible characters, since indentation and line breaks can be what tells two problems apart.
    """

    def __init__(self) -> None:
        self._first: dict[str, Problem] = {}
        self._keys: set[str] = set()

    def unified(self, problem: Problem) -> Problem:
        """`problem`, with the first such row's texts. Its id is "" if its row has none."""
        if problem.key in self._keys:
            return problem
        first = self._first.setdefault(_identity(problem), problem)
        if first is problem:
            self._keys.add(problem.key)
            return problem
        return replace(
            problem, question=first.question, options=first.options, messages=first.messages, prompt=first.prompt
        )


def _identity(problem: Problem) -> str:
    fold: Callable[[str], str] = as_words if problem.id else as_seen
    options = [fold(option) for option in problem.options or ()]
    messages = [(message.get("role"), fold(message.get("content", ""))) for message in problem.messages or ()]
    texts = fold(problem.question), options, messages, fold(problem.prompt or "")
    return digest(problem.id, problem.twin_of, problem.rewrite, *texts)


def as_words(text: str) -> str:
    """`text` as it is seen, with single spaces and with plain quotation marks and dashes."""
    return " ".join(as_seen(text).translate(_TYPOGRAPHY).split())


def as_seen(text: str) -> str:
    """`text` with plain spaces and line ends, and without the characters that print as nothing."""
    text = text.replace("\r\n", "\n")
    if not text.isascii():
        text = unicodedata.normalize("NFC", _NOT_ASCII.sub(_plain_character, text))
    return text.strip()


def _plain_character(match: re.Match[str]) -> str:
    category = unicodedata.category(match[0])
    if category == "Cf" or _BLANK_MARKS.match(match[0]):
        return ""
    return {"Zs": " ", "Zl": "\n", "Zp": "\n"}.get(category, match[0])
