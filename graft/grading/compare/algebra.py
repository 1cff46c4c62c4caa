"""Whether two expressions are equal, by sympy. It can hang, so only the sandbox imports it."""

import math
import random
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
import sympy.physics.units  # `simplify` needs it, and it cannot load once the sandbox has disabled `eval`
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, _Latex2Sympy
from math_verify import verify

from graft.grading.notation.latex import rules

# Sizes in decimal digits: a term beyond HUGE is never computed to compare it with one within ORDINARY.
HUGE, ORDINARY = 100_000, 10_000

_COUNTS = frozenset("kmnpKMN")
_SUBSCRIPTS = ("odot", "oplus", "star", "ast", "cdot", "infty")
_REWRITES = rules(
    # The parser takes no symbol as a subscript, so each gets a number that nothing else has.
    *((rf"_\{{ ?\\{sign} ?\}}", f"_{{{90001 + at}}}") for at, sign in enumerate(_SUBSCRIPTS)),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"(?<![\d.}^_])(\d+) ?(\\frac\{\d+\}\{\d+\})", r"(\1+\2)"),
    (r"(\d+(?:\.\d+)?) ?\^\\circ", r"(\\frac{\1\\pi}{180})"),
    # The parser would read x(x+1) as a function call and `dx` as a differential.
    (r"(?<![A-Za-z\\])([A-Za-z]*[a-ei-z](?:\^\{\d+\})?) ?\(", r"\1 \\cdot ("),
    (r"(?<![A-Za-z\\])([A-Za-z]{0,3})d(?![_^])", r"\1{d}"),
)


class _Parser(_Latex2Sympy):
    def convert_postfix_list(self, arr: list[Any], i: int = 0) -> Any:
        """Terms side by side multiply. The library's own method reads 6(2) as a mixed number, 8."""
        factors = [self.convert_postfix(term) for term in arr]
        return factors[0] if len(factors) == 1 else sympy.Mul(*factors, evaluate=False)

    def parse_number(self, text: str) -> sympy.Rational:
        """Keep decimals exact. The library's own method makes floats, by way of `eval`."""
        if re.search(r"[eE][-+]?\d{5}", text):
            mantissa, exponent = re.split("[eE]", text)
            power = sympy.Pow(10, int(exponent), evaluate=False)
            return sympy.Mul(self.parse_number(mantissa), power, evaluate=False)
        return sympy.Rational(*Fraction(text).as_integer_ratio())


@lru_cache(maxsize=1024)
def _parse(text: str) -> sympy.Expr | None:
    # The parser drops a number's subscript, and joins or adds numbers that stand side by side.
    if re.search(r"\d_|\d \d|%", text):
        return None
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    config = ConversionConfig(lowercase_symbols=False)
    try:
        expression = _Parser(config=config).parse(text)
    except MemoryError:
        raise
    except Exception:  # the library raises bare exceptions for bad syntax
        return None
    return expression if isinstance(expression, sympy.Expr) else None


def _digits(expression: sympy.Expr) -> float:
    """Roughly how many digits the largest power or factorial has, without computing a huge one."""
    largest = 0.0
    for term in sympy.postorder_traversal(expression):
        if not isinstance(term, sympy.Pow | sympy.exp | sympy.factorial | sympy.binomial) or not term.is_number:
            continue
        sizes = [abs(argument.evalf(15)) for argument in term.args]
        if not all(size.is_Float for size in sizes):
            continue
        if isinstance(term, sympy.Pow):
            digits = sizes[1] * abs(sympy.log(sizes[0]).evalf(15)) / math.log(10)
        else:
            digits = min(sizes) * sympy.log(sizes[0] + 1).evalf(15) / math.log(10)
        largest = max(largest, float(digits))
        if largest > HUGE:
            break
    return largest


def _vanishes(expression: sympy.Expr) -> bool | None:
    """Whether a constant is zero as far as thousands of digits show; None if it has no numeric value."""
    parts = expression.evalf(20, maxn=2000).as_real_imag()
    if not all(part.is_Number and part.is_finite for part in parts):
        return None
    # A sum that cancels comes back as a float with no significant bits.
    return all(part == 0 or part._prec == 1 for part in parts)


def _is_zero(difference: sympy.Expr) -> bool:
    """Numbers refute quickly and at any scale, where math-verify rounds; math-verify proves."""
    symbols = sorted(difference.free_symbols, key=str)
    point = {symbol: sympy.Rational(137 + 61 * at**2, 101 + 2 * at) for at, symbol in enumerate(symbols)}
    vanishes = _vanishes(difference.subs(point))
    if vanishes is False or (vanishes and not symbols):
        return bool(vanishes)
    return bool(verify(sympy.Integer(0), difference, timeout_seconds=None, raise_on_error=True))


def _agree_on_integers(a: sympy.Expr, b: sympy.Expr) -> bool | None:
    """For formulas that count, such as floor(n/2), which may be equal on integers alone. None for any others."""
    symbols = sorted(a.free_symbols | b.free_symbols, key=str)
    counts = symbols and all(str(symbol) in _COUNTS for symbol in symbols)
    grows = a.has(sympy.factorial, sympy.binomial) or b.has(sympy.factorial, sympy.binomial)
    if not counts or not (grows or a.has(sympy.floor, sympy.ceiling) or b.has(sympy.floor, sympy.ceiling)):
        return None
    grows = grows or any(power.exp.free_symbols for power in a.atoms(sympy.Pow) | b.atoms(sympy.Pow))
    draws, compared = random.Random(0), 0
    for size in (*range(2, 26), *(() if grows else (100, 1001, 2024, 10**4, 10**5 + 3, 10**6 + 1))):
        for _ in symbols:
            values = [size, *(draws.randint(1, 2 * size) for _ in symbols[1:])]
            draws.shuffle(values)
            point = dict(zip(symbols, map(sympy.Integer, values), strict=True))
            x, y = a.xreplace(point).doit(), b.xreplace(point).doit()
            if x.is_finite and y.is_finite:
                if x != y and not _vanishes(x - y):
                    return False
                compared += x != 0
    return True if compared >= 12 else None


def equivalent(answer: str, gold: str, proportional: bool) -> bool:
    """Whether two expressions are equal; with `proportional`, up to a constant factor."""
    a, b = _parse(answer), _parse(gold)
    if a is None or b is None:
        return False
    if a == b:
        return True
    smaller, larger = sorted((_digits(a), _digits(b)))
    if larger > HUGE and smaller < ORDINARY:
        return False
    a, b = (side.doit().xreplace({s: sympy.I for s in side.free_symbols if str(s) == "i"}) for side in (a, b))
    if a.has(sympy.nan, sympy.zoo) or b.has(sympy.nan, sympy.zoo) or a.is_Matrix != b.is_Matrix:
        return False
    if a == b:
        return True
    if proportional:
        ratio = sympy.simplify(a / b)
        return bool(ratio.is_number and ratio.is_finite and ratio != 0)
    if (agree := _agree_on_integers(a, b)) is not None:
        return agree
    return not (a.is_infinite or b.is_infinite) and _is_zero(a - b)
