"""Read answers to questions with several right options, as their letters in alphabetical order."""

import re

from graft.grading.find import reply
from graft.grading.find.choices import ChoiceFinder, plain
from graft.grading.notation.latex import normalise

_ONE = r"\(?[A-J]{1,10}\)?"
_LINK = r"(?:,? (?:and|&|or) |, ?|、|; | )"
_SELECTION = re.compile(
    rf"(?i:(?:both|options?|choices?|statements?) )?({_ONE}(?:{_LINK}{_ONE}){{0,9}})"
    r"(?=\.?$| only\b|,? (?:because|since)\b| are (?:both |all )?(?:correct|true|right)\.?$)"
)


def selection(gold: str) -> str | None:
    """The letters of a gold such as `BD` or `B, D`. Letters out of order spell something else, such as a ranking."""
    letters = re.sub(", ?", "", plain(gold)) if len(gold) < 40 and not gold[-1].isdigit() else ""
    return letters if re.fullmatch("[A-J]{2,}", letters) and list(letters) == sorted(set(letters)) else None


class SelectionFinder(ChoiceFinder):
    def field(self, value: str) -> str | None:
        if not (match := _SELECTION.match(plain(value[: reply.WINDOW]))):
            return super().field(value)
        letters = re.findall("[A-J]", match[1])
        # A hedge is no selection, and nor is a word such as ABBA.
        return match[1] if " or " in match[1] or len(set(letters)) < len(letters) else "".join(sorted(letters))

    def boxed(self, contents: list[str]) -> str | None:
        joined = ", ".join(contents)
        return self.field(joined) if _SELECTION.match(plain(joined[: reply.WINDOW])) else normalise(joined)

    def implied(self, text: str) -> str | None:
        sentence = plain(reply.last_sentence(text) or "")
        return self.field(sentence) if _SELECTION.match(sentence) else None
