"""A sample whose prompt holds the first share of the worked solution. It is a measure, and no recovery."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from graft.arms.base import Arm, Look, NumberedArm, register
from graft.arms.needs import Group, Need, Task
from graft.errors import GraftError
from graft.problems.hints import hinted
from graft.records import Problem

if TYPE_CHECKING:
    from graft.arms.design import Design
    from graft.study import Study


@register
@dataclass(frozen=True)
class HintArm(NumberedArm):
    share: float = 1.0

    kind = "hint"
    look = Look("hint", "Hint", "hints", "#999933", "x")
    order = 60
    sampled = True
    told = True

    @property
    def stem(self) -> str:
        """The first sample of a share has no index, and gives its ladder's key."""
        index = f":{self.index}" if self.index else ""
        return f"hint:{self.share:.12g}{index}"

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match = re.fullmatch(r"hint:(?P<share>\d*\.?\d+(?:e-\d+)?)(?::(?P<index>\d+))?", name)
        return cls(int(match["index"] or 0), float(match["share"])) if match else None

    def pose(self, task: Task, study: "Study") -> Problem:
        problem = self._hinted(task)
        assert problem  # or it would not have been wanted
        return problem

    @classmethod
    def ladders(cls, design: "Design") -> dict[str, Sequence[Arm]]:
        indices = range(design.most_chains)
        return {cls(0, share).name: [cls(index, share) for index in indices] for share in design.study.hints}

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        for ladder in cls.ladders(design).values():
            yield Need(Group.MEASURED, ladder)

    def is_wanted(self, task: Task) -> bool:
        return self._hinted(task) is not None

    @classmethod
    def check(cls, design: "Design", problems: Sequence[Problem], twins: Sequence[Problem]) -> None:
        shares = design.study.hints
        if shares and not any(hinted(problem, max(shares)) for problem in problems):
            raise GraftError(
                "--hints needs worked solutions, and no problem has one. Put them in a column named solution."
            )

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        return {"hints": list(dict.fromkeys(arm.share for arm in arms)) or None}

    @classmethod
    def title(cls, key: str) -> str:
        return f"Hint of {float(key.removeprefix('hint:')):.0%} (no recovery)"

    def _hinted(self, task: Task) -> Problem | None:
        """None where the problem's solution gives no such hint."""
        key = self.kind, self.share
        if key not in task.posed:
            task.posed[key] = hinted(task.problem, self.share)
        return task.posed[key]
