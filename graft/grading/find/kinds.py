"""Choose the finder for a gold's kind. The finder never learns the gold's value."""

import re

from graft.grading.find.extract import Finder
from graft.grading.find.question import Question
from graft.grading.find.values import ValueFinder
from graft.grading.find.words import BracketFinder, TextFinder, VerdictFinder, WordFinder
from graft.grading.notation.shapes import Shape, shape
from graft.grading.notation.strings import brackets, is_prose, is_string
from graft.grading.notation.units import measure

_YES_OR_NO = re.compile(r"(?i)(?:\\text\w{0,2}\{)?(?:yes|no|true|false)\.?\}?")
_WORDS = re.compile(r"[A-Za-z][A-Za-z'&.-]+(?:,? [A-Za-z][A-Za-z'&.-]+){2,}")


def _is_qualified(form: Shape) -> bool:
    if form.kind != "value":
        return any(map(_is_qualified, form.parts))
    value = measure(form.text)
    return bool(value.label or value.unit)


def finder_for(gold: str, question: Question) -> Finder:
    """The finder for a gold that is no option's letter."""
    if gold.isdigit():
        return ValueFinder(question)
    if _YES_OR_NO.fullmatch(gold):
        return VerdictFinder(question)
    if brackets(gold):
        return BracketFinder(question)
    form = shape(gold)
    core = measure(form.text).core if form.kind == "value" else ""
    if is_string(core) and core.count(" ") < 2:
        return WordFinder(question)
    if is_prose(core) or _WORDS.fullmatch(gold):
        return TextFinder(question)
    if form.kind == "list" and all(is_string(part.text) for part in form.parts):
        return WordFinder(question)
    return ValueFinder(question, qualified=_is_qualified(form), bracketed=form.kind == "tuple" and form.text == "[]")
