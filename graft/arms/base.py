"""What a kind of arm says about itself: how it is named, prompted, decoded, scheduled and shown."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from graft.arms.needs import Group, Need, Task
from graft.edits import Edit
from graft.records import Chain, Problem, digest

if TYPE_CHECKING:
    from graft.arms.design import Design
    from graft.study import Study

HEAT_STEP = 0.1  # the temperature that one step of `Arm.heat` adds
# A chain's tokens up to its step of that rank in doubt, and then the runner-up token. Empty if it has too few steps.
Doubts = Callable[[Chain, int], tuple[int, ...]]


class Look(NamedTuple):
    """How results show a kind."""

    key: str  # in JSON
    title: str  # in a table or a legend
    plural: str  # for its chains together
    colour: str = "#777777"
    marker: str = "P"
    gloss: str = ""  # a clause that explains the title to a newcomer


@dataclass(frozen=True)
class Arm:
    """One way to decode a problem. Unless a subclass says otherwise, it is greedy on the problem's own prompt.

    Any arm can have its `first` token forced, or go on from an `opening` that is part of another chain.
    """

    first: int | None = field(default=None, kw_only=True)
    opening: tuple[int, ...] = field(default=(), kw_only=True, repr=False)

    kind: ClassVar[str]
    look: ClassVar[Look]
    order: ClassVar[int] = 100  # kinds are tried and listed from the lowest
    control: ClassVar[str | None] = None  # the word in `--controls` that turns it on
    in_headline: ClassVar[bool] = False  # whether the report opens with it, even when it is off
    needs_weights: ClassVar[bool] = False  # an endpoint cannot decode it
    sampled: ClassVar[bool] = False
    told: ClassVar[bool] = False  # its prompt holds part of the solution, or a verdict, so it is no recovery
    forces_token: ClassVar[bool] = False  # one of its tokens is not the model's choice

    # How it is named

    @property
    def stem(self) -> str:
        """Its name, as `parse` reads it."""
        return self.kind

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """None if `name` is not of this kind."""
        return cls() if name == cls.kind else None

    @cached_property
    def name(self) -> str:
        """What its chain is stored under."""
        first = "" if self.first is None else f"+{self.first}"
        opening = f">{len(self.opening)}-{digest(self.opening)[:8]}" if self.opening else ""
        return self.stem + first + opening

    @property
    def sort_key(self) -> tuple[int, int, str]:
        return self.order, 0, self.name

    # How it is prompted

    @classmethod
    def reads(cls, design: "Design") -> Sequence["Arm"]:
        """The arms whose chains it needs in `Task.chains`."""
        return ()

    def pose(self, task: Task, study: "Study") -> Problem:
        """The problem as the model is to read it."""
        return task.problem

    def opened(self, task: Task, doubts: Doubts) -> Self:
        """The arm as it is to be decoded, with any opening that only the model can find."""
        return self

    # How it is decoded

    @property
    def edit(self) -> Edit | None:
        """What it does to a hidden state."""
        return None

    @property
    def heat(self) -> int:
        """How many steps above the study's temperature it samples."""
        return 0

    @property
    def first_rank(self) -> int:
        """The rank, from 1, of the token that it must begin with. It is 0 where the first token is picked as usual."""
        return 0

    @property
    def applied(self) -> bool:
        """False if it lacks what sets it apart, so that its chain is greedy's."""
        return True

    def seed_name(self, k: int) -> str:
        """The name that seeds its samples, in a study whose stratum k samples define."""
        return self.name

    def temperature(self, usual: float) -> float:
        return usual + HEAT_STEP * self.heat

    # How it is scheduled

    @classmethod
    def ladders(cls, design: "Design") -> dict[str, Sequence["Arm"]]:
        """Its tries in their order, by the key under which results list them. A kind that is off has none."""
        if cls.control and cls.control in design.study.controls:
            return {cls.look.key: cls.ladder(design)}
        return {}

    @classmethod
    def ladder(cls, design: "Design") -> Sequence["Arm"]:
        """A control's tries. The first `design.chains` of them are compared with the grafts."""
        return ()

    @classmethod
    def needs(cls, design: "Design") -> Iterator[Need]:
        """Which problems get which of its arms."""
        for ladder in cls.ladders(design).values():
            yield Need(Group.RETRIED, ladder)

    def is_wanted(self, task: Task) -> bool | None:
        """Whether a problem of its group gets it. None until the problem's other chains have decided that."""
        return True

    def can_start(self, task: Task) -> bool:
        """False while it waits for something that it reads."""
        return True

    @classmethod
    def check(cls, design: "Design", problems: Sequence[Problem], twins: Sequence[Problem]) -> None:
        """Refuses, before any work, a study that could never run the arms which it asks for."""

    @classmethod
    def refused_change(cls, stored: "Study", asked: "Study") -> str | None:
        """The name of a setting that a resume could otherwise change, but that its stored chains depend on."""
        return None

    @classmethod
    def settings_for(cls, arms: Sequence[Self], k: int) -> dict[str, Any]:
        """The settings under which a run has these imported arms. `controls` is joined across kinds."""
        return {"controls": [cls.control]} if cls.control and arms else {}

    # How it is shown

    @classmethod
    def title(cls, key: str) -> str:
        """The title of the ladder with this key."""
        return cls.look.title

    @classmethod
    def attempt(cls, tries: int) -> str:
        """What is done in that many tries, as the subject of "recovers"."""
        return f"{cls.look.title}, with {tries:,} of its chains,"


@dataclass(frozen=True)
class NumberedArm(Arm):
    """An arm that is named KIND:INDEX."""

    index: int

    @property
    def stem(self) -> str:
        return f"{self.kind}:{self.index}"

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match = re.fullmatch(rf"{cls.kind}:(\d+)", name)
        return cls(int(match[1])) if match else None

    @property
    def sort_key(self) -> tuple[int, int, str]:
        return self.order, self.index, self.name


KINDS: dict[str, type[Arm]] = {}
_Kind = TypeVar("_Kind", bound=type[Arm])


def register(kind: _Kind) -> _Kind:
    """Makes a kind of arm known to studies, plans and reports."""
    KINDS[kind.kind] = kind
    return kind
