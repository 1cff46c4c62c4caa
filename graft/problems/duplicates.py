"""Duplicates: problems with the same normalised text, or with nearly the same text and the same numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from graft.problems.golds import same_gold
from graft.problems.rewording import Golds, is_rewording, quantities
from graft.problems.siblings import nearest_pairs, shingles
from graft.problems.wording import Wording, normalised, unwrapped, wording_of
from graft.records import Problem, digest

_SIMILARITY = 0.15  # the Jaccard index of two texts' shingles, from which they are compared word by word
_COMMON_GOLDS = {"yes", "no", "true", "false"}  # which many problems share by chance


class _Entry(NamedTuple):
    """All that is kept of a problem, so that a set need not be held whole."""

    lines: str  # a sentence each
    options: str  # a digest, whatever their order; "" with none
    golds: tuple[str, ...]

    @property
    def wording(self) -> Wording:
        return Wording(tuple(self.lines.split("\n")), (self.options,) if self.options else ())


def first_copies(problems: Iterable[Problem]) -> list[int]:
    """For each problem, the position of the first of its duplicates, which is its own if none comes before it."""
    entries = list(map(_entry, problems))
    firsts: dict[tuple[str, str], int] = {}
    copies = [
        firsts.setdefault((entry.wording.text, entry.options), row) if entry.lines else row
        for row, entry in enumerate(entries)
    ]
    groups = DisjointSet(dict.fromkeys(copies))
    for row in firsts.values():
        for text in unwrapped(entries[row].wording):
            bare = firsts.get((text, entries[row].options))
            if bare is not None and _golds(entries[row], entries[bare]) != "differ":
                groups.merge(row, bare)
    for one, other in _candidates(entries, list(firsts.values())):
        if not groups.connected(one, other) and _is_near_duplicate(entries[one], entries[other]):
            groups.merge(one, other)
    first_of_group: dict[int, int] = {}
    return [first_of_group.setdefault(groups[copy], row) for row, copy in enumerate(copies)]


def duplicate_of(problems: Sequence[Problem]) -> list[str | None]:
    """For each problem, the id of the earliest one that it repeats."""
    return [None if first == row else problems[first].id for row, first in enumerate(first_copies(problems))]


def found_in(problems: Sequence[Problem], others: Iterable[Problem]) -> list[bool]:
    """Whether each of `problems` has a duplicate among `others`."""
    firsts = first_copies(chain(problems, others))
    taken = set(firsts[len(problems) :])
    return [first in taken for first in firsts[: len(problems)]]


def _entry(problem: Problem) -> _Entry:
    wording = wording_of(problem)
    by_letter = dict(zip(ascii_uppercase, wording.options, strict=False))
    golds = tuple(filter(None, (problem.gold, *(problem.other_golds or ()))))
    if by_letter:  # a letter means nothing once the options are shuffled
        golds = tuple(by_letter.get(gold.strip("()")) or normalised(gold) for gold in golds)
    options = digest(sorted(wording.options)) if wording.options else ""
    return _Entry("\n".join(wording.sentences), options, golds)


def _candidates(entries: Sequence[_Entry], rows: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Pairs of `rows` that have the same numbers and options, and similar texts."""
    kinds = [digest(sorted(quantities(entries[row].lines.split())), entries[row].options) for row in rows]
    sizes = Counter(kinds)
    shared = [(row, kind) for row, kind in zip(rows, kinds, strict=True) if sizes[kind] > 1]
    if shared:
        _, blocks = np.unique([kind for _, kind in shared], return_inverse=True)
        texts = [shingles(entries[row].lines) for row, _ in shared]
        for one, other in nearest_pairs(texts, blocks, _SIMILARITY):
            yield shared[one][0], shared[other][0]


def _golds(one: _Entry, other: _Entry) -> Golds:
    if not one.golds or not other.golds:
        return "unknown"
    if not any(same_gold(ours, theirs) for ours in one.golds for theirs in other.golds):
        return "differ"
    return "unknown" if one.golds[0].casefold() in _COMMON_GOLDS else "agree"


def _is_near_duplicate(one: _Entry, other: _Entry) -> bool:
    golds = _golds(one, other)
    # The order of sentences can be that of events, so only the golds can show that it does not matter.
    if golds == "agree" and sorted(one.wording.sentences) == sorted(other.wording.sentences):
        return True
    return is_rewording(one.lines.split(), other.lines.split(), golds, bool(one.options))
