"""Tell text from mathematics. Text is compared character by character, and never by algebra."""

import re

from graft.grading.notation.units import is_word

_RUN = re.compile(r"(?<![A-Za-z\\])[A-Za-z]+")
_LETTERS = re.compile(r"[^\W\d_](?: ?[^\W\d_])+")
_CODE = re.compile(r"(?=.*[^\W\d_]\d)[^\W_]+")  # no product has a digit after a letter, as H2O has
_FONT = re.compile(r"\\(?:text|math)\w{0,6}\{(.*)\}")
_BRACKET_DRESS = re.compile(r"\\(?:left|right|[,; ]|(?=[{}]))|[\s$*`'\"]")


def is_prose(text: str) -> bool:
    """Whether normalised text holds a word."""
    return any(map(is_word, _RUN.findall(re.sub(r"\\(?:begin|end|mathbb)\{\w+\}", "", text))))


def is_string(text: str) -> bool:
    """Whether normalised text is letters with no operator, or a code of letters and digits."""
    return bool(_LETTERS.fullmatch(text) or _CODE.fullmatch(text))


def phrase(text: str) -> str:
    """Text without its case, its article and the gaps between its words."""
    return re.sub(r"^(?:an?|the) (?=\w\w)|[,;.]? |['-]", "", text.lower())


def brackets(answer: str) -> str | None:
    """The brackets of an answer that holds nothing else."""
    text = answer.strip().strip("$").removesuffix(".")
    if font := _FONT.fullmatch(text):
        text = font[1]
    text = _BRACKET_DRESS.sub("", text)
    return text if text and not text.strip("()[]{}<>") else None
