"""The arms of a study, and the part that each plays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from graft.arms.base import Arm
from graft.arms.graft import GraftArm, SampledGraftArm
from graft.arms.greedy import GREEDY
from graft.arms.needs import Group, Need
from graft.arms.registry import kinds
from graft.arms.sample import SampleArm, samples
from graft.edits import LAST, RANDOM, Component, Edit, Place, parse_blocks
from graft.records import PER_PROBLEM

if TYPE_CHECKING:
    from graft.study import Study

# The keys of the two ladders that the headline is about.
GRAFTS = GraftArm.look.key
RESAMPLE = SampleArm.look.key
Span = int | str  # where one arm acts: a block's index, or a name such as 10..19


class Spot(NamedTuple):
    """Where a graft acts."""

    layer: Span
    component: Component = "block"
    place: Place = LAST


@dataclass(frozen=True)
class Design:
    study: "Study"  # whose layers have been resolved, if it has any
    dead: frozenset[str] = frozenset()  # grafts that run, but that no comparison counts as a try
    analyses_needs: tuple[Need, ...] = ()  # the chains that analyses ask for, beside those of the kinds of arm
    samples_are_served: bool = False  # whether a server draws the plain samples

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
        return [*self.needed[Group.MEASURED], *self.needed[Group.STEERED], *self.needed[Group.DEEP]]

    def is_measure(self, arm: Arm) -> bool:
        return arm not in self.arms and (self.is_graft_measure(arm) or arm in self.measures)

    def is_graft_measure(self, arm: Arm) -> bool:
        """Whether an arm with an edit is no try, also if the study has ceased to ask for it.

        A sampled graft is a try only where its partner is one, or grafts would get the credit for a lucky seed.
        """
        if isinstance(arm, SampledGraftArm):
            return self.samples_are_served or arm.index >= self.k
        return bool(arm.edit and arm.edit.null_index is not None)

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
    def spans(self) -> tuple[Span, ...]:
        """Each is one block, or several that one arm edits."""
        return tuple(layer if isinstance(layer, str) else int(layer) for layer in self.study.layer or ())

    @cached_property
    def layers(self) -> tuple[int, ...]:
        """Every block that a graft edits."""
        return tuple(dict.fromkeys(block for span in self.spans for block in parse_blocks(str(span))))

    @property
    def first_layers(self) -> list[int]:
        """The first block of each span."""
        return [parse_blocks(str(span))[0] for span in self.spans]

    @cached_property
    def places(self) -> tuple[Place, ...]:
        return tuple(map(Place.parse, self.study.at))

    @cached_property
    def spots(self) -> list[Spot]:
        """The headline's is the first."""
        components = self.study.component
        return [Spot(layer, part, place) for layer in self.spans for part in components for place in self.places]

    def grafts_on(self, spot: Spot) -> list[GraftArm]:
        blocks = parse_blocks(str(spot.layer))
        edits = (Edit.parse(graft, blocks, None, spot.component, spot.place) for graft in self.study.grafts)
        return [GraftArm(edit) for edit in edits]

    def live_on(self, spot: Spot) -> list[GraftArm]:
        return [arm for arm in self.grafts_on(spot) if arm.edit.graft not in self.dead]

    def ladder_on(self, spot: Spot) -> list[Arm]:
        """Greedy and the live grafts, in as many chains as the headline has."""
        ladder: list[Arm] = [GREEDY, *self.live_on(spot)]
        return ladder[: self.chains]

    def grafts_at(self, layer: Span) -> list[GraftArm]:
        """Those on the first component and place."""
        return self.grafts_on(Spot(layer, self.study.component[0], self.places[0]))

    @cached_property
    def graft_arms(self) -> list[GraftArm]:
        return [arm for spot in self.spots for arm in self.grafts_on(spot)]

    @cached_property
    def donors(self) -> frozenset[str]:
        """The vectors that are another text's states."""
        return frozenset(filter(None, (Edit.parse(graft).donor for graft in self.study.grafts)))

    @cached_property
    def probed_arms(self) -> list[GraftArm]:
        """Probes follow a change to one block's output at the last prompt token."""
        at_last = (arm for arm in self.graft_arms if arm.edit.component == "block" and arm.edit.place == LAST)
        return [arm for arm in at_last if not arm.edit.donor and arm.edit.layer_count == 1]

    # What the grafts are set against

    @cached_property
    def steering_arms(self) -> list[GraftArm]:
        """The grafts that add, ablate or clamp a vector which is not itself a random control."""
        along = (arm for arm in self.graft_arms if arm.edit.operation != "replace")
        return [arm for arm in along if arm.edit.vector == arm.edit.base_vector]

    @cached_property
    def nulls(self) -> dict[GraftArm, list[GraftArm]]:
        """For each arm that steers, the same edit along each fixed random direction."""
        count = self.study.nulls if isinstance(self.study.nulls, int) else 0
        return {arm: [GraftArm(arm.edit.null(index)) for index in range(count)] for arm in self.steering_arms}

    @cached_property
    def per_problem_controls(self) -> dict[GraftArm, GraftArm]:
        """What a run of format 1 or 2 has in place of nulls. These are tries, as they were in those formats."""
        if self.study.nulls != PER_PROBLEM or not self.study.controls:
            return {}
        adding = (arm for arm in self.steering_arms if arm.edit.operation == "add")
        return {arm: GraftArm(replace(arm.edit, vector=RANDOM + arm.edit.vector)) for arm in adding}

    @cached_property
    def sampled_grafts(self) -> dict[GraftArm, list[SampledGraftArm]]:
        """The samples under each graft, if the study asks for any."""
        indices = range(self.study.graft_samples)
        return {arm: [SampledGraftArm(arm.edit, index) for index in indices] for arm in self.graft_arms if indices}

    @cached_property
    def partners(self) -> list[Arm]:
        """The ungrafted samples that have the random numbers of each graft's samples, in their order.

        A server's resamples share neither the engine's random numbers nor its rounding. Beside one, the engine draws
        the partners too, under the graft that changes nothing.
        """
        first = next(iter(self.sampled_grafts.values()), [])
        if not self.samples_are_served:
            return [arm.paired(self.k) for arm in first]
        return [replace(arm, change=Edit("identity", arm.edit.layer, component=arm.edit.component)) for arm in first]

    def graft_needs(self) -> Iterator[Need]:
        """The grafts, and the chains that they are set against."""
        yield Need(Group.RETRIED, [*self.graft_arms, *self.per_problem_controls.values()])
        yield Need(Group.STEERED, [null for nulls in self.nulls.values() for null in nulls])
        for samples_under_graft in self.sampled_grafts.values():
            for arm, partner in zip(samples_under_graft, self.partners, strict=True):
                yield Need(Group.MEASURED if self.is_graft_measure(arm) else Group.RETRIED, [partner, arm])
