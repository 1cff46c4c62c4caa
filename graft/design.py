"""The arms of a study, and the part that each plays."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Final, NamedTuple

from graft.errors import GraftError
from graft.records import LAST, RANDOM, Arm, Component, Place

GREEDY = Arm("greedy")
DEFAULT_GRAFTS = ("zero", "gaussian", "avg", "bos", "prev", "shuf", "unit")
PAPER_GRAFTS = ("zero", "noise", "gaussian", "shuf", "first", "avg-rest", "prev")  # in their order, by our names
CONTROLS: Final = ("resample", "branch")
REWRITES = ("rename", "reorder", "inject", "typos")  # built in, and counted in CCD
DISTRACTOR, NEUTRAL = "distractor", "neutral"
BASELINES = (DISTRACTOR, NEUTRAL)  # one twin each, outside CCD


def resolve_layer(layer: int | float | None, depth: int) -> int:
    """A block's index, from an index, a fraction of depth, or None for the default."""
    if layer is None:
        return 26 if depth >= 28 else 72 * depth // 100
    if isinstance(layer, float) and 0 <= layer <= 1:
        return min(math.floor(Fraction(str(layer)) * depth), depth - 1)
    if layer != int(layer) or not 0 <= layer < depth:
        raise GraftError(
            f"Layer {layer} is out of range: the model has {depth} blocks. "
            f"Use 0 to {depth - 1}, or a fraction of depth such as 0.75."
        )
    return int(layer)


class Spot(NamedTuple):
    """Where a graft acts."""

    layer: int
    component: Component = "block"
    place: Place = LAST


@dataclass(frozen=True)
class Design:
    k: int
    layers: tuple[int, ...]
    grafts: tuple[str, ...] = DEFAULT_GRAFTS
    controls: tuple[str, ...] = CONTROLS
    twin_samples: int = 0
    components: tuple[Component, ...] = ("block",)
    places: tuple[Place, ...] = (LAST,)
    own: frozenset[str] = frozenset()  # the user's vectors, which may have a donor's name
    depth: int = 0
    hints: tuple[float, ...] = ()
    turns: int = 0
    dead: frozenset[str] = frozenset()  # grafts that run, but that no comparison counts as a try

    @cached_property
    def samples(self) -> list[Arm]:
        """The k samples that define the stratum."""
        return [Arm("sample", i) for i in range(self.k)]

    @cached_property
    def resamples(self) -> list[Arm]:
        return [Arm("sample", i) for i in range(self.k, 2 * self.k)] if "resample" in self.controls else []

    @cached_property
    def branches(self) -> list[Arm]:
        return [Arm("branch", rank) for rank in range(2, self.k + 1)] if "branch" in self.controls else []

    @cached_property
    def spots(self) -> list[Spot]:
        """The headline's is the first."""
        return [Spot(layer, c, place) for layer in self.layers for c in self.components for place in self.places]

    def grafts_on(self, spot: Spot) -> list[Arm]:
        return [Arm.of_graft(graft, spot.layer, None, spot.component, spot.place) for graft in self.grafts]

    def live_on(self, spot: Spot) -> list[Arm]:
        return [arm for arm in self.grafts_on(spot) if arm.graft not in self.dead]

    def ladder_on(self, spot: Spot) -> list[Arm]:
        """Greedy and the live grafts, in as many chains as the headline has."""
        return [GREEDY, *self.live_on(spot)][: self.chains]

    def grafts_at(self, layer: int) -> list[Arm]:
        """On the first component and place."""
        return self.grafts_on(Spot(layer, self.components[0], self.places[0]))

    @cached_property
    def graft_arms(self) -> list[Arm]:
        return [arm for spot in self.spots for arm in self.grafts_on(spot)]

    @cached_property
    def steering_controls(self) -> dict[Arm, Arm]:
        """For each arm that adds a vector, one that adds a random direction of the same norm."""
        steering = [arm for arm in self.graft_arms if arm.operation == "add" and arm.vector == arm.base_vector]
        return {arm: replace(arm, vector=RANDOM + arm.vector) for arm in steering} if self.controls else {}

    @cached_property
    def donors(self) -> frozenset[str]:
        return frozenset(filter(None, (Arm.of_graft(graft, 0).donor for graft in self.grafts))) - self.own

    @cached_property
    def probed_arms(self) -> list[Arm]:
        """Probes follow a change to a block's output at the last prompt token."""
        at_last = (arm for arm in self.graft_arms if (arm.component, arm.place) == ("block", LAST))
        return [arm for arm in at_last if arm.base_vector not in self.donors]

    @cached_property
    def arms(self) -> list[Arm]:
        grafts = dict.fromkeys([*self.graft_arms, *self.steering_controls.values()])
        rivals = (arm for ladder in self.rivals.values() for arm in ladder if arm != GREEDY)
        return [*self.samples, GREEDY, *grafts, *self.resamples, *self.branches, *rivals]

    @cached_property
    def retries(self) -> list[Arm]:
        """What a stratum problem tries after its samples."""
        return self.arms[self.k :]

    @cached_property
    def rivals(self) -> dict[str, list[Arm]]:
        ladders = {
            "fork": [GREEDY, *(Arm("fork", rank) for rank in range(1, self.most_chains))],
            "hot": [Arm("hot", rung) for rung in range(1, self.most_chains + 1)],
        }
        return {kind: ladder for kind, ladder in ladders.items() if kind in self.controls}

    @cached_property
    def deep_samples(self) -> list[Arm]:
        """Apart from the resamples, whose recoveries they judge."""
        return [Arm("sample", 2 * self.k + i) for i in range(self.depth)]

    @cached_property
    def hinted(self) -> dict[float, list[Arm]]:
        """They have seen part of the solution, so they are no tries."""
        return {share: [Arm("hint", i, strength=share) for i in range(self.most_chains)] for share in self.hints}

    @cached_property
    def measures(self) -> list[Arm]:
        """The arms that only the problems which feed the rates get."""
        return [*self.deep_samples, *(arm for arms in self.hinted.values() for arm in arms)]

    @cached_property
    def conversation(self) -> list[Arm]:
        """The first sample, and the replies that follow it for as long as each is wrong."""
        return [self.samples[0], *(Arm("turn", turn) for turn in range(1, self.turns + 1))]

    @cached_property
    def wording_arms(self) -> list[Arm]:
        """What a twin and its original are compared on."""
        return [GREEDY, *(Arm("sample", i) for i in range(self.twin_samples))]

    @cached_property
    def substitutes(self) -> list[Arm]:
        """The graft that also runs where just one sample is right, so that substitution is unbiased."""
        return [arm for arm in self.graft_arms[: len(self.grafts)] if arm.graft in ("avg", "avg-rest")]

    @property
    def most_chains(self) -> int:
        """How many chains each rival runs: as many as the headline would compare if every graft were live."""
        return min(self.k, len(self.grafts) + 1) if self.grafts else self.k

    @property
    def chains(self) -> int:
        """How many chains of each kind the headline compares."""
        return min(self.k, len(self.grafts) - len(self.dead) + 1) if self.grafts else self.k

    @cached_property
    def ladders(self) -> dict[str, list[Arm]]:
        """Each kind of retry, as arms in the order in which they are tried. Empty if it is off."""
        return {
            "grafts": [GREEDY, *self.live_on(self.spots[0])] if self.layers and self.grafts else [],
            "resample": self.resamples,
            "branch": [GREEDY, *self.branches] if "branch" in self.controls else [],
        }
