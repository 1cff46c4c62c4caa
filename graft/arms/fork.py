"""Greedy, but for the runner-up token at one step. `fork:1` takes it where greedy was least sure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from graft.arms.base import Arm, Doubts, Look, NumberedArm, register
from graft.arms.greedy import GREEDY
from graft.arms.needs import Task

if TYPE_CHECKING:
    from graft.arms.design import Design


@register
@dataclass(frozen=True)
class ForkArm(NumberedArm):
    kind = "fork"
    look = Look("fork", "Forking", "forks", "#882255", "v")
    order = 40
    control = "fork"
    needs_weights = True
    forces_token = True

    @cached_property
    def name(self) -> str:
        """Its opening follows from greedy's chain, so the name need not say it."""
        return self.stem

    @classmethod
    def reads(cls, design: "Design") -> Sequence[Arm]:
        return [GREEDY] if cls.ladders(design) else []

    def opened(self, task: Task, doubts: Doubts) -> Self:
        return replace(self, opening=doubts(task.chains[GREEDY.name], self.index))

    @property
    def applied(self) -> bool:
        return bool(self.opening)

    @classmethod
    def ladder(cls, design: "Design") -> Sequence[Arm]:
        return [GREEDY, *(cls(rank) for rank in range(1, design.most_chains))]

    def can_start(self, task: Task) -> bool:
        return GREEDY.name in task.results
