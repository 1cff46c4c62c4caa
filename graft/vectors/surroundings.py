"""What a vector may know besides its own prompt's states: the problem, and other texts' states."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from graft.edits import Edit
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


@dataclass(frozen=True)
class Surroundings:
    problem: Posed | None = None
    donors: Mapping[str, Donor] = field(default_factory=dict)  # by the name of their vector

    def positions(self, edit: Edit, prompt_length: int) -> range:
        """Those of the edit's place for which its donor has a state."""
        return edit.place.positions(prompt_length)[: len(self._given(edit))]

    def donated(self, edit: Edit, prompt_length: int, position: int) -> Tensor:
        index = self.positions(edit, prompt_length).index(position)
        return self.donors[str(edit.donor)].states[Tap.of(edit)][self._given(edit)[index]]

    def _given(self, edit: Edit) -> range:
        if not (donor := self.donors.get(str(edit.donor))):
            return range(0)
        theirs = edit.place.positions(donor.prompt_length)
        return range(theirs.start, min(theirs.stop, len(donor.states[Tap.of(edit)])))


ALONE = Surroundings()
