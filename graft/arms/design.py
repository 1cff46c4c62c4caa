"""The arms of a study, and the part that each plays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from graft.arms.base import Arm
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.needs import Group, Need
from graft.arms.registry import kinds
from graft.arms.sample import SampleArm, samples
from graft.edits import LAST, RANDOM, Component, Edit, Place

if TYPE_CHECKING:
    from graft.study import Study

# The keys of the two ladders that the headline is about.
GRAFTS = GraftArm.look.key
RESAMPLE = SampleArm.look.key


class Spot(NamedTuple):
    """Where a graft acts."""

    layer: int
    component: Component = "block"
    place: Place = LAST


@dataclass(frozen=True)
class Design:
    study: "Study"  # whose layers are blocks' indices, if it has any
    dead: frozenset[str] = frozenset()  # grafts that run, but that no comparison counts as a try
    analyses_needs: tuple[Need, ...] = ()  # the chains that analyses ask for, beside those of the kinds of arm

    @property
    def k(self) -> int:
        return self.study.k

    @cached_property
    def samples(self) -> list[Arm]:
        """The k samples that define the stratum."""
        return samples(self.k)

    @property
    def most_chains(self) -> int:
        """How many chains each control runs: as many as the headline would compare if every graft were live."""
        grafts = self.study.grafts
        return min(self.k, len(grafts) + 1) if grafts else self.k

    @property
    def chains(self) -> int:
        """How many chains of each kind the headline compares."""
        grafts = self.study.grafts
        return min(self.k, len(grafts) - len(self.dead) + 1) if grafts else self.k

    @cached_property
    def ladders(self) -> dict[str, Sequence[Arm]]:
        """Each kind of retry, as arms in the order in which they are tried.

        The headline's kinds are always there, and are empty if they are off.
        """
        ladders: dict[str, Sequence[Arm]] = {kind.look.key: [] for kind in kinds() if kind.in_headline}
        for kind in kinds():
            ladders |= kind.ladders(self)
        return ladders

    @cached_property
    def compared(self) -> dict[str, Sequence[Arm]]:
        """The tries of each kind that the headline compares."""
        return {kind.look.key: self.ladders[kind.look.key][: self.chains] for kind in kinds() if kind.in_headline}

    @property
    def resamples(self) -> Sequence[Arm]:
        return self.ladders[RESAMPLE]

    # What runs

    @cached_property
    def needed(self) -> dict[Group, list[Arm]]:
        """The arms that each group of problems gets."""
        needs = [*self.analyses_needs, *(need for kind in kinds() for need in kind.needs(self))]
        return {
            group: list(dict.fromkeys(arm for need in needs if need.group is group for arm in need.arms))
            for group in Group
        }

    @property
    def retries(self) -> list[Arm]:
        """What a stratum problem tries after its samples."""
        return self.needed[Group.RETRIED]

    @cached_property
    def arms(self) -> list[Arm]:
        """Every try of a stratum problem."""
        return [*self.samples, *self.retries]

    @property
    def measures(self) -> list[Arm]:
        """The arms that only the problems which feed the rates get."""
        return [*self.needed[Group.MEASURED], *self.needed[Group.DEEP]]

    @cached_property
    def every_arm(self) -> list[Arm]:
        """All that any problem may get."""
        asked = (arm for arms in self.needed.values() for arm in arms)
        return list(dict.fromkeys([*self.arms, *self.needed[Group.TWIN], *asked]))

    @cached_property
    def read_arms(self) -> frozenset[str]:
        """The names of the arms whose chains other arms read."""
        return frozenset(arm.name for kind in kinds() for arm in kind.reads(self))

    # Where the grafts act

    @cached_property
    def layers(self) -> tuple[int, ...]:
        return tuple(int(layer) for layer in self.study.layer or ())

    @cached_property
    def places(self) -> tuple[Place, ...]:
        return tuple(map(Place.parse, self.study.at))

    @cached_property
    def spots(self) -> list[Spot]:
        """The headline's is the first."""
        components = self.study.component
        return [Spot(layer, part, place) for layer in self.layers for part in components for place in self.places]

    def grafts_on(self, spot: Spot) -> list[GraftArm]:
        edits = (Edit.parse(graft, spot.layer, None, spot.component, spot.place) for graft in self.study.grafts)
        return [GraftArm(edit) for edit in edits]

    def live_on(self, spot: Spot) -> list[GraftArm]:
        return [arm for arm in self.grafts_on(spot) if arm.edit.graft not in self.dead]

    def ladder_on(self, spot: Spot) -> list[Arm]:
        """Greedy and the live grafts, in as many chains as the headline has."""
        ladder: list[Arm] = [GREEDY, *self.live_on(spot)]
        return ladder[: self.chains]

    def grafts_at(self, layer: int) -> list[GraftArm]:
        """Those on the first component and place."""
        return self.grafts_on(Spot(layer, self.study.component[0], self.places[0]))

    @cached_property
    def graft_arms(self) -> list[GraftArm]:
        return [arm for spot in self.spots for arm in self.grafts_on(spot)]

    @cached_property
    def steering_controls(self) -> dict[GraftArm, GraftArm]:
        """For each arm that adds a vector, one that adds a random direction of the same norm."""
        controls = {}
        for arm in self.graft_arms if self.study.controls else ():
            edit = arm.edit
            if edit.operation == "add" and edit.vector == edit.base_vector:
                controls[arm] = GraftArm(replace(edit, vector=RANDOM + edit.vector))
        return controls

    @cached_property
    def donors(self) -> frozenset[str]:
        """The vectors that are another text's states."""
        return frozenset(filter(None, (Edit.parse(graft).donor for graft in self.study.grafts)))

    @cached_property
    def probed_arms(self) -> list[GraftArm]:
        """Probes follow a change to a block's output at the last prompt token."""
        at_last = (arm for arm in self.graft_arms if arm.edit.component == "block" and arm.edit.place == LAST)
        return [arm for arm in at_last if not arm.edit.donor]
