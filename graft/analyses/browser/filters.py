"""The filters of the page's list, and their words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graft.analyses.causes.numbers import CAUSES
from graft.analyses.verdicts import VERDICTS
from graft.arms.base import Arm


class Filter(NamedTuple):
    name: str  # in the URL, and among an entry's `tags`
    label: str
    choices: Mapping[str, str]  # each value's words


_FATES = {
    "solved-later": "zero at first, solved later",
    "never-solved": "never solved",
    "solved-at-first": "solved at its first visit",
    "zero-again": "solved once, zero at its last visit",
    "improved": "improved",
    "forgotten": "forgotten",
}
_RATES = {"rare": "up to 5%", "low": "5% to 20%", "middle": "20% to 80%", "high": "over 80%"}
_TWINS = {
    "any": "has twins",
    "holds": "not fragile",
    "fragile": "fragile",
    "beyond": "more fragile than its samples",
    "luck": "no more fragile than its samples",
}


def offered(counts: Mapping[str, Counter[str]], tries: Sequence[Arm]) -> list[Filter]:
    """Gives the filters and choices that some problem passes, each choice with its number of problems."""
    filters = [
        Filter("fate", "In training", _FATES),
        Filter("verdict", "Verdict", {verdict: verdict for verdict in VERDICTS}),
        Filter("arm", "Recovered by", {arm.name: arm.name for arm in tries}),
        Filter("cause", "Cause", {cause: cause.replace("_", " ") for cause in CAUSES}),
        Filter("rate", "Success rate", _RATES),
        Filter("twins", "Twins", _TWINS),
        Filter("grades", "Source's grade", {"differ": "differs from graft's"}),
    ]
    kept = []
    for name, label, choices in filters:
        passing = counts.get(name, Counter())
        if counted := {value: f"{words} ({passing[value]:,})" for value, words in choices.items() if passing[value]}:
            kept.append(Filter(name, label, counted))
    return kept
