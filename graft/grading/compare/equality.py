"""Decide whether an answer equals the gold. Algebra is left to a function that the caller supplies."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from graft.grading.notation.forms import is_digits, squeezed
from graft.grading.notation.latex import LONGEST, normalise
from graft.grading.notation.numerals import Clock, clock, number
from graft.grading.notation.qualifiers import names_agree, qualifiers_agree, words_agree
from graft.grading.notation.shapes import Shape, shape
from graft.grading.notation.strings import brackets, is_prose, is_string, phrase
from graft.grading.notation.symbols import without_symbols
from graft.grading.notation.units import Measure, measure, spell_unit
from graft.grading.notation.wording import verdict, worded

# Takes two LaTeX expressions, and whether a constant factor between them is allowed.
Algebra = Callable[[str, str, bool], bool]

_BASE = re.compile(r"\(?(-?[\dA-F]+(?:\.\d+)?)\)?_\{ ?(\d+) ?\}")
_FUNCTION = re.compile(r"([A-Za-z])\(([a-z])\)")
_WORD_GAP = re.compile(r"[,;.]? ")
_BOTH_SIGNS = re.compile(r"\\pm|±")  # a gold that has one gives its values in no order
_SEQUENCES = ("list", "set", "tuple")
_RATIO = re.compile(r"(\d+) ?(?::|to) ?(\d+)")


class _NeedsAlgebra(Exception):
    pass


def _same_time(a: Clock | None, b: Clock | None, other: str) -> bool:
    if a and b:
        return a[:2] == b[:2] and (a.half == b.half or None in (a.half, b.half))
    time = a or b
    return time is not None and time.minute == 0 and number(other) == (time.hour or 12)


def _same_digits(answer: str, gold: str) -> bool:
    """The question fixes the gold's base, so an answer may leave it out, but may not add one."""
    (digits, base), (gold_digits, gold_base) = (
        (match[1], match[2]) if (match := _BASE.fullmatch(text)) else (text, None) for text in (answer, gold)
    )
    return digits.lstrip("0") == gold_digits.lstrip("0") and base in (None, gold_base or "10")


def _readings(a: Measure, b: Measure) -> list[Fraction]:
    """The factors r for which a.core * r == b.core means equal. A percent sign may be left out."""
    ratio = a.scale / b.scale
    if a.scale == 12 and b.scale == 1:  # "7 dozen" answers both "how many?" and "how many dozen?"
        return [ratio, Fraction(1)]
    if a.percent == b.percent:
        return [ratio]
    return [ratio, ratio / 100 if a.percent else ratio * 100] if not (a.unit or b.unit) else []


def _is_text(left: str, right: str) -> bool:
    """Whether two values must be compared as text, since algebra would let their letters change places."""
    if is_prose(left) or is_prose(right) or brackets(left) or brackets(right):
        return True
    # `ab` is a product only beside a formula, such as `b \cdot a`.
    strings = [side for side in (left, right) if is_string(side)]
    return len(strings) == 2 or any(len(squeezed(side)) > 3 for side in strings)


def _same_text(answer: str, gold: str) -> bool:
    """Case is no part of a word, but it does tell the variables of `Rr` and `rr` apart."""
    ours, theirs = (text.replace(r"\cdot", " ") for text in (answer, gold))
    if squeezed(ours) == squeezed(theirs):
        return True
    return phrase(ours) == phrase(theirs) and (len(phrase(theirs)) > 2 or is_prose(theirs) or ours[1:] == theirs[1:])


