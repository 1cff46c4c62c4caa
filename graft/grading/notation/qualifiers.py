"""Whether what two answers say beside their values agrees. One may leave out what the other says, but not swap it."""

import re
from collections.abc import Sequence

from graft.grading.notation.units import LETTER_UNITS, POWERS, Measure, unit_name, units_agree

# These words tell no two quantities apart.
_NEUTRAL = frozenset("( ) / per of the a an in all them total altogether unit value".split())  # noqa: SIM905
_TEMPERATURE = frozenset(("degree", "c", "f", "celsius", "fahrenheit"))
_DETAIL = re.compile(r"_\{[^{}]*\}|(?<=.)\([^()]*\)$")  # a name's subscript or argument
_FUNCTION_OF_X = re.compile(r".+\(x\)")


def _singular(word: str) -> str:
    """One stem for a noun and its plural. It need not be a word."""
    return re.sub(r"(?:ies|ie|y|es|e|(?<!s)s)$", "", word)


def _stems(words: Sequence[str]) -> list[str]:
    return [_singular(word) for word in words if word not in _NEUTRAL and word.removesuffix("s") not in _NEUTRAL]


def words_agree(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether one run of words is the other with some left out."""
    shorter, longer = sorted((_stems(ours), _stems(theirs)), key=len)
    rest = iter(longer)
    return all(word in rest for word in shorter)


def _words(value: Measure, other: Measure) -> list[str]:
    """The words after a value. Its unit is one of them only where the other value has none to compare it with."""
    words = [unit_name(LETTER_UNITS.get(word, word)) or word for word in value.label if word not in POWERS]
    if not value.unit:
        return words
    spellings = _TEMPERATURE if value.unit.name in _TEMPERATURE else {value.unit.name}
    words = [word for word in words if word not in spellings]
    return words if other.unit else [value.unit.name, *words]


def qualifiers_agree(a: Measure, b: Measure) -> bool:
    """`2 red` agrees with `2` and with `2 red marbles`, but not with `2 blue`."""
    return units_agree(a.unit, b.unit) and words_agree(_words(a, b), _words(b, a))


def names_agree(ours: str | None, theirs: str | None) -> bool:
    """Whether the left sides of two equations name one thing, as `f` and `f(x)` do, or `x` and `x_{1}`."""
    if not ours or not theirs:
        return True
    shorter, longer = sorted((name.replace(r"m\angle", r"\angle") for name in (ours, theirs)), key=len)
    if shorter == "y" and _FUNCTION_OF_X.fullmatch(longer):
        return True
    if len(shorter) > 3 and shorter.isalpha():
        return shorter.lower() == longer.lower()
    return shorter in (longer, _DETAIL.sub("", longer))
