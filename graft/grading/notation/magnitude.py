"""An expression's value as a number, so that answers can be grouped, or matched to options, without algebra."""

import cmath
import re

from graft.grading.notation.forms import canonical, is_digits
from graft.grading.notation.strings import is_prose

_TOKEN = re.compile(r"\d+\.?\d*|\.\d+|\\[A-Za-z]+|\S")
_WORD = re.compile(r"(?<![\\A-Za-z])(?:[A-Za-z]{3}|[A-Z]{2}|[a-z]{2}$)")  # whose letters are no product
_CLOSERS = {"(": ")", "{": "}"}
_TIMES = ("*", "\\cdot", "\\times")
_CONSTANTS = {"\\pi": cmath.pi, "e": cmath.e, "i": 1j}


class _Expression:
    def __init__(self, text: str) -> None:
        self.tokens = ["", *_TOKEN.findall(text)[::-1]]

    def sum(self, closer: str) -> complex:
        value = self.product()
        while self.tokens[-1] in ("+", "-"):
            value += self.product()
        if self.tokens.pop() != closer:
            raise ValueError
        return value

    def product(self) -> complex:
        value = self.power()
        while (sign := self.tokens[-1]) not in ("", "+", "-", ")", "}", "]"):
            if sign in (*_TIMES, "/"):
                self.tokens.pop()
            elif sign[-1].isdigit() or (sign == "\\frac" and value == int(value.real)):
                raise ValueError  # a mixed number, or a list
            value = value / self.power() if sign == "/" else value * self.power()
        return value

    def power(self) -> complex:
        if self.tokens[-1] in ("+", "-"):
            return self.power() if self.tokens.pop() == "+" else 0 - self.power()
        value = self.atom()
        if self.tokens[-1] == "^":
            self.tokens.pop()
            value **= self.power()
        return value

    def atom(self) -> complex:
        token = self.tokens.pop()
        if token in _CLOSERS:
            return self.sum(_CLOSERS[token])
        if token == "\\frac":
            return self.atom() / self.atom()
        if token == "\\sqrt":
            degree = self.tokens.pop() and self.sum("]") if self.tokens[-1] == "[" else 2
            return self.atom() ** (1 / complex(degree))
        if token in _CONSTANTS or (len(token) == 1 and token.isalpha()):
            return _CONSTANTS.get(token) or 1 + ord(token) ** 0.5 * cmath.pi % 1  # a variable takes an unlikely value
        return complex(float(token))


def by_value(answer: str) -> str:
    r"""As `canonical`, but 2\sqrt{2} and \sqrt{8} give one string too, and so do x+1 and 1+x."""
    form = canonical(answer)
    if is_digits(form.removeprefix("-")) or len(form) > 100 or is_prose(form) or _WORD.search(form):
        return form
    try:
        value = _Expression(form).sum("")
        parts = [part if abs(part) > 1e-13 * abs(value) else 0.0 for part in (value.real, value.imag)]
    except (ValueError, IndexError, ArithmeticError):
        return form
    if not cmath.isfinite(value) or abs(value) >= 1e11:
        return form
    return f"{parts[0]:.12g}" + (f"{parts[1]:+.12g}i" if parts[1] else "")
