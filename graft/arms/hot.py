"""A sample above the study's temperature. Each try is a step hotter than the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graft.arms.base import Arm, Look, NumberedArm, register

if TYPE_CHECKING:
    from graft.arms.design import Design


@register
@dataclass(frozen=True)
class HotArm(NumberedArm):
    kind = "hot"
    look = Look("hot", "Hotter samples", "hot samples", "#56B4E9", "D")
    order = 50
    control = "hot"
    sampled = True

    @property
    def heat(self) -> int:
        return self.index

    @classmethod
    def ladder(cls, design: "Design") -> Sequence[Arm]:
        return [cls(step) for step in range(1, design.most_chains + 1)]
