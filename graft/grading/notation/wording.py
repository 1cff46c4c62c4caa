"""Split off the words that come with an answer and leave its value alone."""

import re
from typing import NamedTuple

_VERDICT = re.compile(r"(?i)(yes|no|true|false)(?: ?[.!]?$| ?[,.:;!(]| ?[-–—] |—| (?=because|since|such ))")
_RESERVATION = re.compile(
    r"(?i)\b(?:if|unless|when|only|but|provided|except|depend\w*|maybe|perhaps|sometimes|wait|actually|let"
    r"|yes|(?:or|and) (?:no|true|false))\b|\b(?:no|true|false)\W{0,3}$|\bno,|\?"
)

_INTRODUCTION = re.compile(r"(?i)(?:the|all|only) (?:[a-z]{1,14} ){1,8}?(?:is|are):? (?![a-z]{3})")
_CONTRARY = re.compile(r"(?i)\b(?:not?|non\w+|never|cannot|except\w*|exclu\w+|impossible|wrong|in(?:correct|valid))\b")

_DOMAINS = {
    "R": "real", "Z": "integer", "N": "natural", "Q": "rational", "C": "complex",
    "real": "real", "integer": "integer", "natural": "natural", "rational": "rational", "complex": "complex",
}  # fmt: skip
_DOMAIN = re.compile(r"\{([RZNQC])\}|\b(real|integer|natural|rational|complex)")
_POSITIVE = re.compile(r"positive|\+|> ?0")
_SET = r"\\mathbb ?\{[RZNQC]\}(?:[\^_] ?(?:\+|\{ ?(?:\+|> ?0) ?\}))?"
_KIND = r"(?:arbitrary|fixed|positive|(?:real|integer|natural|rational|complex|number|constant|value)s?)"
_LETTERS = r"[A-Za-z]\b(?:(?: ?, ?| and )[A-Za-z]\b(?! ?[(=])){0,3}"
_ENDS = r"(?= ?(?:$|[,;.]|(?:and|or|for|where|with)\b|\\forall))"
# "for all real x", "\forall x \in \mathbb{R}", "where c is a constant", ", c \in \mathbb{Z}"
_QUALIFIER = re.compile(
    r"[,;]? ?(?P<open>\( ?)?"
    rf"(?:(?:\\forall|\bfor(?: (?:all|any|every|each|some|an?))?|\bwhere|\bwith) (?:{_KIND} ){{0,3}}"
    rf"|(?<=[,;( ])(?<![-+=/] )(?={_LETTERS} ?\\in ?\\mathbb))"
    rf"(?P<letters>{_LETTERS})(?: ?(?:\\in|in) ?{_SET}|(?: is| are)?(?: an?| any| some)?(?: {_KIND}){{1,3}})?"
    rf"(?(open) ?\)){_ENDS}"
)
# "all integers n with n \ge 6", "all real x > 0"
_RANGE = re.compile(
    rf"(?i:(?:for )?(?:all|any|every) )(?:{_KIND} ){{0,3}}"
    r"(?:(?P<letters>[a-z]) (?:with|such that|satisfying|where) |(?=[a-z] ?(?:[<>]|\\[lgn]e\b)))"
)


class Worded(NamedTuple):
    """An answer without its words, and the kind of number that they say each letter is."""

    text: str
    domains: dict[str, str]
    subject: tuple[str, ...] = ()  # the "least value" of "The least value is 5"


def verdict(text: str) -> str | None:
    """The yes, no, true or false that opens `text`, unless what follows sets a condition or takes it back."""
    match = _VERDICT.match(text)
    return match[1] if match and not _RESERVATION.search(text, match.end()) else None


def _domain(words: str) -> str | None:
    if not (match := _DOMAIN.search(words)):
        return None
    name = _DOMAINS[match[1] or match[2]]
    if _POSITIVE.search(words):
        return "natural" if name in ("integer", "natural") else f"positive {name}"
    return name


def worded(text: str) -> Worded:
    """Split normalised text. A condition such as "for odd n" or "for x > 0" is part of the answer, and stays."""
    domains: dict[str, str] = {}
    if " " not in text:
        return Worded(text, domains)
    subject: tuple[str, ...] = ()
    if (match := _INTRODUCTION.match(text)) and not _CONTRARY.search(match[0]):
        subject = tuple(match[0].lower().split()[1:-1])
        text = text[match.end() :]
    if match := _RANGE.match(text):
        text = text[match.end() :]
        if domain := _domain(match[0]):
            domains[match["letters"] or text[0]] = domain

    def dropped(match: re.Match[str]) -> str:
        before, letters = match.string[: match.start()], re.findall(r"\b[A-Za-z]\b", match["letters"])
        # It must speak of a formula's own letters, and "f(x) = 0 for some x" defines no function.
        used = set(re.sub(r"\\[A-Za-z]+|[a-z]{4,}", "", before)).issuperset(letters)
        partial = f"({letters[0]})" in before and re.search(r"\bfor (?!all|any|every|each|[a-z] ?\\in)", match[0])
        if not used or partial or before.endswith(("and", "or")):
            return match[0]
        if "=" not in before and re.search(r"[<>]|\\[lgn]e\b", before) and "\\in" not in match[0]:
            return match[0]
        if domain := _domain(match[0]):
            domains.update(dict.fromkeys(letters, domain))
        return ""

    if re.search(r"for|where|with|\\mathbb", text):
        text = _QUALIFIER.sub(dropped, text)
    return Worded(text.strip(), domains, subject)
