"""Whose states a problem's `twin` and `other` grafts take."""

from collections import defaultdict
from collections.abc import Sequence

from graft.records import Problem


class Candidates:
    def __init__(self, order: Sequence[Problem], twins: Sequence[Problem]) -> None:
        """`order` is the seeded one. Each problem takes the one before it, which a larger limit does not change."""
        self._other = dict(zip((p.id for p in order), [*order[1:2], *order[:-1]], strict=False))
        self._family: dict[str, list[Problem]] = defaultdict(list, {p.id: [p] for p in order})
        for twin in twins:
            self._family[str(twin.twin_of)].append(twin)

    def of(self, problem: Problem, donor: str) -> list[Problem]:
        family = problem.twin_of or problem.id
        if donor == "other":
            return [self._other[family]] if family in self._other else []
        return [twin for twin in self._family[family] if twin.key != problem.key]
