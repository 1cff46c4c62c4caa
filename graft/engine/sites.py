"""What a prefill keeps from the tapped modules, and the writes that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from graft.edits import Edit
from graft.engine.base import Unsupported
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.vectors.definitions import Moment, Scene
from graft.vectors.surroundings import ALONE, Surroundings
from graft.vectors.writes import Write


@dataclass
class Sites:
    """Each tap's clean output at every position of a prompt, and its input at the last."""

    prompt: Prompt
    seed: int
    bos: Mapping[Tap, Tensor]
    around: Surroundings = ALONE
    states: dict[Tap, Tensor] = field(default_factory=dict)
    entering: dict[Tap, Tensor] = field(default_factory=dict)
    _filled: dict[Tap, int] = field(default_factory=dict)
    _on_host: dict[Tap, tuple[Tensor, Tensor]] = field(default_factory=dict)  # fetched once for all grafts

    def keep(self, tap: Tap, start: int, inputs: Tensor, outputs: Tensor) -> None:
        """Takes [tokens, width], from position `start` on."""
        if start > self._filled.get(tap, 0):
            raise Unsupported(f"block {tap.block} does not compute every position of a prompt")
        if tap not in self.states:
            self.states[tap] = outputs.new_empty(len(self.prompt), outputs.shape[-1])
        end = self._filled[tap] = start + len(outputs)
        self.states[tap][start:end] = outputs
        self._on_host.pop(tap, None)
        if end == len(self.prompt):
            self.entering[tap] = inputs[-1].clone()

    def clear(self) -> None:
        for held in (self.states, self.entering, self._filled, self._on_host):
            held.clear()

    def arriving(self, tap: Tap, start: int, inputs: Tensor, outputs: Tensor) -> "Sites":
        """Return the sites of one chain, whose earlier blocks' edits have changed the tap's states from `start` on.

        `inputs` and `outputs` begin there, and go at least to the prompt's end.
        """
        own, known = Sites(self.prompt, self.seed, self.bos, self.around), len(self.prompt) - start
        if start:
            own.keep(tap, 0, self.states[tap][:start], self.states[tap][:start])
        own.keep(tap, start, inputs[:known], outputs[:known])
        return own

    def write(self, edit: Edit) -> Write:
        """Resolve the edit at its first block. The vector reads the whole prompt's states, so they must be kept."""
        scene, known = self._scene(edit)
        tap, positions = Tap.of(edit), scene.positions(edit)
        # Where the state to be changed is known, the result is worked out once, as in a hook on a plain pass.
        if positions == range(known.position, known.position + 1):
            return Write(tap, positions, 0.0, scene.changed(edit, known).float())
        if write := self.constant_write(edit):
            return write
        return Write(tap, positions, 1.0, torch.zeros(len(known.state)), lambda *at: scene.changed(edit, Moment(*at)))

    def constant_write(self, edit: Edit, stale: bool = False) -> Write | None:
        """As `write`, if the vector reads neither the state being changed nor `stale` states of the prompt."""
        scene, known = self._scene(edit)
        if not (fixed := scene.constant(edit, known, stale)):
            return None
        return Write(Tap.of(edit), scene.positions(edit), fixed.keep, fixed.vector, None, fixed.gain, fixed.drop)

    def _scene(self, edit: Edit) -> tuple[Scene, Moment]:
        """Return the scene at the edit's first block, and the moment of the last prompt token."""
        tap, last = Tap.of(edit), len(self.prompt) - 1
        if tap not in self._on_host:
            self._on_host[tap] = self.states[tap].cpu(), self.entering[tap].cpu()
        states, entering = self._on_host[tap]
        return Scene(self.prompt, self.seed, states, self.bos.get(tap), self.around), Moment(
            last, entering, states[last]
        )

    def graft(self, edit: Edit, entering: Tensor, leaving: Tensor) -> None:
        """From within a hook: overwrite `leaving` [width], the tap's output at the last prompt token."""
        self.keep(Tap.of(edit), len(self.prompt) - 1, entering[None], leaving[None])
        leaving.copy_(self.write(edit).vector)
