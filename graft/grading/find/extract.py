"""Choose a response's answer among its boxes, statements and last sentence. Nothing here sees the gold."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from graft.grading.find import reply
from graft.grading.find.cues import Cue, enclosed_value
from graft.grading.find.thinking import still_thinking, without_thinking
from graft.grading.notation.boxes import Box, boxes
from graft.grading.notation.forms import canonical, distinct, restates
from graft.records import AnswerSource, Stop, was_stopped

_MOST_BOXES = 24
_PLACEHOLDER = re.compile(
    r"(?i)(?:\\text\w{0,2}\{[\s?._\\,;]*\}|[\s?._\\,;]*"
    r"|(?:\\text\w{0,2}\{)?[\s?._<\[\\,;]*(?:(?:your |final |the ){0,2}answer(?: here)?"
    r"|[lc]?dots|q?quad|phantom\{\w*\}|[?._])[>\]}]*)"
)
_NEW_THOUGHT = re.compile(
    r"(?i)[.!?:]\s|\n\n|≈|approx|\b(?:so|thus|hence|therefore|then|wait|actually|no|sorry|rather|instead"
    r"|mean|final|gives?"
    r"|total|which|correct\w*)\b"
)
_CONNECTIVE = re.compile(r"(?i)\b(?:and|or|also)\b|(?<!\\)[,;]")
_ALTERNATIVE = re.compile(r"(?i)\b(?:or|alternatively|(?:could|might|may) also|another (?:possib|solution|root))")
_LOOSE_ALTERNATIVE = re.compile(r"(?:\$|\\\))?,? \(?or (?:maybe |possibly |perhaps )?(?:\$|\\\()?(-?\d[\d.,/]{0,20}%?)")
_SIGN = re.compile(r"(?:[$=(]|= )[-−]$")
_FACTOR = re.compile(r" ?(?:\\pi\b|π|\\sqrt\{\d{1,9}\}|\\times ?10\^(?:\d|\{-?\d{1,3}\}))")
_NEGATED = re.compile(r"(?i)(?:\bnot|n't)(?: be)?[ $\\(]{1,4}$")
_EXAMPLE = re.compile(r"(?i)\b(?:for (?:example|instance)|e\.g\.|such as|like(?: this| so)?)[,:]?[ $\\(`]{1,4}$")
_WITHDRAWN = re.compile(
    r"(?i)[^\n.]{0,40}?[.,\n]?\s{0,4}(?:(?:wait|no|but|hmm|oops|actually|however|oh)\b[,.!]? ){0,3}"
    r"(?:\b(?:that|this|which)(?: answer)?(?:'s| is| was| seems) (?:wrong|incorrect|not (?:right|correct))"
    r"|(?:that|this) (?:can't|cannot) be (?:right|correct)|\bI made an? (?:mistake|error)(?! earlier| before)"
    r"|\b(?:wait,? no|no,? wait)[,.!]|(?=\bor (?:maybe|perhaps) \W?\d)"
    r"|\b(?:actually|no),? (?=it(?:'s| is| should be| must be) \W?\d))"
    r"|[}$)\\ ]{0,4}is (?:wrong|incorrect)"
)
_CORRECTION = re.compile(r"(?i)\b(?:wait|actually|however|mistake|wrong|incorrect|instead|re-?c(?:heck|alculat)\w*)\b")
_OPTION_VALUE = re.compile(r"\b[A-Z][).:] {1,2}\$?(-?\d+(?:\.\d+)?)\$?\.?(?:\n|$)")
_LETTER = re.compile(r"(?:\\text\w{0,2}\{)?\(?[A-Z]\)?\}?")
_TAGS = re.compile(r"</?\w{1,20}>")
_CONCLUSION = re.compile(r"(?i)\b(?:so|therefore|thus|hence|total|altogether|left|in all)\b|=")
_GIVES_UP = re.compile(r"(?i)\b(?:cannot|can't|unable to|don't know|do not know|not sure|not enough)\b")


class Found(NamedTuple):
    """An answer and where it ends. `answer` is None for one that is open at the end of the text."""

    answer: str | None
    source: AnswerSource
    end: int = 0
    weak: bool = False  # it counts only if nothing else is explicit


class Finder(Protocol):
    """Turns the text at each kind of place into an answer: a value or an option's letter."""

    bracketed: bool  # whether the brackets of a JSON array are part of an answer

    def boxed(self, contents: list[str]) -> str | None: ...
    def beside_box(self, text: str, box: Box) -> str | None: ...
    def is_answer(self, boxed: str) -> bool: ...
    def field(self, value: str) -> str | None: ...
    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None: ...
    def implied(self, text: str) -> str | None: ...
    def cues(self, text: str) -> list[Cue]: ...


