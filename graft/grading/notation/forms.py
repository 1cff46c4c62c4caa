"""One spelling for the many that an answer has."""

import re
from functools import lru_cache

from graft.grading.notation.latex import LONGEST
from graft.grading.notation.numerals import clock, number
from graft.grading.notation.qualifiers import names_agree, qualifiers_agree
from graft.grading.notation.shapes import Shape, shape
from graft.grading.notation.strings import brackets, is_prose, phrase
from graft.grading.notation.units import measure


def squeezed(text: str) -> str:
    """Spaces mean nothing, except between digits: `1 2/3` is not `12/3`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit()


def _written(form: Shape) -> str:
    if form.kind == "rounded":
        return _written(form.parts[0])
    if form.kind == "value":
        if len(form.text) > LONGEST:
            return form.text
        if time := clock(form.text):
            return f"{time.hour or 12}:{time.minute:02}{time.half + 'm' if time.half else ''}"
        value = measure(form.text)
        if (plain := number(value.core)) is not None:
            return str(plain * value.scale)
        return phrase(form.text) if is_prose(value.core) else squeezed(value.core if value.scale == 1 else form.text)
    parts = [_written(part) for part in form.parts]
    if form.kind == "tuple":
        return form.text[0] + ",".join(parts) + form.text[1]
    if form.kind == "matrix":
        return f"{form.text}[{','.join(parts)}]"
    if form.kind == "relation":
        return form.text.join(parts)
    return (r"\cup" if form.kind == "union" else ", ").join(sorted(parts))


@lru_cache(maxsize=8192)
def canonical(answer: str) -> str:
    """A cheap normal form: equal plain numbers give one string, whatever their units. It does no algebra."""
    if is_digits(answer):
        return answer.lstrip("0") or "0"
    return brackets(answer) or _written(shape(answer))


def _says_the_same(a: Shape, b: Shape) -> bool:
    if not names_agree(a.name, b.name) or _written(a) != _written(b):
        return False
    if a.kind == b.kind == "value":
        return len(a.text) > LONGEST or qualifiers_agree(measure(a.text), measure(b.text))
    return a.kind != b.kind or all(map(_says_the_same, a.parts, b.parts))


def restates(first: str, second: str) -> bool:
    """Whether one answer only says the other again, with no other qualifier and in no other order."""
    return first == second or (canonical(first) == canonical(second) and _says_the_same(shape(first), shape(second)))


def distinct(answers: list[str]) -> list[str]:
    """The answers without those that a later one restates."""
    return [answer for at, answer in enumerate(answers) if not any(restates(answer, b) for b in answers[at + 1 :])]
