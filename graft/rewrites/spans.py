"""The parts of a text that are not prose: maths, drawings, code, tables, links and quotations."""

import re
from typing import Literal, NamedTuple

from graft.grading.notation.boxes import closing_brace

SpanKind = Literal["maths", "command", "verbatim"]


class Span(NamedTuple):
    start: int
    end: int
    kind: SpanKind  # "command" is LaTeX outside any delimiters


NUMBER_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:hundred|thousand|million|billion|trillion)(?:th)?s?|dozens?"
    "|half|halves|twice|thrice|(?:doubl|tripl|quadrupl)e[sd]?"
    "|(?:third|quarter|fourth|fifth|sixth|seventh|eighth|ninth|tenth|twelfth)s?"
)
NUMBER = re.compile(rf"\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)?|(?<![\w.])\.\d+|\b(?:{NUMBER_WORDS})\b", re.I)

_OPENER = re.compile(
    r"\\begin\{(?P<environment>[A-Za-z*]{1,30})\}|\\[A-Za-z]+|\\.|\$\$?|\[asy\]|```|`|(?<![\w\"])\"|“"
    r"|(?P<whole>(?:https?://|www\.)\S*[\w/]|^(?:[^\n|$\\]*\|){2}.*|^(?:\t| {4})[^\n$\\]*$"
    r"|(?<![^\s(])['‘][^\n'‘’$]{1,200}['’](?!\w))",
    re.M,
)
_CLOSERS: dict[str, tuple[str, SpanKind]] = {
    "$$": ("$$", "maths"),
    "\\(": ("\\)", "maths"),
    "\\[": ("\\]", "maths"),
    "[asy]": ("[/asy]", "verbatim"),
    "```": ("```", "verbatim"),
    "`": ("`", "verbatim"),
    '"': ('"', "verbatim"),
    "“": ("”", "verbatim"),
}
_INLINE = re.compile(r"((?:[^$\\]|\\.)+)\$", re.S)
_AMOUNT = re.compile(r" ?\.?\d")
_PROSE = re.compile(r"\b[A-Za-z]{2,},? +[A-Za-z]{2,}\b|[a-z]{2}[.?!]\s")


def find_spans(text: str) -> list[Span]:
    """The spans in order. They never overlap, and a block that is not closed runs to the end."""
    spans: list[Span] = []
    unclosed: set[str] = set()
    at = 0
    while match := _OPENER.search(text, at):
        opener, (start, at) = match[0], match.span()
        if match["whole"]:
            spans.append(Span(start, at, "verbatim"))
        elif opener == "$":
            if end := _inline_end(text, start):
                spans.append(Span(start, at := end, "maths"))
        elif match["environment"] or opener in _CLOSERS:
            closer, kind = _CLOSERS.get(opener, (f"\\end{{{match['environment']}}}", "maths"))
            end = -1 if closer in unclosed else text.find(closer, at)
            if end >= 0:
                spans.append(Span(start, at := end + len(closer), kind))
            elif len(opener) > 1:
                spans.append(Span(start, at := len(text), "verbatim"))
            else:
                unclosed.add(closer)
        elif opener[1].isalpha():
            spans.append(Span(start, at := _arguments_end(text, at), "command"))
    return spans


def _inline_end(text: str, start: int) -> int | None:
    """The end of the `$...$` that opens at `start`, or None if that sign is money."""
    match = _INLINE.match(text, start + 1)
    if not match:
        return None
    inside, end = match[1], match.end()
    priced = _AMOUNT.match(inside) and _AMOUNT.match(text, end) and (inside[-1] == " " or text[end] != " ")
    if re.search(r"\\[A-Za-z]|[\^_{]", inside):
        is_prose = (priced or "\n\n" in inside) and _PROSE.search(re.sub(r"\\[A-Za-z]+|\{[^{}]*\}", "#", inside))
        return None if is_prose else end
    suffixed = text[start - 1 : start].isdigit() and inside[-1].isdigit()
    return None if priced or suffixed or _PROSE.search(inside) else end


def _arguments_end(text: str, at: int) -> int:
    while text.startswith("{", at):
        if not (at := closing_brace(text, at) + 1):
            return len(text)
    return at


def protected(text: str) -> list[str]:
    """The numbers and LaTeX spans of `text`, in order. Number words are in lower case; a drawing is one span."""
    found: list[str] = []
    at = 0
    for start, end, kind in find_spans(text):
        found += map(str.lower, NUMBER.findall(text, at, start))
        piece, at = text[start:end], end
        if kind != "verbatim" or piece.startswith(("[asy]", "\\", "$$")):
            found.append(piece)
        elif piece[0] in '"“':
            found += protected(piece[1:-1].replace("“", ""))
        else:
            found += map(str.lower, NUMBER.findall(piece))
    return found + [number.lower() for number in NUMBER.findall(text, at)]
