"""Cut a sentence into stretches of mathematics, each with the words around it."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from graft.grading.notation.numerals import with_digit_bases


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COPULAS = _words("is are was were be equals equal totals totaling totalling get gives : leaving cost costs")
HEDGES = _words(
    "about approximately roughly around exactly just only simply indeed still therefore then now each "
    "definitely certainly clearly obviously surely precisely thus"
)
# A number after one of these is a given that the sentence repeats.
GIVENS = _words(
    "after before per than the twice every all these those his her their its first last next other from "
    "during within between among into step day week month year number no part case figure"
)
PREPOSITIONS = _words("of to by for at with in on over")
# "The square root of 5" is not 5.
_FUNCTIONS = _words(
    "root square cube half third quarter multiple factor divisor power log "
    "logarithm reciprocal inverse factorial sine cosine negative"
)
CLAUSES = _words("if since because when while after before given as once although assuming whereas unless")
_OPENERS = _words("so therefore thus hence and")
_RELATIVES = _words("that which where who whose such but")
LINKS = PREPOSITIONS | GIVENS | CLAUSES | _RELATIVES | COPULAS | _words("so or and not")

_DELIMITED = re.compile(r"\\\(.+?\\\)|\\\[.+?\\\]|\$\$.+?\$\$|(?<!\\)\$(?:[^$\\]|\\.)+\$(?!\d)")
_PROSE = re.compile(r"(?<![\\{\w])[a-z]{2,} ")
_TEXT = re.compile(r"\\(?:text\w*|mbox|mathrm)\{[^{}]*\}")
_MATHY = re.compile(r"[\d\\=+^<>≤≥≠≈×÷±π√∞½⅓⅔¼¾\0]|^[-−–*/]$|^(?:pi|sqrt|sin|cos|tan|log|ln)(?![a-z])|\binf\b|\babs\(")
_HAS_VALUE = re.compile(r"[\dπ∞½⅓⅔¼¾\0]|\b(?:pi|inf)\b|\babs\(|\\|[a-z] ?[-+^/] ?[a-z]")
VARIABLE = re.compile(r"(?<![A-Za-z\\])[A-Za-z](?![A-Za-z])")
_OPERATORS = {
    "plus": "+", "minus": "-", "times": "*", "multiplied by": "*", "divided by": "/", "over": "/",
    "out of": "/", "to the power of": "^", "equals": "=",
}  # fmt: skip
_OPERATOR = re.compile(rf" (?<=\d )({'|'.join(_OPERATORS)}) (?=\$?\d)")
# Each rule begins with text that any match of it holds, which is much quicker to look for.
_SPOKEN = [
    (re.compile(hint), re.compile(pattern), replacement)
    for hint, pattern, replacement in (
        ("x", r"(?<=\d)x(?=\$?\d)", " x "),
        ("!", r"(?<![\d.])(\d{3,}|2[1-9]|[3-9]\d)!$", r"\1"),  # too large to be meant as a factorial
        ("negative|minus", r"\b(?:negative|minus) (?=\d)", "-"),
        ("point", r"(?<=\d) point (?=\d)", "."),
        (":", r"(?<=\d) : (?=\d)", ":"),
        ("base", r"(?<=\d) \(?(?:in )?base (\d+)\)?", r"_\1"),
        ("root", r"\b(?:(?:the )?square root of|root) (\d+)(?=\W*$)", r"\\sqrt{\1}"),
        ("US|Rs", r"\b(?:US|USD ?)(?=\$)|\bRs\.? ?(?=\d)", ""),
        ("[-–—=]", r"(?<=\d)-(?=[a-z]{3})|(?<=[a-z]{2})(?==)|—(?=[a-z])| [-–—] (?=(?:the|an?|this|that|it) )", " "),
        (":", r"(?<=[A-Za-z*]):", " : "),
        (";", r"(?<!\\); ", " while "),
    )
]
_NOISE = re.compile(r"<<[^<>]*>>|[`\"“”]|</?\w+>")
_DENIED = re.compile(
    r"(?:(?:is|was) (?:not|wrong|incorrect|too|impossible)|isn't|(?:does not|doesn't|did not) (?:work|fit"
    r"|satisfy)|fails)\b"
)


@dataclass
class Stretch:
    """Consecutive tokens of mathematics, with the words on either side."""

    tokens: list[str]
    before: list[str]
    after: list[str] = field(default_factory=list)
    aside: bool = False  # it stands in a subordinate clause
    bold: bool = False
    remark: bool = False  # it stands in brackets, after what it explains

    @property
    def text(self) -> str:
        text = " ".join(self.tokens).replace("\1", " ").replace("\0", "").strip(" ,;:")
        # The bracket of "(or 6)" opened among the words.
        return text[:-1] if text.endswith(")") and "(" not in text and "[" not in text else text

    @property
    def denied(self) -> bool:
        """Whether it is denied, as in "it is not 5", but not in "the number who did not come is 5"."""
        negated = any(word in ("not", "never") or word.endswith("n't") for word in self.before[-3:])
        return (negated and self.before[-1] not in COPULAS) or bool(_DENIED.match(" ".join(self.after[:4])))

    @property
    def computed(self) -> bool:
        """Whether the stretch ends a calculation, unlike a condition such as `a + b = 7`."""
        left, equals, _ = self.text.rpartition("=")
        return bool(equals) and not VARIABLE.search(re.sub(r"\bx (?=\$?\d)", "", left.rpartition("=")[2]))

    @property
    def cue(self) -> str:
        """The word before the stretch."""
        words = [word for word in self.before[-4:] if word not in HEDGES]
        if words[-2:] in (["total", "of"], ["equal", "to"], ["comes", "to"], ["up", "to"], ["out", "to"]):
            return "is"
        if words[-1:] == ["of"] and not _FUNCTIONS.isdisjoint(words[-2:]):
            return "the"
        if words and words[-1].endswith("'s") and words[-1] not in ("it's", "that's", "there's", "he's", "she's"):
            return "the"
        if words[-2:-1] == ["to"]:  # "takes 6 hours to paint 2 walls"
            return "to do"
        if words[-1:] == ["of"] and not {"a", "an"}.isdisjoint(words):  # "makes a profit of $5"
            return "has"
        return words[-1] if words else ""


def _protect(match: re.Match[str]) -> str:
    """Make delimited mathematics one token. Two prices with words between them are not mathematics."""
    span = match[0]
    if span[0] == "$" and span[1] != "$" and span[1].isdigit() and _PROSE.search(_TEXT.sub("", span)):
        return span
    inner = span[2:-2] if span[0] == "\\" or span[1] == "$" else span[1:-1]
    inner = re.sub(r"\\(?:begin|end)\{align\w*\*?\}|&(?= ?=)", "", inner)
    return "\0" + inner.strip().rstrip(".").replace(" ", "\1")


def _tokens(sentence: str) -> list[str]:
    text = _DELIMITED.sub(_protect, _NOISE.sub("", with_digit_bases(sentence)))
    text = _TEXT.sub(lambda match: match[0].replace(" ", "\1"), text)
    text = _OPERATOR.sub(lambda match: f" {_OPERATORS[match[1]]} ", text)
    for hint, pattern, replacement in _SPOKEN:
        if hint.search(text):
            text = pattern.sub(replacement, text)
    return text.rstrip(". ").split()


@lru_cache(maxsize=8192)
def _is_math_alone(token: str) -> bool | None:
    """None for letters that may be a variable."""
    if _MATHY.search(token):
        return token[0] == "\0" or not re.match(r"(?!sqrt|sin|cos|tan|log)[A-Za-z]{3,}[-\d]*$|#", token)
    if not re.fullmatch(r"[(\[-]?(?:[A-Za-z]{1,2}|[A-Z]{3})(?:[/*-][a-z])?[)\]]?|\$", token) or token in LINKS:
        return False
    return None


def _is_math(tokens: list[str], at: int) -> bool:
    token = tokens[at].strip("*,.;") or tokens[at]
    if (known := _is_math_alone(token)) is not None:
        return known
    # A letter is a variable only beside an operator; "3 x 4" counts.
    previous, following = tokens[at - 1] if at else " ", tokens[at + 1] if at + 1 < len(tokens) else " "
    if token in ("x", "$") and following.lstrip("$")[:1].isdigit():
        return True
    return previous in tuple("=+-*/<>≤≥") or following[0] in "=+<>≤≥≈^" or following in tuple("-*/")


def find_stretches(sentence: str) -> list[Stretch]:
    """The stretches that hold a value, in order. \\0 marks delimited mathematics, and \\1 a space inside it."""
    tokens = _tokens(sentence)
    stretches: list[Stretch] = []
    words: list[str] = []
    leading = trailing = bold = joined = False
    for at, token in enumerate(tokens):
        was_bold = bold
        edges = token.startswith("**") + token.rstrip(",.;").endswith("**") - (token == "**") if "*" in token else 0
        bold ^= edges == 1
        word = token.strip("*,.;()").lower()
        # "12 (5 + 7)" explains the 12.
        remark = token[0] == "(" and bool(stretches) and (not joined or tokens[at - 1][-1] in "0123456789%*")
        remark = remark and not (joined and tokens[at - 1] == "*") and words[-1:] not in (["is"], ["and"], ["or"])
        trailing |= remark
        if token != "**" and _is_math(tokens, at):
            if remark or not joined:
                before, words = words, []
                stretches.append(Stretch([], before, words, leading or trailing, was_bold or edges > 0, remark))
            stretches[-1].tokens.append(
                re.sub(r"^\*+(?=[^*])|(?<=[^*])\*+(?=[,.;]?$)", "", token) if "*" in token else token
            )
            joined = not (leading and token.endswith(","))
        elif word:
            leading |= word in CLAUSES and not stretches and _OPENERS.issuperset(words)
            trailing |= not leading and bool(stretches) and (word in CLAUSES or word in _RELATIVES)
            words.append(token.strip("*,.;()") if len(word) == 1 and word not in "ai" else word)
            joined = False
        if leading and (token.endswith(",") or word == "then"):
            leading = False
    if leading:  # the opening clause had no comma to end it, so only a calculation can stand out
        stretches = [stretch for stretch in stretches if stretch.computed]
    return [stretch for stretch in stretches if _HAS_VALUE.search(" ".join(stretch.tokens))]
