"""Read the value that a sentence gives. Nothing here sees the gold."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from graft.grading.find.stretches import (
    CLAUSES,
    COPULAS,
    GIVENS,
    HEDGES,
    LINKS,
    PREPOSITIONS,
    VARIABLE,
    Stretch,
    find_stretches,
)
from graft.grading.notation.latex import normalise
from graft.grading.notation.numerals import with_digits
from graft.grading.notation.shapes import is_name, result_of
from graft.grading.notation.units import LETTER_UNITS, SCALES, is_word, unit_name

_VALUE_WORD = re.compile(
    r"percent|square|sq|cubic|squared|cubed|factorial|[ap]\.?m|o'clock|mph|kph|m/s|per|celsius|fahrenheit"
)
_BOUND = GIVENS | PREPOSITIONS | {"to do"}
_GOES_ON = re.compile(r"[-+*/×=]|x \$?\d")
# Words after a number that make it part of something else.
_CHANGES = re.compile(
    r"\band a half|^(?:\w+ )?or (?:more|less|fewer|so)\b|^(?:to the (?:\w+ )?power|below zero|remainder|root)"
    r"|^(?:plus|minus|divided by|multiplied by) \w+|^of an? (?:dozen|hundred|thousand|\w+illion)\b"
)
_CONSEQUENCE = re.compile(
    r"(?i)(?:[,;]| and) (?:thus|therefore|hence|which means|meaning)\b|,? so (?!that (?!is|means)|far"
    r"|many|much)"
    r"|,? (?:giving|leaving) (?=(?:him|her|them|us) .*\d)"
)
_UNDECIDED = re.compile(
    r"(?i)^\W*(?:(?:now|so|but|then|ok|or),? )?(?:let\b|try\b|next\b|first,|suppose|assume|check|wait"
    r"|maybe|perhaps"
    r"|(?:we (?:need|want|must|know|are given|will|can start)|i (?:need|will)|recall|note\b|remember|consider"
    r"|add|subtract|multiply|divide|find|calculate)\b(?!.*=)|we (?:need|want) to (?:find|calculate"
    r"|determine))"
    r"|\b(?=[cuindmw])(?:(?:cannot|can't|unable to|impossible to|not possible to) (?:be )?(?:determin|find|solv|answer"
    r"|say|tell|finish|comput|calculat)"
    r"|not (?:enough|sure)\b|don't know\b|do not know\b|contradict|(?:might|would say)\b)"
    r"|\b(?:(?:it|this|that|answer) (?:may|could) be|(?:I|my|a) (?:\w+ )?guess)\b"
    r"|\\boxed|\?\W*$"
)
_ENDS_LABEL = LINKS | HEDGES
# In "she has 12 left", the word belongs to the sentence and not to the value.
_OF_THE_SENTENCE = re.compile(r"left|remain\w*|needed|required|available|here|there|today|yesterday|\w{4,}ly")
_MONTH = re.compile(r"january|february|march|april|may|june|july|august|september|october|november|december")


class ProseRules(NamedTuple):
    """What the question and the gold's kind say about how to read a sentence."""

    is_echo: Callable[[str], bool]
    qualified: bool  # whether the words after a value are part of it


def _bears_on_value(word: str) -> bool:
    unit = word != "in" and unit_name(word.split("/")[0].rstrip("²³"))
    return bool(unit or word in SCALES or _VALUE_WORD.fullmatch(word))


def _qualifiers(stretch: Stretch, skipped: int) -> list[str]:
    """The words that say what a value counts, after those of its unit."""
    months = list(filter(_MONTH.fullmatch, stretch.before[-1:]))  # "May 5" is "5 May"
    following = [] if stretch.tokens[-1].endswith(",") else stretch.after[skipped : skipped + 3]
    words = list(takewhile(lambda word: word in ("of", "per") or word not in _ENDS_LABEL, following))
    if len(stretch.after) == skipped + len(words) + 1 and stretch.after[-1] in ("before", "after"):
        words.append(stretch.after[-1])  # with nothing after it, it opens no clause
    if stretch.before:
        words = [word for word in words if not _OF_THE_SENTENCE.fullmatch(word)]
    return [*months, *(word for word in words if is_word(word))]


def _with_unit(stretch: Stretch, reading: ProseRules) -> str:
    """The stretch and the words after it that bear on its value."""
    kept = []
    for word in stretch.after[:4] if not stretch.tokens[-1].endswith(",") else ():
        if word in LETTER_UNITS:
            kept.append(rf"\text{{{word}}}")
        elif _bears_on_value(word) or (not kept and re.fullmatch("[b-zB-HJ-Z]", word)):
            kept.append(word)
        else:
            break
    if kept[-1:] == ["per"]:
        kept.pop()
    change = _CHANGES.search(" ".join(stretch.after[:5]))
    if change:
        kept.append(change[0])
    elif reading.qualified:
        kept += _qualifiers(stretch, len(kept))
    return " ".join([stretch.text, *kept])


def _continues(stretch: Stretch, following: Stretch) -> bool:
    """Whether two stretches are one answer: "2 or 5", "2 hours and 30 minutes", "5 to 7"."""
    words = stretch.after
    if following.before is words and (words[:1] == ["or"] or words[-1:] == ["or"]):
        return True
    if (
        following.before is not words
        or following.aside != stretch.aside
        or following.computed
        or stretch.bold > following.bold
    ):
        return False
    if "or" in words[:3]:
        return len(words) <= 6
    if words in (["and"], ["to"]):
        return True
    labels = words[:-1] if words[-1:] == ["and"] else words
    return (
        0 < len(labels) <= 2
        and LINKS.isdisjoint(labels)
        and (labels != words or all(unit_name(word) or word in SCALES for word in words))
    )


