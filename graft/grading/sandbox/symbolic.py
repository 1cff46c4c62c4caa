"""The subprocess that compares by algebra."""

from collections.abc import Callable
from typing import Any, NoReturn

from sympy.parsing import sympy_parser

from graft.grading.compare.algebra import equivalent
from graft.grading.compare.equality import equal


class _Refused(BaseException):
    """Not an `Exception`, which math-verify would swallow and report as a wrong answer."""


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise _Refused


def start(_: None) -> Callable[[str, str, bool], str]:
    # Every route from a string to `eval` in sympy ends here.
    sympy_parser.eval_expr = _refuse
    equivalent(r"\frac{(x+1)^{2}}{\sqrt{2}}", r"\frac{x^{2}+2x+1}{\sqrt{2}}", False)  # loads lazy imports
    return _outcome


def _outcome(answer: str, gold: str, ordered: bool) -> str:
    try:
        return "correct" if equal(answer, gold, equivalent, ordered) else "wrong"
    except (Exception, _Refused):
        return "error"
