"""Greedy, with one hidden state edited. Its name is the edit's, such as `avg*0.5@26.mlp/step:40`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from graft.arms.base import Arm, Look, register
from graft.arms.greedy import GREEDY
from graft.arms.needs import Group, Need, Task
from graft.edits import DEFAULT_GRAFTS, PAPER_GRAFTS, Edit, Place, component_of
from graft.errors import GraftError
from graft.records import Problem

if TYPE_CHECKING:
    from graft.arms.design import Design

_NAME = re.compile(r"(?P<graft>.+)@(?P<layer>\d+)(?:\.(?P<component>\w+))?(?:/(?P<place>.+))?")


@register
@dataclass(frozen=True)
class GraftArm(Arm):
    change: Edit

    kind = "graft"
    look = Look("grafts", "Grafts", "grafts", "#D55E00", "o")
    order = 10
    in_headline = True
    needs_weights = True

    @property
    def stem(self) -> str:
        return self.edit.name

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match = _NAME.fullmatch(name)
        if not match:
            return None
        component = component_of(match["component"] or "block")
        place = Place.parse(match["place"] or "last")
        return cls(Edit.parse(match["graft"], int(match["layer"]), None, component, place))

    @property
    def sort_key(self) -> tuple[int, int, str]:
        return self.order, self.edit.layer, self.name

    @property
    def edit(self) -> Edit:
        return self.change

    @classmethod
    def ladders(cls, design: "Design") -> dict[str, Sequence[Arm]]:
        """Greedy and the live grafts, at the first block, component and place."""
        if not design.graft_arms:
            return {}
        return {cls.look.key: [GREEDY, *design.live_on(design.spots[0])]}

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        yield Need(Group.RETRIED, [*design.graft_arms, *design.steering_controls.values()])

    def can_start(self, task: Task) -> bool:
        return not self.edit.donor or task.donors is not None

    @classmethod
    def check(cls, design: "Design", problems: Sequence[Problem], twins: Sequence[Problem]) -> None:
        if "twin" in design.donors and not twins:
            raise GraftError(
                "The graft 'twin' takes its state from a twin, and this run has none. Add --twins builtin."
            )

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        edits = [arm.edit for arm in arms if arm.edit.vector == arm.edit.base_vector]  # not the random controls
        grafts = dict.fromkeys(edit.graft for edit in edits)
        is_papers = any(graft in PAPER_GRAFTS and graft not in DEFAULT_GRAFTS for graft in grafts)
        usual = PAPER_GRAFTS if is_papers else DEFAULT_GRAFTS
        return {
            "layer": list(dict.fromkeys(edit.layer for edit in edits)) or None,
            "at": list(dict.fromkeys(edit.place.name for edit in edits)) or None,
            "component": list(dict.fromkeys(edit.component for edit in edits)) or None,
            "grafts": [graft for graft in usual if graft in grafts] + [graft for graft in grafts if graft not in usual],
        }