def _value(stretches: list[Stretch], at: int, reading: ProseRules) -> str | None:
    """The answer that starts at a stretch, carried to the end of its sum, list or compound."""
    stretch = stretches[at]
    if stretch.denied or (stretch.after[:1] == ["if"] and any("otherwise" in other.after for other in stretches)):
        return None
    for later in range(at + 1, len(stretches)):
        # "5 apples + 7 apples = 12 apples"
        if not _GOES_ON.match(stretches[later].text) or len(stretches[later].before) > 3:
            break
        if "=" in stretches[later].text:
            return _value(stretches, later, reading)
        if later + 1 == len(stretches):
            return None
    text = _with_unit(stretch, reading)
    sides = text.split("=")
    if len(sides) > 1 and not re.search(r", |\bor\b|\band\b", text.partition("=")[2]):
        left = normalise(sides[0])
        algebraic = len(sides) == 2 and (is_name(left) or VARIABLE.search(left))
        if not algebraic or (_GOES_ON.match(stretch.text) and stretch.text[0] != "-"):
            # The 2 of "the cost on day 2 = 3 + 4" is no result.
            labelled = stretch.cue not in COPULAS and not {"so", "thus", "therefore", "hence", ","}.issuperset(
                stretch.before
            )
            text = result_of(sides[1:] if labelled else sides).strip()
    if rounded := re.search(r"(?:≈|\\approx) ?([^.≈]+)$", text):
        text = rounded[1]
    if at + 1 < len(stretches) and _continues(stretch, stretches[at + 1]):
        link = next((word for word in ("or", "and", "to") if word in stretch.after), "")
        rest = _value(stretches, at + 1, reading) if at < 12 else None
        return " ".join(filter(None, (text, link, rest)))
    return text or None


def leading_value(sentence: str, reading: ProseRules) -> tuple[str, int] | None:
    """The value that a sentence opens with, and how many words follow it."""
    if not re.search(r"\d", sentence.partition(" (")[0]):
        sentence = with_digits(sentence)
    stretches = find_stretches(sentence)
    if not stretches or not HEDGES.union(("either", "equal", "to", ":")).issuperset(stretches[0].before):
        return None
    if len(stretches) > 1 and stretches[0].after in (["more", "than"], ["less", "than"], ["times", "the"], ["of"]):
        return None
    value = _value(stretches, 0, reading)
    return (value, sum(len(stretch.after) for stretch in stretches)) if value else None


def _reason(stretches: list[Stretch], at: int) -> bool:
    reasons = {"because", "since", "as", "given"}
    return stretches[at].remark or any(reasons.intersection(stretch.before) for stretch in stretches[1 : at + 1])


def _ranks(stretches: list[Stretch]) -> Iterator[list[int]]:
    """The stretches that may be a sentence's conclusion, the likeliest kind first."""
    heads = {
        at: stretch
        for at, stretch in enumerate(stretches)
        if not (at and _continues(stretches[at - 1], stretch))
        and (stretch.cue in COPULAS or not re.fullmatch(r"[A-Za-z]|\d+(?:st|nd|rd|th)", stretch.text))
    }
    yield [at for at, stretch in heads.items() if stretch.bold]

    main = {at: stretch for at, stretch in heads.items() if not stretch.aside}
    free = [at for at, stretch in main.items() if stretch.cue not in _BOUND]
    equated = [at for at, stretch in main.items() if stretch.cue in COPULAS or (at in free and "=" in stretch.text)]
    # A calculation's result outranks the values before it, unless it is offered as their reason.
    results = [
        at
        for at, stretch in heads.items()
        if stretch.computed and not (stretch.aside and main and _reason(stretches, at))
    ]
    if results and results[-1] >= max(main if stretches[results[-1]].aside else equated, default=0):
        yield results[-1:]
    # "Bo is 4 and Al is 6" has two conclusions.
    yield equated if any("and" in stretches[at].before for at in equated[1:]) else equated[-1:]
    yield free
    if stretches and CLAUSES.isdisjoint(stretches[0].before[:2]):
        yield [at for at, stretch in heads.items() if stretch.cue in COPULAS][-1:]

    affirmed = {at: stretch for at, stretch in main.items() if {"no", "none", "not"}.isdisjoint(stretch.before)}
    yield [at for at, stretch in affirmed.items() if "=" in stretch.text]
    yield [at for at, stretch in affirmed.items() if stretch.cue == "to do"][:1]
    yield [at for at, stretch in affirmed.items() if stretch.cue in PREPOSITIONS]


def sentence_value(sentence: str, reading: ProseRules) -> str | None:
    """The one value that a sentence concludes with; None if it has none, or several that rank alike."""
    if _UNDECIDED.search(sentence):
        return None
    conclusion = _CONSEQUENCE.split(sentence)[-1]
    if not re.search(r"\d", conclusion):
        conclusion = re.sub(r"(?i)\b(?:(?:each|no|the|this|that|which) one|one of)\b", "it", conclusion)
    stretches = find_stretches(conclusion if re.search(r"\d", conclusion) else with_digits(conclusion))
    if len(stretches) > 1 and stretches[1].cue in COPULAS and reading.is_echo(stretches[0].text):
        # In "73 + 57 is a sum that equals 130", the rest of the sentence gives the result.
        stretches = [replace(stretch, aside=False) for stretch in stretches[1:]]
    best = next((rank for rank in _ranks(stretches) if rank), [])
    return _value(stretches, best[0], reading) if len(best) == 1 else None
