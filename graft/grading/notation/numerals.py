"""Read plain numbers exactly, and times of day."""

import re
from fractions import Fraction
from typing import NamedTuple

_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
_SIGNED = rf" ?(-?(?:{_DECIMAL})) ?"
_SCIENTIFIC = re.compile(rf"({_DECIMAL})(?:[eE]([-+]?\d{{1,3}})| ?\\cdot ?10\^\{{ ?([-+]?\d{{1,3}}) ?\}})?")
_FRACTION = re.compile(
    rf"(?:(\d+) ?(?=\\)|(\d+) (?:and )?)?(?:\\frac\{{{_SIGNED}\}}\{{{_SIGNED}\}}|{_SIGNED}/{_SIGNED})"
)
_REPEATING = re.compile(r"(\d*)\.(\d*) ?\\(?:overline|bar) ?(?:\{(\d+)\}|(\d))")
_CLOCK = re.compile(r"([01]?\d|2[0-3])(?: ?: ?([0-5]\d))? ?(?:([ap])\.? ?m\.?|(o'clock))?", re.IGNORECASE)

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NAMES = {name: value for value, name in enumerate(_SMALL.split())}
_NAMES |= {name: 20 + 10 * at for at, name in enumerate(_TENS.split())}
_ONES = "|".join(_SMALL.split()[1:10])
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_ONES}))?|{_SMALL.replace(' ', '|')})\b"
_SPELLED = re.compile(rf"\b{_BELOW_100}(?!-)", re.IGNORECASE)
_POWERS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE = rf"(?:hundred|{'|'.join(_POWERS)})\b"
# A scale word with more after it. A lone "three million" keeps its word, which is compared as a scale.
_COMPOUND = re.compile(
    rf"\b(?:(?:a|{_BELOW_100}) )?{_SCALE}(?: {_SCALE})?(?:(?:,| and)? {_BELOW_100}(?: {_SCALE}){{0,2}}){{1,9}}(?!-)",
    re.IGNORECASE,
)
_NAMED_BASE = re.compile(rf"(?:\bbase |(?<=_) *|(?<=_\{{) *)({_BELOW_100})")

_ORDINALS = (
    "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth "
    "seventeenth eighteenth nineteenth twentieth"
)
DENOMINATORS = {name: value for value, name in enumerate(_ORDINALS.split(), 3)} | {"hundredth": 100, "thousandth": 1000}
_PARTS = DENOMINATORS | {"half": 2, "halve": 2, "quarter": 4}
# "Three quarters" are coins, unless they are of something, and "two sixth graders" are pupils.
_SPELLED_FRACTION = re.compile(rf"\b({_BELOW_100})(?:-| (?!quarters(?! of)))({'|'.join(_PARTS)})s?\b(?![- ]grade)")


class Clock(NamedTuple):
    """A time on a 12-hour dial. `half` is "a", "p", or None when the text does not say."""

    hour: int
    minute: int
    half: str | None


def _below_100(words: str) -> int:
    return sum(_NAMES[word] for word in re.split("[- ]", words.lower()))


def _compound(match: re.Match[str]) -> str:
    """The digits of "two thousand and five". Words that are not one number, such as a list, are left as they are."""
    total, group, last = 0, 0, None
    for word in re.findall(f"{_BELOW_100}|{_SCALE}", match[0].lower()):
        if word in _POWERS:
            if last and _POWERS[word] >= last:
                return match[0]
            total, group, last = total + (group or 1) * _POWERS[word], 0, _POWERS[word]
        elif word == "hundred" and group < 100:
            group = (group or 1) * 100
        elif word != "hundred" and group % 100 == 0:
            group += _below_100(word)
        else:
            return match[0]
    return str(total + group)


def with_digits(text: str) -> str:
    """Write spelled numbers in digits."""
    text = _SPELLED_FRACTION.sub(lambda match: f"{match[1]}/{_PARTS[match[2]]}", text)
    return _SPELLED.sub(lambda match: str(_below_100(match[0])), _COMPOUND.sub(_compound, text))


def with_digit_bases(text: str) -> str:
    """Write the base of `101_{two}` or "101 base two" in digits."""
    return _NAMED_BASE.sub(lambda match: with_digits(match[0]), text) if "_" in text or "base" in text else text


def _decimal(text: str) -> Fraction:
    return Fraction(text.replace(",", ""))


def _unsigned(text: str) -> Fraction | None:
    if match := _SCIENTIFIC.fullmatch(text):
        return _decimal(match[1]) * Fraction(10) ** int(match[2] or match[3] or 0)
    if match := _FRACTION.fullmatch(text):
        whole = match[1] or match[2]
        top, bottom = _decimal(match[3] or match[5]), _decimal(match[4] or match[6])
        if not bottom or (whole and not 0 < top < bottom):
            return None
        return int(whole or 0) + top / bottom
    if match := _REPEATING.fullmatch(text):
        cycle = match[3] or match[4]
        tail = Fraction(int(cycle), (10 ** len(cycle) - 1) * 10 ** len(match[2]))
        return Fraction(f"0{match[1]}.{match[2]}0") + tail
    return None


def number(text: str) -> Fraction | None:
    """The value of a normalised integer, decimal, fraction, mixed number or scientific number."""
    if text.startswith(("-", "+")):
        value = _unsigned(text[1:].lstrip())
        return -value if value and text[0] == "-" else value
    return _unsigned(text)


def clock(text: str) -> Clock | None:
    """The time of day in `7:15`, `7 p.m.` or `19:15`. A bare number is not one."""
    match = _CLOCK.fullmatch({"noon": "12 pm", "midnight": "12 am"}.get(text.lower(), text))
    if not match or not any(match.groups()[1:]):
        return None
    hour = int(match[1])
    half = match[3].lower() if match[3] else "p" if hour > 12 else "a" if match[1][0] == "0" else None
    return Clock(hour % 12, int(match[2] or 0), half)
