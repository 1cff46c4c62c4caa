"""What a vector may know besides its own prompt's states: the problem, and other texts' states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from graft.edits import Edit, Place
from graft.models.taps import Tap


@dataclass(frozen=True)
class Posed:
    """A problem without its answer."""

    id: str
    question: str
    columns: Mapping[str, Any]


class Donor(NamedTuple):
    """Another text's clean states [positions, width]: over its prompt, and as much of its greedy chain as is needed."""

    prompt_length: int
    states: Mapping[Tap, Tensor]
    places: Sequence[Place] = ()  # the places that are named by a token, as located in its own chain


@dataclass(frozen=True)
class Surroundings:
    problem: Posed | None = None
    donors: Mapping[str, Donor] = field(default_factory=dict)  # by the name of their vector

    def positions(self, edit: Edit, prompt_length: int) -> range:
        """Those of the edit's place for which its donor has a state."""
        return self._aligned(edit, prompt_length)[0]

    def donated(self, edit: Edit, prompt_length: int, position: int) -> Tensor:
        ours, theirs = self._aligned(edit, prompt_length)
        return self.donors[str(edit.donor)].states[Tap.of(edit)][theirs[ours.index(position)]]

    def _aligned(self, edit: Edit, prompt_length: int) -> tuple[range, range]:
        """Return as many of our positions as of the donor's. A span that counts from the end is aligned there."""
        ours, theirs = edit.place.positions(prompt_length), self._given(edit)
        count = min(len(ours), len(theirs))
        if edit.place.number < 0:
            return ours[len(ours) - count :], theirs[len(theirs) - count :]
        return ours[:count], theirs[:count]

    def _given(self, edit: Edit) -> range:
        if not (donor := self.donors.get(str(edit.donor))):
            return range(0)
        place = edit.place
        if place.kind == "token":
            place = next((own for own in donor.places if own.text == place.text), place._replace(number=0))
        theirs = place.positions(donor.prompt_length)
        return range(theirs.start, min(theirs.stop, len(donor.states[Tap.of(edit)])))


ALONE = Surroundings()
