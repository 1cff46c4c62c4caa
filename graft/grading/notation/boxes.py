"""Find \\boxed and \\fbox commands and match their braces."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![A-Za-z])[ \t]{0,8}")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_UNBRACED = re.compile(r"(?:(?!\\[)\]])[^\s$]){1,200}")
_MENTIONED = re.compile(r"[A-Za-z]{2,}\W*|\W+")  # follows a \boxed that a sentence only speaks of


class Box(NamedTuple):
    """A box's span in the text. `content` is None when its brace never closes."""

    start: int
    end: int
    content: str | None


def closing_brace(text: str, opening: int, limit: int | None = None) -> int:
    """The index of the brace that closes the one at `opening`, or -1. Escaped braces do not count."""
    depth = 0
    for brace in _BRACE.finditer(text, opening, len(text) if limit is None else limit):
        if brace[0] == "{":
            depth += 1
        elif brace[0] == "}":
            depth -= 1
            if depth == 0:
                return brace.start()
    return -1


def boxes(text: str) -> Iterator[Box]:
    """Every innermost box, in order. A box is searched only up to the next, which keeps this linear."""
    match = _BOX.search(text)
    while match:
        following = _BOX.search(text, match.end())
        limit = following.start() if following else len(text)
        if text.startswith("{", match.end()):
            close = closing_brace(text, match.end(), limit)
            if close >= 0:
                yield Box(match.start(), close + 1, text[match.end() + 1 : close].strip())
            elif not following:
                yield Box(match.start(), limit, None)
        elif (bare := _UNBRACED.match(text, match.end(), limit)) and not _MENTIONED.fullmatch(bare[0]):
            yield Box(match.start(), bare.end(), bare[0].rstrip(".,"))
        match = following


def last_box(text: str) -> str | None:
    """The content of the last \\boxed or \\fbox, or None if there is none or it never closes."""
    found = list(boxes(text))
    return found[-1].content if found else None
