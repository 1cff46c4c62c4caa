"""Locate the places where a response says outright that an answer follows."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from graft.grading.notation.boxes import closing_brace

# A loop can repeat a cue without end; only this many are read, from the last.
_MOST = 40
_AFTER_ANSWER = re.compile(
    r"(?P<json>\\?[\"']\s{0,4}:\s{0,8})|(?P<tag>>\s{0,8})"
    r"|(?P<label>[ *}]{0,4}[:：=]| [-–—] |[ *]{0,4}\n)[\s:]{0,12}(?:\*\*(?=\s)|\}"
    r"|\*\*(?![^\n*]{1,80}\*\*))?\s{0,8}"
    r"|s?(?: (?:to|for|of) [^\n.:=]{1,60}?|, (?:then|therefore),| here| then| choice| option)?[ *]{1,3}"
    r"(?:is|are|(?:would|should|must|will) be)\b(?:\*\*(?=[\s:]))?[\s:]{0,12}(?:\*\*\s{1,8})?",
    re.IGNORECASE,
)
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|whether|suppose|supposing|assume|assuming|maybe|perhaps|unless|or|(?:might|may|could"
    r"|would) (?:say|think)|(?:say|think|mean)s? not"
    r"|(?:not|n't) (?:think|mean|say|sure)|wrong|incorrect|tempting|previous|earlier)"
    r"(?: that)?(?: the| my| our| your| an)?(?: final| correct| right)?[ *]{1,3}$"
)
_CHECKED = re.compile(r"(?i)\b(?:check|verify|test)(?:ing)? (?:the|our|my|this) $")  # heads a check, and no answer
_FINAL = re.compile(r"(?i)(?:final|correct)[ _*]{1,3}$")
_MARK = re.compile(r"(?:####|\nA:)(?!#)[ \t]{0,4}")
_OBJECT_END = re.compile(r"[\"\n]\s{0,8}\}")
_JSON_STRING = re.compile(r"\"((?:[^\"\\\n]|\\.){0,1500})\"|'([^'\n]{0,1500})'")
_JSON_BARE = re.compile(r"[^\n\"}]{1,200}(?=[\n\"}])")
_JSON_ARRAY = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]{0,500}\]){0,500}+\]")


class Cue(NamedTuple):
    """`start` is where the answer begins. A label ("Answer:") may instead head a whole solution."""

    start: int
    kind: Literal["phrase", "label", "mark", "json", "tag"]


def _answer_cues(text: str) -> Iterator[Cue]:
    for spelling in ("nswer", "NSWER"):
        at = len(text)
        for _ in range(_MOST):
            if (at := text.rfind(spelling, 0, at)) < 1:
                break
            match, before = _AFTER_ANSWER.match(text, at + 5), text[max(0, at - 36) : at - 1]
            if not match or before.endswith("</"):
                continue
            if match["json"] or match["tag"]:
                yield Cue(match.end(), "json" if match["json"] else "tag")
            elif not _SUPPOSED.search(before) and not (match["label"] and _CHECKED.search(before)):
                yield Cue(match.end(), "label" if match["label"] and not _FINAL.search(before) else "phrase")


def cues(text: str) -> list[Cue]:
    """The last cues of a text, in order."""
    found = list(_answer_cues(text))
    if "####" in text or "\nA:" in text:
        found += [Cue(match.end(), "mark") for match in _MARK.finditer(text)][-_MOST:]
    found.sort()
    field = next((cue for cue in reversed(found) if cue.kind == "json"), None)
    if field and field != found[-1] and (end := _OBJECT_END.search(text, field.start)):
        # The object's other fields are its working, even when they come after the answer.
        found = [cue for cue in found if not field.start < cue.start < end.start()]
    return found


def enclosed_value(text: str, cue: Cue, bracketed: bool = False) -> tuple[str, int] | None:
    """The value of a JSON field or an <answer> tag, and its end; None if it never closes.

    Models' JSON is seldom valid (raw newlines, LaTeX backslashes), so only this one field is read.
    An array is the list of its items, and keeps its brackets only if `bracketed`.
    """
    if cue.kind == "tag":
        end = text.find("</", cue.start, cue.start + 1500)
        return (text[cue.start : end].strip(), end) if end >= 0 else None
    if text.startswith("{", cue.start):
        end = closing_brace(text, cue.start, cue.start + 1500)
        return (text[cue.start : end + 1], end) if end >= 0 else None
    if match := _JSON_STRING.match(text, cue.start):
        value = match[1] or match[2] or ""
        value = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), value)
        return re.sub(r"\\\\(?=[A-Za-z\\(){}\[\]$%,!])", r"\\", value).strip(), match.end()
    if match := _JSON_ARRAY.match(text, cue.start):
        items = " ".join(match[0][1:-1].replace('"', "").split()).strip(" ,")
        return f"[{items}]" if bracketed else items, match.end()
    if not text.startswith(('"', "'"), cue.start) and (match := _JSON_BARE.match(text, cue.start)):
        value = match[0].strip(" ,")
        return "" if value == "null" else value, match.end()
    return None
