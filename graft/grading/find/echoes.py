"""Recognise an answer that only repeats the calculation which the question asks for."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from graft.grading.notation.latex import normalise
from graft.grading.notation.numerals import number, with_digits
from graft.grading.notation.shapes import Shape, shape
from graft.grading.notation.units import is_word, measure

_TOKEN = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+|\\[A-Za-z]+|[^\W\d_]+(?:'s)?|\S")
_SENTENCE_END = re.compile(r"[.?](?=\s|$)")
_VERBS = frozenset(
    "what what's much compute calculate evaluate simplify expand factor factorise factorize reduce rationalize "  # noqa: SIM905
    "rationalise express write rewrite convert find determine work solve give add subtract multiply divide".split()
)
# These words may stand between the verb and its expression, or inside an expression that is written in words.
_JOINING = frozenset(
    "is does do you get when the of and by to from out between value result answer expression following this "  # noqa: SIM905
    "fraction polynomial denominator exact completely fully square raised with "
    "together than numerical".split()
)
# The tokens that each word or command stands for. Multiplication has none, since it often has no sign.
_MEANINGS = {
    **dict.fromkeys(("plus", "sum", "add", "added", "total", "more"), "+"),
    **dict.fromkeys(("minus", "difference", "subtract", "subtracted", "less"), "-"),
    **dict.fromkeys(("divide", "divided", "quotient", "over", r"\frac"), "/"),
    **dict.fromkeys(("times", "multiply", "multiplied", "product", r"\cdot"), ""),
    "power": "^", "squared": "^ 2", "cubed": "^ 3", "root": r"\sqrt", "factorial": "!", "choose": r"\binom",
    "percent": "%",
}  # fmt: skip
_SHORT_WORDS = frozenset("as at if in is it of on or so to be by do an we".split())  # noqa: SIM905
_LONGEST = 400  # tokens in an expression
_OPERATORS = frozenset("+-/^!%|")
_OTHER_FORM = re.compile(r"(?i)\b(?:as|to|into|in) (?:an? )?(?:\w+ ){0,2}(?:decimal|fraction|percent|mixed|scientific)")
_AMOUNT = re.compile(r"[-$\\]{0,3}[\d,.]+(?: [a-z]+)*")  # most answers, which are told without parsing
_ARITHMETIC = re.compile(r"-?[\d.,() ]+(?:(?:[-+]|\\cdot)[\d.,() ]+)+")


class Form(NamedTuple):
    """What an expression is made of, whatever the order and notation: `57 + 73` is "the sum of 73 and 57"."""

    operands: tuple[str, ...]
    operators: frozenset[str]


def _form(tokens: list[str]) -> Form:
    operands, operators = [], set()
    for token in (part for written in tokens for part in _MEANINGS.get(written.lower(), written).split()):
        if token in _OPERATORS or token[0] == "\\":
            operators.add(token)
        elif token[-1].isdigit():
            operands.append(token.replace(",", ""))
        elif token.isalpha() and token.lower() not in _JOINING:
            operands += token
    return Form(tuple(sorted(operands)), frozenset(operators))


def _is_maths(token: str) -> bool:
    if token[0].isalpha():
        return token.isascii() and token not in _SHORT_WORDS and not is_word(token)
    return token not in "=?"


def _is_part(token: str) -> bool:
    return token.lower() in _MEANINGS or token.lower() in _JOINING or _is_maths(token)


def _requested(tokens: list[str]) -> Iterator[list[str]]:
    """The expression after each verb such as "compute", and each of its parts where there may be several."""
    if tokens[-1:] == ["="]:  # "\sqrt{144} = ?" needs no verb
        yield from list(_stretches(tokens, _is_maths))[-1:]
    for at, verb in enumerate(tokens):
        if verb.lower() in _VERBS:
            words = list(takewhile(_is_part, tokens[at + 1 : at + _LONGEST]))
            yield [verb, *words] if verb.lower() in _MEANINGS else words
            yield from _stretches(words, _is_maths)


def _stretches(tokens: list[str], belongs: Callable[[str], bool]) -> Iterator[list[str]]:
    """Runs of mathematics. One beside an "or" is offered as an answer, and is left out."""
    stretch: list[str] = []
    before = ""
    for token in [*tokens, "?"]:
        if belongs(token) and token != ":":
            stretch.append(token)
            continue
        if stretch and "or" not in (before, token):
            yield stretch
        stretch, before = [], token


def _is_calculation(form: Form) -> bool:
    return len(form.operands) > 1 and not any(map(str.isalpha, form.operands))


def _printed(tokens: list[str]) -> Iterator[Form]:
    """Bare arithmetic asks to be done in any language, and with no verb. A fraction in a story is only a given."""
    story = sum(token.isalpha() for token in tokens) > 3
    for stretch in _stretches(tokens, lambda token: _is_maths(token) and not token.isalpha() and token not in ",;<>"):
        form = _form(stretch)
        fraction = len(form.operands) == 2 and form.operators == {"/"}
        only_numbers = all(token[-1].isdigit() for token in stretch)
        if _is_calculation(form) and not only_numbers and not (story and fraction):
            yield form


def _values(answer: Shape) -> list[str]:
    if answer.kind == "value":
        return [measure(answer.text).core]
    return [value for part in answer.parts for value in _values(part)] if answer.kind in ("list", "set") else []


def _is_reduced(text: str) -> bool:
    """Whether it is a decimal, or a fraction that cannot be cancelled."""
    value = number(text)
    if value is None or not re.search(r"/|\\frac", text):
        return value is not None
    return value.denominator > 1 and re.findall(r"[\d.]+", text)[-1] == str(value.denominator)


class Calculations:
    """The expressions that a question asks to work out. It is read only for an answer that may be one."""

    def __init__(self, question: str) -> None:
        self._question = question

    @cached_property
    def _sentences(self) -> list[list[str]]:
        text = self._question if re.search(r"\d", self._question) else with_digits(self._question)
        return [_TOKEN.findall(normalise(sentence).rstrip("?$ ")) for sentence in _SENTENCE_END.split(text)]

    @cached_property
    def _requested(self) -> set[Form]:
        return {_form(words) for tokens in self._sentences for words in _requested(tokens)}

    @cached_property
    def _printed(self) -> set[Form]:
        return {form for tokens in self._sentences for form in _printed(tokens)}

    @cached_property
    def _converts(self) -> bool:
        return bool(_OTHER_FORM.search(self._question))

    def _is_undone(self, value: str) -> bool:
        form = _form(_TOKEN.findall(value))
        if _is_reduced(value):
            return not value.lstrip("-").isdigit() and self._converts and form in self._requested
        if not form.operators and len(form.operands) < 2:
            return False
        if form in self._requested or form in self._printed:
            return True
        # `120 + 10` has only moved the work about.
        return bool(_ARITHMETIC.fullmatch(value)) and any(map(_is_calculation, self._requested))

    def are_echoed_by(self, answer: str) -> bool:
        if _AMOUNT.fullmatch(answer) and not self._converts:
            return False
        return any(map(self._is_undone, _values(shape(answer))))


def written_alike(answer: str, gold: str) -> bool:
    """Whether an answer is made of the same parts as the gold, so that no work is left to do on it."""
    ours, theirs = ({_form(_TOKEN.findall(value)) for value in _values(shape(text))} for text in (answer, gold))
    return ours == theirs
