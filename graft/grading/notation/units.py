"""Split the unit, scale word or counted noun off a value."""

import re
from fractions import Fraction
from typing import NamedTuple

from graft.grading.notation.numerals import DENOMINATORS

# The first spelling names the unit. Plurals are found by dropping an "s".
_SPELLINGS = """
    meter metre, centimeter centimetre cm, millimeter millimetre mm, kilometer kilometre km, nanometer nm,
    inch inches in, foot feet ft, yard yd, mile mi, acre, hectare ha,
    gram gm, kilogram kg kilo, milligram mg, pound lb, ounce oz, ton tonne,
    liter litre, milliliter millilitre ml, gallon gal, quart qt, pint, cup, teaspoon tsp, tablespoon tbsp,
    millisecond ms, second sec, minute min, hour hr, day, week wk, month, year yr, decade, century centuries,
    dollar usd buck, cent penny pennies, euro, yen, rupee, yuan, peso, nickel, dime,
    degree deg, radian rad, celsius, fahrenheit, kelvin,
    newton, joule, kilojoule kj, watt, kilowatt kw, kwh, volt, amp ampere, ohm, hertz hz, pascal pa, kpa, atm,
    mole mol, calorie cal, kcal, byte, kilobyte kb, megabyte mb, gigabyte gb
"""
UNITS = {word: group.split()[0] for group in _SPELLINGS.split(",") for word in group.split()}
LETTER_UNITS = {
    "m": "meter", "g": "gram", "s": "second", "h": "hour", "l": "liter", "L": "liter",
    "N": "newton", "J": "joule", "W": "watt", "V": "volt", "K": "kelvin",
}  # fmt: skip
SCALES: dict[str, int | Fraction] = {
    "dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7,
    "billion": 10**9, "trillion": 10**12, "thousands": 10**3, "millions": 10**6, "billions": 10**9, "bn": 10**9,
    "halves": Fraction(1, 2), **{f"{name}s": Fraction(1, parts) for name, parts in DENOMINATORS.items()},
}  # fmt: skip
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}
_LENGTHS = {"meter", "centimeter", "millimeter", "kilometer", "inch", "foot", "yard", "mile"}
POWERS = {"square": 2, "sq": 2, "squared": 2, "^{2}": 2, "cubic": 3, "cubed": 3, "^{3}": 3}
_PHRASES = {
    "mph": "mile/hour", "kph": "km/hour", "kmph": "km/hour", "per cent": "percent", "%": " percent",
    r"^\circ": " degree", "m/s": "meter/second",
}  # fmt: skip
_PHRASE = re.compile(r"\b(?:mph|km?ph|per cent)\b|%|\^\\circ|(?<= )m/s\b")
_WORD = re.compile(r"\\?[A-Za-z][A-Za-z'-]*\.?|\^\{[23]\}|\S")
# These words change or deny the number before them, so they are never a mere label.
_OPERATOR = re.compile(
    r"(?:squared|cubed|factorial|root|remainder|divided|multiplied|plus|minus|and|to|mod|bc|below"
    r"|negative|times [a-z]\b|[ap]m|at (?:least|most))\b"
    r"|.*\b(?:or|not|if|unless|otherwise|except|maybe|wrong|incorrect|an? half|than [a-z]$)\b"
    # A condition: "for odd n", "when p is prime".
    r"|.*\b(?:when(?:ever)?|provided|such that|for (?:\w+ )?(?:odd|even|prime|large)"
    r"|(?:for|where|with) (?:\w+ ){0,3}[b-z])\b"
)
# After a formula these say what kind of number it is, as in "n even".
_PROPERTY = re.compile(r"\b(?:is|are|odd|even|prime|composite|positive|negative|integer|divisible|multiple|perfect)\b")


class Unit(NamedTuple):
    name: str
    power: int = 1
    per: str | None = None


class Measure(NamedTuple):
    """A value's text, with what was written around it."""

    core: str
    scale: Fraction = Fraction(1)
    percent: bool = False
    unit: Unit | None = None
    label: tuple[str, ...] = ()


