"""Greedy after another first token. `branch:2` begins with the second likeliest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graft.arms.base import Arm, Look, NumberedArm, register
from graft.arms.greedy import GREEDY

if TYPE_CHECKING:
    from graft.arms.design import Design


@register
@dataclass(frozen=True)
class BranchArm(NumberedArm):
    kind = "branch"
    look = Look("branch", "Branching", "branches", "#009E73", "^", gloss="which forces another first token")
    order = 30
    control = "branch"
    in_headline = True
    needs_weights = True
    forces_token = True

    @property
    def first_rank(self) -> int:
        return self.index

    @classmethod
    def ladder(cls, design: "Design") -> Sequence[Arm]:
        return [GREEDY, *(cls(rank) for rank in range(2, design.k + 1))]

    @classmethod
    def attempt(cls, tries: int) -> str:
        tokens = "likeliest first token" if tries == 1 else f"{tries:,} likeliest first tokens"
        return f"Branching on the {tokens}"
