"""The data behind the page's problem browser, within a budget of bytes."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import isnan
from typing import Any

from graft.analyses.causes.words import ADVICE
from graft.analyses.details import Chains, ProblemDetails
from graft.analyses.verdicts import VERDICTS
from graft.messages import with_options
from graft.records import Chain, Grade, Problem
from graft.report.chains import departure, status
from graft.report.markup import Formulas, answer_span, pieces
from graft.report.style import arm_colour
from graft.report.words import count, listed, percent

BUDGET = 10_000_000  # bytes; the figures and the rest stay well under 5 MB
MOST_CHARACTERS = 12_000  # of one question or chain
_ORDER = ("recovered", "unsolved", "solved", "incomplete")
_RATE_ENDS = {"rare": 0.05, "low": 0.2, "middle": 0.8, "high": 1}
# By the name in the URL: the label, the entry's key, and each choice's words.
FILTERS = {
    "verdict": ("Verdict", "verdict", {verdict: verdict for verdict in VERDICTS}),
    "cause": ("Cause", "cause", {cause: cause.replace("_", " ") for cause in ADVICE}),
    "rate": (
        "Success rate",
        "rate",
        {"rare": "up to 5%", "low": "5% to 20%", "middle": "20% to 80%", "high": "over 80%"},
    ),
    "twins": (
        "Twins",
        "fragility",
        {"any": "has twins", "holds": "not fragile", "fragile": "fragile"}
        | {"beyond": "more fragile than its samples", "luck": "no more fragile than its samples"},
    ),
    "grades": ("Source's grade", "grades", {"differ": "differs from graft's", "agree": "does not differ"}),
}


@dataclass(frozen=True)
class Browser:
    json: str  # safe inside a script element
    shown: int
    left_out: dict[str, int]  # by verdict


def collect(verdicts: Sequence[str], details_of: Callable[[int], ProblemDetails]) -> Browser:
    """Takes the verdicts in turn, so that a rare one is not crowded out."""
    queues = [[row for row, verdict in enumerate(verdicts) if verdict == name] for name in _ORDER]
    formulas, left_out, spent = Formulas(), Counter(verdicts), 0
    entries: dict[int, str] = {}
    sources: list[str] = []
    for row in (row for turn in zip_longest(*queues) for row in turn if row is not None):
        entry = _script_safe(_entry(details_of(row), verdicts[row], formulas))
        new = [_script_safe(item) for item in formulas.items[len(sources) :]]
        spent += sum(len(text.encode(errors="replace")) + 1 for text in (entry, *new))
        if spent > BUDGET:
            break
        entries[row] = entry
        sources += new
        left_out[verdicts[row]] -= 1
    rows = sorted(entries, key=lambda row: (_ORDER.index(verdicts[row]), row))
    data = f'{{"problems":[{",".join(entries[row] for row in rows)}],"formulas":[{",".join(sources)}]}}'
    return Browser(data, len(rows), dict(+left_out))


def _entry(details: ProblemDetails, verdict: str, formulas: Formulas) -> dict[str, Any]:
    own, *twins = (_wording(*member, formulas) for member in details.family)
    problem, chains, _ = details.family[0]
    tries = [(chain, grade) for chain, grade in chains if chain.arm in details.tries]
    facts = []
    if verdict == "unsolved":
        facts.append(
            f"Unsolved after {count(len(tries), 'try', 'tries')}. "
            f"Its sampling success rate is below {details.bound:.0%}, with 95% confidence."
        )
    elif verdict == "recovered":
        facts.append(f"Recovered by {listed([chain.arm for chain, grade in tries if grade and grade.correct])}.")
    if details.cause:
        facts.append("Cause: {}. {}".format(*ADVICE[details.cause]))
    if details.rate:
        facts.append("Success rate: about {} of samples (95% interval {} to {}).".format(*map(percent, details.rate)))
    fragility, said = _fragility(details)
    differing = sum(
        _differs(grade, theirs.get(chain.arm)) for _, some, theirs in details.family for chain, grade in some
    )
    return own | {
        "verdict": verdict,
        "facts": [*facts, *said, *[f"The source grades {count(differing, 'chain')} otherwise."] * bool(differing)],
        "gold": _value(problem.gold, formulas),
        "majority": details.majority and _value(details.majority, formulas),
        "cause": details.cause,
        "rate": details.rate and next(band for band, most in _RATE_ENDS.items() if details.rate[0] <= most),
        "fragility": fragility,
        "grades": "differ" if differing else "agree",
        "twins": twins,
    }


def _fragility(details: ProblemDetails) -> tuple[list[str], list[str]]:
    """The filters that it passes, and what to say."""
    ccd, misses, tags = details.ccd, details.misses, ["any"] * (len(details.family) > 1)
    if isnan(ccd):
        return tags, []
    if not details.fragile:
        return [*tags, "holds"], [f"Not fragile: {percent(ccd)} of its twins fail."]
    said = f"Fragile: {percent(ccd)} of its twins fail"
    if isnan(misses):
        return [*tags, "fragile"], [f"{said}."]
    if ccd <= misses + 1e-12:
        return [*tags, "fragile", "luck"], [
            f"{said}, but it is no more so than its own samples, of which {percent(misses)} miss."
        ]
    return [*tags, "fragile", "beyond"], [
        f"{said}, and {percent(misses)} of its own samples. So few may differ by luck."
    ]


def _wording(problem: Problem, chains: Chains, theirs: Mapping[str, bool], formulas: Formulas) -> dict[str, Any]:
    greedy = next((_clipped(chain.text) for chain, _ in chains if chain.arm == "greedy"), None)
    return {
        "id": problem.id,
        "rewrite": problem.rewrite,
        "question": pieces(_clipped(with_options(problem)), formulas),
        "chains": [_chain(chain, grade, greedy, theirs.get(chain.arm), formulas) for chain, grade in chains],
    }


def _chain(
    chain: Chain, grade: Grade | None, greedy: str | None, theirs: bool | None, formulas: Formulas
) -> dict[str, Any]:
    text = _clipped(chain.text)
    departs = None if greedy is None or chain.arm == "greedy" else departure(text, greedy)
    answer, differs = grade.answer if grade else None, _differs(grade, theirs)
    remarks = {
        "same as greedy": departs is not None and text == greedy,
        "read from the last sentence": grade and grade.source == "last_sentence",
        f"but the source calls it {'right' if theirs else 'wrong'}": differs,
    }
    return {
        "arm": chain.arm,
        "colour": arm_colour(chain.arm),
        "right": grade and grade.correct,
        "differs": int(differs),
        "status": ", ".join([status(chain, grade), *(remark for remark, holds in remarks.items() if holds)]),
        "answer": _value(answer, formulas) if answer else None,
        "text": pieces(text, formulas, departs, answer_span(text, answer, bool(grade and grade.source == "box"))),
    }


def _differs(grade: Grade | None, theirs: bool | None) -> bool:
    return bool(grade and {theirs, grade.correct} == {True, False})


def _value(value: str, formulas: Formulas) -> list[Any]:
    """Golds and answers are LaTeX with no delimiters."""
    is_latex = len(value) < 500 and "$" not in value and any(mark in value for mark in "\\^")
    return [formulas.number(value, value)] if is_latex else pieces(_clipped(value), formulas)


def _clipped(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    half, gone = MOST_CHARACTERS // 2, len(text) - MOST_CHARACTERS
    return f"{text[:half]}\n[… {gone:,} characters left out; graft show prints them …]\n{text[-half:]}"


def _script_safe(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