def _belong_together(gap: str) -> bool:
    """Whether the text between two boxes makes them one answer in two parts, or a hedge."""
    if len(gap) > 100:
        return False
    if _ALTERNATIVE.search(gap):
        return not re.search(r"(?i)\b(?:rather|wait|actually|equivalently|simplif\w+|approx\w*|final)\b", gap)
    if not re.search(r"[A-Za-z]{2}|[.≈]|^\W*=", gap.replace("quad", "")):
        return True
    return not _NEW_THOUGHT.search(gap) and bool(_CONNECTIVE.search(gap))


def _goes_on(text: str, start: int) -> bool:
    """Whether another sentence follows the one that `start` is in."""
    _, end = reply.first_sentence(text, start)
    return not reply.is_filler(text[end : end + reply.WINDOW])


def _last_boxes(text: str) -> list[Box]:
    """The last box, with those that belong with it."""
    group: list[Box] = []
    for box in reversed(deque(boxes(text), maxlen=_MOST_BOXES)):
        content = box.content
        if content is not None and not content.isdigit() and _PLACEHOLDER.fullmatch(content[:100]):
            continue
        if _NEGATED.search(text, max(0, box.start - 12), box.start):
            continue
        # An example that ends the reply is the example that was asked for.
        if _EXAMPLE.search(text, max(0, box.start - 20), box.start) and _goes_on(text, box.end):
            continue
        if group and group[0].content is not None and not _belong_together(text[box.end : group[0].start]):
            break
        group.insert(0, box)
    return group


def _boxed(text: str, finder: Finder, cut: bool) -> Found | None:
    group = _last_boxes(text)
    if not group:
        return None
    last, contents = group[-1], [box.content for box in group if box.content]
    if last.content is None or (cut and last.end == len(text) and not text.endswith("}")):
        # An open box may have been about to replace the answer, unless it was only repeating it.
        begun = text[last.start : last.start + 1500].partition("{")[2].strip()
        if len(group) == 1 or not contents[-1].startswith(begun):
            return Found(None, "box", len(text))
    elif other := _LOOSE_ALTERNATIVE.match(text, last.end):
        contents.append(other[1].rstrip(".,"))
    elif len(group) == 1 and contents:
        # A sign or factor that touches the box is part of the value.
        sign, factor = _SIGN.search(text, max(0, last.start - 4), last.start), _FACTOR.match(text, last.end)
        if factor:
            contents = [contents[0] + factor[0]]
        if sign:
            contents = [f"-{contents[0]}" if contents[0].isalnum() else f"-({contents[0]})"]
    if len(contents) > 1:
        contents = distinct(contents)
    if (
        len(contents) > 1
        and all(map(_LETTER.fullmatch, contents))
        and _ALTERNATIVE.search(text, group[0].end, last.start)
    ):
        contents = [" or ".join(contents)]  # a hedge between options, where a list would select them all
    if len(group) == 1 and not cut and (beside := finder.beside_box(text, last)):
        return Found(beside, "box", last.end)
    answer = finder.boxed(contents)
    return Found(answer, "box", last.end, weak=answer is None or not finder.is_answer(answer))


def _tagged(text: str, tags: list[Cue]) -> list[str]:
    """The different values of the last <answer> tag and of those that belong with it."""
    values: list[str] = []
    following = None
    for tag in reversed(tags[-_MOST_BOXES:]):
        if not (enclosed := enclosed_value(text, tag)):
            break
        if following and not _belong_together(_TAGS.sub("", text[enclosed[1] : following][:200])):
            break
        if not _PLACEHOLDER.fullmatch(enclosed[0][:100]):
            values.insert(0, enclosed[0])
        following = tag.start
    return distinct(values)


