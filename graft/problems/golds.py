"""Gold answers and options, as sources write them."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from graft.errors import GraftError
from graft.grading import last_box
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder, lone_letter
from graft.tables.values import shown, structure, text_of

_THOUSANDS = re.compile(r"-?\$?\d{1,3}(,\d{3})+(\.\d+)?")
_SPACED = re.compile(r"-?\d{1,3}([\xa0\u2009\u202f]\d{3})+(\.\d+)?")
_LABELLED = re.compile(r"\(?([A-Za-z])\s?[.):]\s*(\S.*)", re.DOTALL)


def gold_of(value: Any, options: Sequence[str] | None = None) -> str | None:
    """A bare gold value as text, or None if it is empty. With `options` it is a letter.

    Among options an integer counts from 0, while digits in a string first name an option by its text.
    """
    if isinstance(value, list | tuple):
        if len(value) > 1:
            if len(golds := {gold_of(_scalar(item), options) for item in value}) == 1:
                return golds.pop()
            raise GraftError(f"the gold {shown(value)} lists several answers. Write it as one string.")
        value = _scalar(value[0]) if value else None
    text = text_of(value, "gold")
    if "####" in text:
        text = text.rpartition("####")[2].strip().partition("\n")[0].strip()
        text = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
    elif "\\boxed" in text or "\\fbox" in text:
        text = last_box(text) or ""
    elif _SPACED.fullmatch(text):
        text = "".join(text.split())
    if not text or not options:
        return text or None
    counts = isinstance(value, int | float) and not isinstance(value, bool)
    return (counts and letter_at(text, options)) or _letter(text, options)


def solution_gold(value: Any, options: Sequence[str] | None) -> str | None:
    """As `gold_of`, but prose with no marked answer has no gold."""
    marked = not isinstance(value, str) or re.search(r"####|\\boxed|\\fbox", value)
    if not marked and (len(value) > 200 or len(re.findall(r"(?<![\\\w])[^\W\d]{2,}", value)) > 3):
        return gold_of(value, options) if options and value.strip() in options else None
    return gold_of(value, options)


def letter_at(index: str, options: Sequence[str]) -> str | None:
    """The letter at a position counted from 0."""
    valid = index.isdecimal() and len(index) < 3 and int(index) < min(len(options), 26)
    return ascii_uppercase[int(index)] if valid else None


def options_of(value: Any) -> tuple[str, ...] | None:
    """The options in a list, in an object keyed by letter, or in a cell that spells one of those."""
    if not isinstance(value, Mapping | list | tuple):
        if not (text := text_of(value, "list of options")):
            return None
        value = _split(text)
    if isinstance(value, Mapping):
        value = _by_label(value)
    texts = [text_of(item.get("text", item) if isinstance(item, dict) else item, "option") for item in value]
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) > 26:
        raise GraftError(f"there are {len(texts)} options, but only 26 letters. Keep at most 26.")
    if "" in texts:
        raise GraftError(f"option {ascii_uppercase[texts.index('')]} is empty. Fill it in or close the gap.")
    return tuple(_unlabelled(texts) or texts) or None


def _scalar(item: Any) -> Any:
    if isinstance(item, list | tuple):
        raise GraftError("the gold is a list of lists. Write it as one string.")
    return item


def _letter(text: str, options: Sequence[str]) -> str:
    finder = ChoiceFinder(options[:26], plainly_equal)
    letter = (lone_letter(text) or "").upper()
    if letter and letter in finder.letters and (text.isupper() or text not in options):
        return letter
    if text in options[:26]:
        return finder.letters[options.index(text)]
    if found := finder.named(text) or letter_at(text, options):
        return found
    if (labelled := _LABELLED.fullmatch(text)) and finder.named(labelled[2]) == labelled[1].upper():
        return labelled[1].upper()
    raise GraftError(
        f"the gold {shown(text)} names no option. Write a letter from A to {finder.letters[-1]}, an option's "
        "text or its position from 0. If these are not options, pass --options-column none."
    )


def _split(text: str) -> Any:
    if (parsed := structure(text)) is not None:
        return parsed
    for separator in ("\n", "|", ";", ","):
        parts = [part.strip() for part in text.split(separator)]
        # Commas and semicolons also occur inside options, so they need labels to count.
        if text[0] != "[" and len(parts) > 1 and all(parts) and (separator in "\n|" or _unlabelled(parts)):
            return parts
    raise GraftError(f'cannot tell the options in {shown(text)} apart. Write a list such as ["3", "4"].')


def _by_label(value: Mapping[Any, Any]) -> Sequence[Any]:
    if isinstance(value.get("text"), list):
        return value["text"]
    by_letter = {str(label).strip("(). ").upper(): text for label, text in value.items()}
    if sorted(by_letter) != list(ascii_uppercase[: len(value)]):
        raise GraftError("the options are an object whose keys are not A, B, C and so on. Write a list.")
    return [by_letter[letter] for letter in sorted(by_letter)]


def _unlabelled(texts: Sequence[str]) -> list[str] | None:
    """Options without their own "A)", "B)", which the prompt would repeat."""
    matches = [match for text in texts if (match := _LABELLED.fullmatch(text))]
    labels = "".join(match[1].upper() for match in matches)
    return [match[2] for match in matches] if labels == ascii_uppercase[: max(len(texts), 2)] else None
