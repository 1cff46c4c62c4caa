"""Read answers that are several letters: the right options among many, or things put in order."""

import re
from collections.abc import Callable, Sequence

from graft.grading.find import reply
from graft.grading.find.choices import ChoiceFinder, plain
from graft.grading.notation.latex import normalise

_ONE = r"\(?[A-J]{1,10}\)?"
_LINK = r"(?:,? (?:and|&|or|then|→|->) |, ?|、|; | )"
_SELECTION = re.compile(
    rf"(?i:(?:both|options?|choices?|statements?) )?({_ONE}(?:{_LINK}{_ONE}){{0,9}})"
    r"(?=\.?$| only\b|,? (?:because|since)\b| are (?:both |all )?(?:correct|true|right)\.?$)"
)
# "So the true statements are", "the order is"
_INTRODUCTION = re.compile(
    r"(?i)(?:(?:so|thus|hence|therefore),? )?"
    r"(?:only |the (?:only )?(?:(?:true|correct|right|valid) \w+|order|ranking) (?:is|are):? )?"
)


def selection(gold: str) -> str | None:
    """The letters of a gold such as `BD` or `B, D`, in its order."""
    letters = re.sub(", ?| ", "", plain(gold)) if len(gold) < 40 and not gold[-1].isdigit() else ""
    return letters if re.fullmatch("[A-J]{2,}", letters) and len(set(letters)) == len(letters) else None


class SelectionFinder(ChoiceFinder):
    """Gives the letters in alphabetical order or, if `ordered`, as they were written."""

    def __init__(self, options: Sequence[str], equal: Callable[[str, str], bool | None], ordered: bool = False) -> None:
        super().__init__(options, equal)
        self.ordered = ordered

    def field(self, value: str) -> str | None:
        if not (match := _SELECTION.match(plain(value[: reply.WINDOW]))):
            return super().field(value)
        letters = re.findall("[A-J]", match[1])
        # A hedge is no selection, and nor is a word such as ABBA.
        if " or " in match[1] or len(set(letters)) < len(letters):
            return match[1]
        return "".join(letters if self.ordered else sorted(letters))

    def boxed(self, contents: list[str]) -> str | None:
        joined = ", ".join(contents)
        return self.field(joined) if _SELECTION.match(plain(joined[: reply.WINDOW])) else normalise(joined)

    def implied(self, text: str) -> str | None:
        sentence = _INTRODUCTION.sub("", plain(reply.last_sentence(text) or ""), count=1)
        return self.field(sentence) if _SELECTION.match(sentence) else None