def _statements(text: str, finder: Finder, cut: bool, after: int) -> Iterator[Found]:
    """Stated and JSON answers that begin after an index, from the last."""
    cues = finder.cues(text)
    for cue in reversed(cues):
        if cue.start < after:
            return
        if cue.kind not in ("json", "tag"):
            if found := finder.stated(text, cue, cut):
                yield found
        elif enclosed := enclosed_value(text, cue, finder.bracketed):
            empty = bool(_PLACEHOLDER.fullmatch(enclosed[0][:100]))
            answer = None if empty else finder.field(enclosed[0])
            if cue.kind == "tag" and answer:
                values = _tagged(text, [tag for tag in cues if tag.kind == "tag" and tag.start <= cue.start])
                answer = " or ".join(dict.fromkeys(finder.field(value) or value for value in values))
            # Empty tags only speak of the format.
            yield Found(answer, "json" if cue.kind == "json" else "stated", enclosed[1], empty and cue.kind == "tag")


def _overrules(text: str, box: Found, stated: Found) -> bool:
    """Whether a box that names no option takes back the letter stated before it, or differs from its value."""
    if stated.end > box.end:
        return False
    if _CORRECTION.search(text, stated.end, box.end):
        return True
    given = _OPTION_VALUE.search(text[max(0, stated.end - 60) : stated.end + 12].replace("*", ""))
    plain = box.answer and re.fullmatch(r"-?[\d.]{1,30}", box.answer)
    return bool(given and plain and canonical(given[1]) != canonical(plain[0]))


def _explicit(text: str, finder: Finder, cut: bool) -> Found | None:
    """The last explicit answer."""
    box = _boxed(text, finder, cut) if "box" in text else None
    # A box that names no option leaves a statement just before it standing.
    after = 0 if box is None else box.end - 200 if box.weak else box.end
    weak, begun = None, None
    for found in _statements(text, finder, cut, after):
        if found.weak:
            weak = weak or found
        elif found.end > len(text):
            begun = found.answer or ""
        else:
            repeats = box and box.answer and found.answer and restates(box.answer, found.answer)
            best = box if box and (repeats or (box.weak and _overrules(text, box, found))) else found
            break
    else:
        if box is None:
            return weak if begun is None else Found(None, "stated", len(text))
        best = box
    # As with an open box, a statement that the cut truncated voids an answer that it does not repeat.
    if begun and not (best.answer or "").startswith(begun):
        return Found(None, "stated", len(text))
    return best


def _answer(text: str, finder: Finder, stop: Stop | None) -> Found | None:
    found = _explicit(text, finder, was_stopped(stop))
    if found:
        withdrawn = len(text) - found.end > 8 and _WITHDRAWN.match(text, found.end)
        if not withdrawn:
            return found if found.answer else None
        text = text[withdrawn.end() :]
    if stop == "eos" or (stop is None and reply.looks_finished(text)):
        answer = finder.implied(text)
        return Found(answer, "last_sentence") if answer else None
    return None


def extract(response: str, finder: Finder, stop: Stop | None) -> Found | None:
    """The answer that a response gives to the question it was asked."""
    text, ended = reply.first_turn(reply.tidied(response))
    whole, text = text, without_thinking(text)
    found = _first_answer(text, finder, "eos" if ended else stop)
    if found and not ended and stop != "eos" and len(text) == len(whole):
        # With no marker and no prompt to go by, only its manner shows that a cut-off text is thinking.
        cut = was_stopped(stop) or not reply.looks_finished(text)
        if cut and still_thinking(text, text[found.end :]):
            return None
    return found


def _first_answer(text: str, finder: Finder, stop: Stop | None) -> Found | None:
    """The answer before any question that the model goes on to invent."""
    for place, headed in reply.new_questions(text):
        before = text[:place]
        found = _answer(before, finder, "eos")
        if found and found.source != "last_sentence":
            return found
        # A heading before any conclusion only restates the question.
        closing = (reply.last_sentence(before) or "") if headed and before.endswith("\n") else ""
        if _GIVES_UP.search(closing) or (found and _CONCLUSION.search(closing)):
            return found
    return _answer(text, finder, stop)
