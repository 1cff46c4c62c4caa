"""A further reply in one conversation, after being told that the last was wrong. `turn:2` follows two wrong ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from graft.arms.base import Arm, Look, NumberedArm, register
from graft.arms.needs import Group, Need, Task
from graft.arms.sample import SampleArm
from graft.grading.find.thinking import without_thinking
from graft.messages import chat_of
from graft.records import Problem

if TYPE_CHECKING:
    from graft.arms.design import Design
    from graft.study import Study


@register
@dataclass(frozen=True)
class TurnArm(NumberedArm):
    kind = "turn"
    look = Look("turn", "Later turns", "later turns", "#332288")
    order = 70
    sampled = True
    told = True

    @classmethod
    def reads(cls, design: "Design") -> Sequence[Arm]:
        return conversation(design.study.turns)[:-1]

    def pose(self, task: Task, study: "Study") -> Problem:
        problem = task.problem
        chat = chat_of(problem, "{question}" if problem.prompt else study.prompt, study.system)
        for earlier in conversation(self.index - 1):
            reply = without_thinking(task.chains[earlier.name].text)
            chat += [{"role": "assistant", "content": reply}, {"role": "user", "content": study.feedback}]
        return replace(problem, messages=tuple(chat), prompt=None)

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        yield Need(Group.ORIGINAL, conversation(design.study.turns)[1:])

    def is_wanted(self, task: Task) -> bool | None:
        for earlier in conversation(self.index - 1):
            if earlier.name not in task.results:
                return None
            if task.results[earlier.name] is not False:
                return False
        return True

    @classmethod
    def refused_change(cls, stored: "Study", asked: "Study") -> str | None:
        """A higher cap decodes a cut-off reply again, and the turns after it would answer another."""
        changes_cap = stored.max_new_tokens and asked.max_new_tokens != stored.max_new_tokens
        return "max_new_tokens" if stored.turns and changes_cap else None

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        return {"turns": max((arm.index for arm in arms), default=0)}


@cache
def conversation(turns: int) -> tuple[Arm, ...]:
    """The first sample, and the replies that follow it for as long as each is wrong."""
    return SampleArm(0), *(TurnArm(turn) for turn in range(1, turns + 1))
