"""Greedy or a sample, with hidden states edited. Its name is the edit's, such as `avg*0.5@26.mlp/step:40`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

from graft.arms.base import Arm, Look, register
from graft.arms.greedy import GREEDY
from graft.arms.needs import Need, Task
from graft.arms.sample import SampleArm
from graft.edits import DEFAULT_GRAFTS, PAPER_GRAFTS, RANDOM, Edit, Place, blocks_name, component_of, parse_blocks
from graft.errors import GraftError
from graft.records import PER_PROBLEM, Problem

if TYPE_CHECKING:
    from graft.arms.design import Design
    from graft.study import Study

_NAME = re.compile(
    r"(?P<graft>[^@]+)@(?P<layers>\d+(?:\.\.\d+)?)(?:\.(?P<component>[\w:]+))?(?:/(?P<place>.+?))?"
    r"(?:#(?P<sample>\d{1,9}))?",
    re.DOTALL,
)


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
        edit = Edit.parse(match["graft"], parse_blocks(match["layers"]), None, component, place)
        return cast(Self, SampledGraftArm(edit, int(match["sample"])) if match["sample"] else GraftArm(edit))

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
        return design.graft_needs()

    def can_start(self, task: Task) -> bool:
        return not self.edit.donor or task.donors is not None

    @classmethod
    def check(cls, design: "Design", problems: Sequence[Problem], twins: Sequence[Problem]) -> None:
        if "twin" in design.donors and not twins:
            raise GraftError(
                "The graft 'twin' takes its state from a twin, and this run has none. Add --twins builtin."
            )

    @classmethod
    def refused_change(cls, stored: "Study", asked: "Study") -> str | None:
        """A sampled graft has the seed of `sample:k+J`, so another k would pair it with another sample.

        Their number may not fall to 0 either, since the run would then forget that it holds some.
        """
        if stored.graft_samples and asked.k != stored.k:
            return "k"
        return "graft_samples" if stored.graft_samples and not asked.graft_samples else None

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        # The partners of sampled grafts and the random controls are none of the study's grafts.
        greedy = [arm for arm in arms if not arm.sampled] or arms
        edits = [arm.edit for arm in greedy if arm.edit.vector == arm.edit.base_vector]
        grafts = dict.fromkeys(edit.graft for edit in edits)
        is_papers = any(graft in PAPER_GRAFTS and graft not in DEFAULT_GRAFTS for graft in grafts)
        usual = PAPER_GRAFTS if is_papers else DEFAULT_GRAFTS
        layers = (blocks_name(edit.layers) if edit.layer_count > 1 else edit.layer for edit in edits)
        return {
            "layer": list(dict.fromkeys(layers)) or None,
            "at": list(dict.fromkeys(edit.place.name for edit in edits)) or None,
            "component": list(dict.fromkeys(edit.component for edit in edits)) or None,
            "grafts": [graft for graft in usual if graft in grafts] + [graft for graft in grafts if graft not in usual],
            **_control_settings(arms),
        }


@dataclass(frozen=True)
class SampledGraftArm(GraftArm):
    """A sample under an edit, such as `zero@26#2`. It has the random draws of the resample that it is paired with."""

    index: int

    sampled = True

    @property
    def stem(self) -> str:
        return f"{self.edit.name}#{self.index}"

    def paired(self, k: int) -> SampleArm:
        """Return the resample whose seed it has. The first k samples are known misses."""
        return SampleArm(k + self.index, first=self.first, opening=self.opening)

    def seed_name(self, k: int) -> str:
        return self.paired(k).name


def _control_settings(arms: Sequence[GraftArm]) -> dict[str, Any]:
    """The settings under which a run has the sampled grafts and the nulls among these imported arms."""
    settings: dict[str, Any] = {}
    if samples := [arm.index for arm in arms if isinstance(arm, SampledGraftArm)]:
        settings["graft_samples"] = max(samples) + 1
    if nulls := [arm.edit.null_index for arm in arms if arm.edit.null_index is not None]:
        settings["nulls"] = max(nulls) + 1
    elif any(arm.edit.vector.startswith(RANDOM) for arm in arms):
        settings["nulls"] = PER_PROBLEM
    return settings
