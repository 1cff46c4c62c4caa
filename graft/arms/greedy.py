"""The likeliest token at every step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graft.arms.base import Arm, Look, register
from graft.arms.needs import Group, Need

if TYPE_CHECKING:
    from graft.arms.design import Design


@register
@dataclass(frozen=True)
class GreedyArm(Arm):
    kind = "greedy"
    look = Look("greedy", "Greedy", "greedy", "#222222")
    order = 0

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        yield Need(Group.DRAWN, [GREEDY])
        yield Need(Group.RETRIED, [GREEDY])


GREEDY = GreedyArm()
