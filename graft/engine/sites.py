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

    def write(self, edit: Edit) -> Write:
        """The vector reads the whole prompt's states, so they must have been kept."""
        tap, last = Tap.of(edit), len(self.prompt) - 1
        if tap not in self._on_host:
            self._on_host[tap] = self.states[tap].cpu(), self.entering[tap].cpu()
        states, entering = self._on_host[tap]
        scene = Scene(self.prompt, self.seed, states, self.bos.get(tap), self.around)
        positions, known = scene.positions(edit), Moment(last, entering, states[last])
        # Where the state to be changed is known, the result is worked out once, as in a hook on a plain pass.
        if positions == range(last, last + 1):
            return Write(tap, positions, 0.0, scene.changed(edit, known).float())
        if (vector := scene.constant(edit, known)) is not None:
            return Write(tap, positions, 1.0 if edit.operation == "add" else 1.0 - edit.strength, vector)
        return Write(tap, positions, 1.0, torch.zeros(states.shape[1]), lambda *at: scene.changed(edit, Moment(*at)))

    def graft(self, edit: Edit, entering: Tensor, leaving: Tensor) -> None:
        """From within a hook: overwrite `leaving` [width], the tap's output at the last prompt token."""
        self.keep(Tap.of(edit), len(self.prompt) - 1, entering[None], leaving[None])
        leaving.copy_(self.write(edit).vector)
