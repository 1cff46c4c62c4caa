"""Read the value that a sentence gives. Nothing here sees the gold."""

import re
from collections.abc import Iterator

from graft.grading.notation import normalise
from graft.grading.numerals import with_digits
from graft.grading.runs import CLAUSES, COPULAS, GIVENS, HEDGES, LINKS, PREPOSITIONS, VARIABLE, Run, find_runs
from graft.grading.shapes import is_name, result_of
from graft.grading.units import LETTER_UNITS, SCALES, unit_name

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
    r"|\\boxed|\?\W*$"
)


def _bears_on_value(word: str) -> bool:
    unit = word != "in" and unit_name(word.split("/")[0].rstrip("²³"))
    return bool(unit or word in SCALES or _VALUE_WORD.fullmatch(word))


def _with_unit(run: Run) -> str:
    """The run and the words after it that bear on its value."""
    kept = []
    for word in run.after[:4] if not run.tokens[-1].endswith(",") else ():
        if word in LETTER_UNITS:
            kept.append(rf"\text{{{word}}}")
        elif _bears_on_value(word) or (not kept and re.fullmatch("[b-zB-HJ-Z]", word)):
            kept.append(word)
        else:
            break
    if kept[-1:] == ["per"]:
        kept.pop()
    change = _CHANGES.search(" ".join(run.after[:5]))
    return " ".join([run.text, *kept, *([change[0]] if change else [])])


def _continues(run: Run, following: Run) -> bool:
    """Whether two runs are one answer: "2 or 5", "2 hours and 30 minutes", "5 to 7"."""
    words = run.after
    if following.before is words and (words[:1] == ["or"] or words[-1:] == ["or"]):
        return True
    if following.before is not words or following.aside != run.aside or following.computed or run.bold > following.bold:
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


def _value(runs: list[Run], at: int) -> str | None:
    """The answer that starts at a run, carried to the end of its sum, list or compound."""
    run = runs[at]
    if run.denied or (run.after[:1] == ["if"] and any("otherwise" in other.after for other in runs)):
        return None
    for later in range(at + 1, len(runs)):
        # "5 apples + 7 apples = 12 apples"
        if not _GOES_ON.match(runs[later].text) or len(runs[later].before) > 3:
            break
        if "=" in runs[later].text:
            return _value(runs, later)
        if later + 1 == len(runs):
            return None
    text = _with_unit(run)
    sides = text.split("=")
    if len(sides) > 1 and not re.search(r", |\bor\b|\band\b", text.partition("=")[2]):
        left = normalise(sides[0])
        algebraic = len(sides) == 2 and (is_name(left) or VARIABLE.search(left))
        if not algebraic or (_GOES_ON.match(run.text) and run.text[0] != "-"):
            # The 2 of "the cost on day 2 = 3 + 4" is no result.
            labelled = run.cue not in COPULAS and not {"so", "thus", "therefore", "hence", ","}.issuperset(run.before)
            text = result_of(sides[1:] if labelled else sides).strip()
    if rounded := re.search(r"(?:≈|\\approx) ?([^.≈]+)$", text):
        text = rounded[1]
    if at + 1 < len(runs) and _continues(run, runs[at + 1]):
        link = next((word for word in ("or", "and", "to") if word in run.after), "")
        rest = _value(runs, at + 1) if at < 12 else None
        return " ".join(filter(None, (text, link, rest)))
    return text or None


def leading_value(sentence: str) -> tuple[str, int] | None:
    """The value that a sentence opens with, and how many words follow it."""
    if not re.search(r"\d", sentence.partition(" (")[0]):
        sentence = with_digits(sentence)
    runs = find_runs(sentence)
    if not runs or not HEDGES.union(("either", "equal", "to", ":")).issuperset(runs[0].before):
        return None
    if len(runs) > 1 and runs[0].after in (["more", "than"], ["less", "than"], ["times", "the"], ["of"]):
        return None
    value = _value(runs, 0)
    return (value, sum(len(run.after) for run in runs)) if value else None


def _reason(runs: list[Run], at: int) -> bool:
    reasons = {"because", "since", "as", "given"}
    return runs[at].remark or any(reasons.intersection(run.before) for run in runs[1 : at + 1])


def _ranks(runs: list[Run]) -> Iterator[list[int]]:
    """The runs that may be a sentence's conclusion, the likeliest kind first."""
    heads = {
        at: run
        for at, run in enumerate(runs)
        if not (at and _continues(runs[at - 1], run))
        and (run.cue in COPULAS or not re.fullmatch(r"[A-Za-z]|\d+(?:st|nd|rd|th)", run.text))
    }
    yield [at for at, run in heads.items() if run.bold]

    main = {at: run for at, run in heads.items() if not run.aside}
    free = [at for at, run in main.items() if run.cue not in _BOUND]
    equated = [at for at, run in main.items() if run.cue in COPULAS or (at in free and "=" in run.text)]
    # A calculation's result outranks the values before it, unless it is offered as their reason.
    results = [at for at, run in heads.items() if run.computed and not (run.aside and main and _reason(runs, at))]
    if results and results[-1] >= max(main if runs[results[-1]].aside else equated, default=0):
        yield results[-1:]
    # "Bo is 4 and Al is 6" has two conclusions.
    yield equated if any("and" in runs[at].before for at in equated[1:]) else equated[-1:]
    yield free
    if runs and CLAUSES.isdisjoint(runs[0].before[:2]):
        yield [at for at, run in heads.items() if run.cue in COPULAS][-1:]

    affirmed = {at: run for at, run in main.items() if {"no", "none", "not"}.isdisjoint(run.before)}
    yield [at for at, run in affirmed.items() if "=" in run.text]
    yield [at for at, run in affirmed.items() if run.cue == "to do"][:1]
    yield [at for at, run in affirmed.items() if run.cue in PREPOSITIONS]


def sentence_value(sentence: str) -> str | None:
    """The one value that a sentence concludes with; None if it has none, or several that rank alike."""
    if _UNDECIDED.search(sentence):
        return None
    conclusion = _CONSEQUENCE.split(sentence)[-1]
    if not re.search(r"\d", conclusion):
        conclusion = re.sub(r"(?i)\b(?:(?:each|no|the|this|that|which) one|one of)\b", "it", conclusion)
    runs = find_runs(conclusion if re.search(r"\d", conclusion) else with_digits(conclusion))
    best = next((rank for rank in _ranks(runs) if rank), [])
    return _value(runs, best[0]) if len(best) == 1 else None
