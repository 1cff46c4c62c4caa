"""Which option a gold names. `1` may be a text, or a position from 0 or from 1, and `C` a letter or a text."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal, NamedTuple, get_args

from graft.errors import GraftError
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder, lone_letter
from graft.tables.values import shown

# A label is a letter, or what the source itself calls the option. The others are the values of --gold-is.
GoldIs = Literal["label", "from-0", "from-1", "text"]
Ways = tuple[GoldIs, ...]
WAYS: Ways = get_args(GoldIs)

LABELLED = re.compile(r"\(?([A-Za-z])\s?[.):]\s*(\S.*)", re.DOTALL)
_POSITION = re.compile(r"(\d\d?)(?:\.0)?")  # pandas writes 2.0 in a column that has a gap
_MEANINGS: dict[GoldIs, str] = {
    "label": "as a label",
    "from-0": "as a position from 0",
    "from-1": "as a position from 1",
    "text": "as its text",
}


class Choice(NamedTuple):
    """A gold as its source wrote it, beside its options and the source's own labels for them."""

    gold: str
    options: Sequence[str]
    labels: Sequence[str] = ()

    @property
    def is_number(self) -> bool:
        """Whether it is written as a position would be."""
        return bool(_POSITION.fullmatch(self.gold)) and self.gold not in self.labels

    def read_as(self, way: GoldIs) -> str | None:
        """The letter of the option that the gold names in this way, if it names one."""
        if way == "label":
            return self._by_label()
        if way == "text":
            return self._by_text(self.gold)
        number = _POSITION.fullmatch(self.gold)
        return self._letter_at(int(number[1]) - (way == "from-1")) if number else None

    def letter(self, ways: Ways | None = None) -> str:
        """The gold's letter, on which all `ways` that fit must agree. Without them, a label comes before the rest."""
        if ways is None:
            ways = ("label",) if self._by_label() else WAYS
        letters = {way: letter for way in ways if (letter := self.read_as(way))}
        if len(set(letters.values())) > 1:
            raise self._ambiguous(letters)
        if letters:
            return next(iter(letters.values()))
        if not self.is_number and (letter := self._by_label() or self._by_text(self.gold)):
            return letter
        if self.is_number and len(ways) == 1:
            raise GraftError(
                f"the gold {shown(self.gold)} names no option {_MEANINGS[ways[0]]}. Check --gold-is, or write letters."
            )
        last = ascii_uppercase[: len(self.options)][-1]
        raise GraftError(
            f"the gold {shown(self.gold)} names no option. Write a letter from A to {last}, an option's "
            "text or its position. If these are not options, pass --options-column none."
        )

    def _letter_at(self, position: int) -> str | None:
        return ascii_uppercase[position] if 0 <= position < min(len(self.options), 26) else None

    def _by_label(self) -> str | None:
        if self.gold in self.labels:
            return self._letter_at(self.labels.index(self.gold))
        if letter := lone_letter(self.gold):
            return self._letter_at(ascii_uppercase.index(letter.upper()))
        labelled = LABELLED.fullmatch(self.gold)
        if labelled and self._by_text(labelled[2]) == labelled[1].upper():
            return labelled[1].upper()
        return None

    def _by_text(self, text: str) -> str | None:
        if text in self.options:
            return self._letter_at(self.options.index(text))
        return ChoiceFinder(self.options[:26], plainly_equal).named(text)

    def _ambiguous(self, letters: dict[GoldIs, str]) -> GraftError:
        readings = ", or ".join(f"option {letter} {_MEANINGS[way]}" for way, letter in letters.items())
        flags = ["from-0 (which leaves labels as they are)" if way == "label" else way for way in letters]
        return GraftError(
            f"the gold {shown(self.gold)} may be {readings}, and the other golds do not settle it. "
            f"Pass --gold-is {' or '.join(flags)}."
        )


def stated_ways(gold_is: str | None) -> Ways | None:
    """The way that --gold-is names, if it was given."""
    if gold_is is None:
        return None
    if not (ways := tuple(way for way in WAYS if way == gold_is and way != "label")):
        raise GraftError(f"--gold-is takes text, from-0 or from-1, not {gold_is!r}.")
    return ways


def fitting_ways(choices: Sequence[Choice], allowed: Ways = WAYS) -> Ways:
    """Those of the `allowed` ways in which all the golds of one file can be read."""
    # A gold that names no option in any way shows nothing, and its own row reports it.
    choices = [choice for choice in choices if any(map(choice.read_as, allowed))]
    if ways := tuple(way for way in allowed if all(choice.read_as(way) for choice in choices)):
        return ways
    # Letters, texts and numbers may be mixed, but the numbers must all mean the same.
    numbers = [choice for choice in choices if choice.is_number]
    misfits = {way: next((number for number in numbers if not number.read_as(way)), None) for way in allowed}
    if ways := tuple(way for way in allowed if misfits[way] is None):
        return ways if "label" in ways else ("label", *ways)
    causes = [
        f"{shown(misfit.gold)} names no option {_MEANINGS[way]}"
        for way, misfit in misfits.items()
        if misfit and way != "label"
    ]
    raise GraftError(f"no --gold-is fits all the golds: {', and '.join(causes)}. Correct them, or write letters.")
