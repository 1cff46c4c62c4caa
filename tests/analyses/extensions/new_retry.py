"""A new kind of retry: a sample whose question ends with a call for care. `--controls nudge` turns it on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graft.arms.base import Arm, Look, NumberedArm, register
from graft.arms.design import Design
from graft.arms.needs import Task
from graft.records import Problem
from graft.study import Study


@register
@dataclass(frozen=True)
class NudgeArm(NumberedArm):
    kind = "nudge"  # its arms are nudge:0, nudge:1 and so on
    look = Look(key="nudge", title="Nudging", plural="nudged samples", colour="#AA4499", marker="*")
    control = "nudge"
    sampled = True

    def pose(self, task: Task, study: Study) -> Problem:
        return replace(task.problem, question=f"{task.problem.question} Take care.")

    @classmethod
    def ladder(cls, design: Design) -> Sequence[Arm]:
        return [cls(index) for index in range(design.most_chains)]