def _same_value(answer: str, gold: str, algebra: Algebra) -> bool:
    if squeezed(answer) == squeezed(gold):
        return bool(answer)
    if max(len(answer), len(gold)) > LONGEST:
        return False
    times = clock(answer), clock(gold)
    if any(times) and _same_time(*times, gold if times[0] else answer):
        return True
    if all(times) or any(time and time.half for time in times):
        return False
    a, b = measure(answer), measure(gold)
    if not qualifiers_agree(a, b) or not a.core or not b.core:
        return False
    if _BASE.fullmatch(a.core) or _BASE.fullmatch(b.core):
        return _same_digits(a.core, b.core)
    left, right = (f"{m[1]}/{m[2]}" if (m := _RATIO.fullmatch(c)) and ":" in c else c for c in (a.core, b.core))
    x, y = number(left), number(right)
    if x is not None and y is not None:
        return any(x * ratio == y for ratio in _readings(a, b))
    if (x is not None or y is not None) and r"\infty" in (left.lstrip("- "), right.lstrip("- ")):
        return False
    if _is_text(left, right):
        return _same_text(answer, gold)
    for ratio in _readings(a, b):
        scaled = left if ratio == 1 else rf"({left}) \cdot \frac{{{ratio.numerator}}}{{{ratio.denominator}}}"
        if squeezed(scaled) == squeezed(right) or algebra(scaled, right, False):
            return True
    return False


def _in_order(a: tuple[Shape, ...], b: tuple[Shape, ...], algebra: Algebra) -> bool:
    return len(a) == len(b) and all(_same(x, y, algebra) for x, y in zip(a, b, strict=True))


def _in_any_order(a: tuple[Shape, ...], b: tuple[Shape, ...], algebra: Algebra) -> bool:
    if len(a) != len(b):
        return False
    unmatched = list(b)
    for part in a:
        twin = part if part in unmatched else next((g for g in unmatched if _same(part, g, algebra)), None)
        if twin is None:
            return False
        unmatched.remove(twin)
    return True


def _difference(relation: Shape) -> str | None:
    if relation.kind == "relation":
        left, right = (side.text for side in relation.parts)
    elif relation.kind == "value" and relation.name:
        left, right = relation.name, relation.text
    else:
        return None
    return None if is_prose(f"{left} {right}") else f"({left}) - ({right})"


def _same_relation(a: Shape, b: Shape, algebra: Algebra) -> bool:
    signs = {side.text if side.kind == "relation" else "=" for side in (a, b)}
    left, right = _difference(a), _difference(b)
    # `2x = 10` is not yet the solution `x = 5`.
    solved = b.kind == "value" and number(b.text) is not None
    if len(signs) > 1 or not left or not right or solved:
        return False
    return squeezed(left) == squeezed(right) or algebra(left, right, signs == {"="})


def _coordinates(side: Shape) -> tuple[Shape, ...] | None:
    """The entries of a point, written as a tuple, as a vector or as `x = 1, y = 2`."""
    if side.kind == "list" and len({part.name for part in side.parts} - {None}) == len(side.parts):
        return tuple(sorted(side.parts, key=lambda part: part.name or ""))
    vector = side.kind == "matrix" and "1" in side.text.split("x")
    return side.parts if vector or (side.kind == "tuple" and side.text == "()") else None


def _renamed(a: Shape, b: Shape) -> Shape:
    """`f(t) = 3t` in the variable of `f(x) = 3x`, unless that letter already means something else."""
    ours, theirs = _FUNCTION.fullmatch(a.name or ""), _FUNCTION.fullmatch(b.name or "")
    if not (ours and theirs and a.kind == "value") or ours[1] != theirs[1] or ours[2] == theirs[2]:
        return a
    # Swapping the two keeps a constant that has the other's letter apart from the variable.
    swap = {ours[2]: theirs[2], theirs[2]: ours[2]}
    return a._replace(text=re.sub(r"\\[A-Za-z]+|.", lambda token: swap.get(token[0], token[0]), a.text), name=b.name)


