"""A sample at the study's temperature. The first k decide the stratum, and the next k are the resample control."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from graft.arms.base import Arm, Look, NumberedArm, register
from graft.arms.needs import Group, Need

if TYPE_CHECKING:
    from graft.arms.design import Design


@register
@dataclass(frozen=True)
class SampleArm(NumberedArm):
    kind = "sample"
    look = Look("resample", "More samples", "samples", "#0072B2", "s")
    order = 20
    control = "resample"
    in_headline = True
    sampled = True

    @classmethod
    def ladder(cls, design: "Design") -> Sequence[Arm]:
        return samples(design.k, start=design.k)

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        yield Need(Group.SCREENED, design.samples)
        yield from super().needs(design)

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        return super().settings_for([arm for arm in arms if arm.index >= k], k)

    @classmethod
    def attempt(cls, tries: int) -> str:
        return "Drawing 1 more sample" if tries == 1 else f"Drawing {tries:,} more samples"


def samples(count: int, start: int = 0) -> list[Arm]:
    return [SampleArm(index) for index in range(start, start + count)]