def unit_name(word: str) -> str | None:
    word = word.lower().rstrip(".")
    return UNITS.get(word) or (UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)


def spell_unit(text: str) -> str:
    """Mark the letter of a plain-text "5 m" as a unit. In LaTeX it would be a variable."""
    return re.sub(r"^(-?[\d.,/]+) ([mgshLNJWVK])(?=$|[²³^])", r"\1 \\text{\2}", text)


def is_word(letters: str) -> bool:
    """Whether letters read as a word, rather than as a product of variables such as `xy` or `abc`."""
    one_case = letters[1:].islower()
    letters = letters.lower()
    if letters == "no":
        return True
    codes = sorted(map(ord, letters))
    in_a_row = codes == list(range(codes[0], codes[0] + len(codes)))
    if len(letters) < 3 or in_a_row:
        return False
    return (len(letters) > 3 and one_case) or not set(letters).isdisjoint("aeiou")


def _label_start(text: str) -> int:
    """Where the run of words at the end of `text` starts; its length if there is none."""
    start = len(text)
    for token in reversed(list(_WORD.finditer(text))):
        word = token[0]
        if not (word[0].isalpha() or word in POWERS or word in "/()"):
            break
        if not word[0].isalpha() or not token.start():
            continue
        spaced = text[token.start() - 1] in " /"
        if unit_name(word) or word in ("sq", "bn") or (spaced and is_word(word.rstrip("."))):
            before = text[: token.start()].rstrip(" (/")
            # "x + min" ends in a term, not in a unit.
            if re.search(r"(?:[\d})\]!]|\\pi|(?<![A-Za-z\\])[a-z])$", before[-4:]):
                start = len(before)
    return start


def _unit(words: list[str], currency: str | None) -> Unit | None:
    cut = next((at for at, word in enumerate(words) if word in ("/", "per")), len(words))
    head, tail = words[:cut], words[cut + 1 :]
    named = [word for word in head if word not in POWERS and word not in "()"]
    name = currency or (unit_name(named[0]) if named else None)
    if name == "degree" and len(named) > 1:
        name = {"c": "celsius", "f": "fahrenheit"}.get(named[1]) or unit_name(named[1]) or name
    if not name:
        return None
    power = max((POWERS.get(word, 1) for word in head), default=1)
    return Unit(name, power, unit_name(LETTER_UNITS.get(tail[0], tail[0])) if tail else None)


def measure(text: str) -> Measure:
    """Split normalised text such as `-$2.5 million` or `3\\sqrt{2} cm^{2}`."""
    currency = next((name for sign, name in _CURRENCIES.items() if sign in text), None)
    bare = re.sub("[$€£¥₹] ?", "", text).strip()
    if re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", bare):  # its degree sign belongs to the angle
        return Measure(bare)
    spelled = _PHRASE.sub(lambda match: _PHRASES[match[0]], bare)
    start = _label_start(spelled)
    label = spelled[start:].strip().lower()
    if _OPERATOR.match(label) or (_PROPERTY.search(label) and re.search(r"(?<![A-Za-z\\])[a-z]\b", spelled[:start])):
        return Measure(bare)
    words, scale = [word.rstrip(".") for word in _WORD.findall(label)], Fraction(1)
    while words and words[0] in SCALES:
        scale *= SCALES[words.pop(0)]
    core = spelled[:start].strip().replace(" degree", r"^\circ")
    return Measure(core, scale, words[:1] == ["percent"], _unit(words, currency), tuple(words))


def units_agree(a: Unit | None, b: Unit | None) -> bool:
    """A unit may be left out, but not swapped for another."""
    if a is None or b is None:
        return True
    names = {a.name, b.name}
    if len(names) == 2:
        return "degree" in names and not names.isdisjoint(("celsius", "fahrenheit"))
    # "$5 per hour" is $5, but a speed is not a length.
    return a.power == b.power and (a.per == b.per or (None in (a.per, b.per) and a.name not in _LENGTHS))