def _same(a: Shape, b: Shape, algebra: Algebra) -> bool:
    if a.name and b.name:
        a = _renamed(a, b)
    if not names_agree(a.name, b.name):
        # `y = x + 1` and `x = y - 1` are one line.
        variables = len(f"{a.name}{b.name}") == 2 and a.kind == b.kind == "value"
        return variables and _same_relation(a, b, algebra)
    if a == b:
        return bool(a.text or a.parts)
    if b.kind == "rounded":
        return any(_same(a, part, algebra) for part in b.parts)
    if a.kind == "rounded":
        exact, rounded = a.parts
        return _same(exact, b, algebra) or ("." in rounded.text and _same(rounded, b, algebra))
    if "relation" in (a.kind, b.kind):
        return _same_relation(a, b, algebra)
    if a.kind == b.kind == "value":
        return _same_value(a.text, b.text, algebra)
    if a.kind == b.kind and a.kind in ("tuple", "matrix"):
        return a.text == b.text and _in_order(a.parts, b.parts, algebra)
    if point := _coordinates(b):
        entries = _coordinates(a) or (a.parts if a.kind == "list" else ())
        return _in_order(entries, point, algebra)
    if a.kind == b.kind or {a.kind, b.kind} == {"list", "set"}:
        return _in_any_order(a.parts, b.parts, algebra)
    if {a.kind, b.kind} == {"value", "set"}:
        return _in_order(a.parts or (a,), b.parts or (b,), algebra)
    return False


def _by_words(answer: str, gold: str) -> bool | None:
    """What the words of two normalised answers decide, if anything."""
    if gold.lower() in ("yes", "no", "true", "false"):
        return (verdict(answer) or "").lower() == gold.lower() or phrase(answer) == gold.lower()
    if is_prose(gold) and _WORD_GAP.split(answer.lower()) == _WORD_GAP.split(gold.lower()):
        return True
    # Like a unit, a subject or a kind of number may be left out, but not swapped for another.
    ours, theirs = worded(answer), worded(gold)
    swapped = any(theirs.domains.get(letter, kind) != kind for letter, kind in ours.domains.items())
    return False if swapped or not words_agree(ours.subject, theirs.subject) else None


def _without_shared_unit(answer: str, gold: str) -> tuple[str, str]:
    """Drop a unit in symbols that both have, or that one has while the other is a plain number."""
    (ours, our_unit), (theirs, their_unit) = without_symbols(answer), without_symbols(gold)
    if our_unit != their_unit and (
        (our_unit and their_unit) or number(normalise(theirs if our_unit else ours)) is None
    ):
        return answer, gold
    return ours, theirs


def _is_sequence(side: Shape) -> bool:
    """Whether only their places tell its items apart, unlike those of `x = 1, y = 2`."""
    names = {part.name for part in side.parts} - {None}
    interval = side.kind == "tuple" and len(side.parts) == 2  # perhaps, and then its brackets count
    return side.kind in _SEQUENCES and len(side.parts) > 1 and len(names) < 2 and not interval


def equal(answer: str, gold: str, algebra: Algebra, ordered: bool = False) -> bool:
    """Whether `answer` states the same thing as `gold`. With `ordered`, the items of a list keep their places."""
    if brackets(answer) and brackets(gold):
        return brackets(answer) == brackets(gold)
    spelled = spell_unit(gold)
    if spelled != gold and _same(shape(answer), shape(spelled), algebra):
        return True
    if max(len(answer), len(gold)) <= LONGEST:
        answer, gold = _without_shared_unit(answer, gold)
    a, b = shape(answer), shape(gold)
    if max(len(answer), len(gold)) <= LONGEST and " " in answer + gold:
        by_words = _by_words(normalise(answer), normalise(gold))
        if by_words is not None:
            return by_words
        # A gold may give one value in two forms. Then, and only then, an answer equals both.
        forms = b.kind == "list" and a.kind != "list" and len({part.name for part in b.parts} - {None}) < 2
        if forms and " or " in normalise(gold):
            return all(_same(a, part, algebra) for part in b.parts)
    if ordered and a.kind in _SEQUENCES and _is_sequence(b) and not _BOTH_SIGNS.search(gold):
        return _in_order(a.parts, b.parts, algebra)
    return _same(a, b, algebra)


def _defer(answer: str, gold: str, proportional: bool) -> bool:
    raise _NeedsAlgebra


@lru_cache(maxsize=8192)
def plainly_equal(answer: str, gold: str, ordered: bool = False) -> bool | None:
    """`equal`, or None where it would take algebra."""
    if is_digits(answer) and is_digits(gold):
        return answer.lstrip("0") == gold.lstrip("0")
    try:
        return equal(answer, gold, _defer, ordered)
    except _NeedsAlgebra:
        return None
