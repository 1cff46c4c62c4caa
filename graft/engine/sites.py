"""What a prefill keeps from the tapped modules, and the writes that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from graft.engine.base import Prompt, Unsupported
from graft.engine.interventions import Intervention, Tap, Write
from graft.engine.vectors import replacement
from graft.records import Arm


@dataclass
class Sites:
    """Each tap's clean output at every position of a prompt, and its input at the last."""

    prompt: Prompt
    seed: int
    bos: Mapping[int, Tensor]
    states: dict[Tap, Tensor] = field(default_factory=dict)
    entering: dict[Tap, Tensor] = field(default_factory=dict)
    _filled: dict[Tap, int] = field(default_factory=dict)
    _on_host: dict[Tap, Tensor] = field(default_factory=dict)  # fetched once for all of a prompt's grafts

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

    def write(self, graft: Intervention) -> Write:
        """The vector reads the whole prompt's states, so they must have been kept."""
        positions, strength = graft.place.positions(len(self.prompt)), graft.strength
        if graft.tap not in self._on_host:
            self._on_host[graft.tap] = self.states[graft.tap].cpu()
        states = self._on_host[graft.tap]
        # Where the state to be replaced is known, the blend is worked out once, as in a hook on a plain pass.
        settled = graft.operation == "replace" and positions == range(len(states) - 1, len(states))
        asked = Arm("graft", vector=graft.vector, layer=graft.block, strength=strength if settled else 1.0)
        vector = replacement(asked, self.prompt, self.seed, states, self.entering[graft.tap], self.bos.get(graft.block))
        if settled:
            return Write(graft.tap, positions, 0.0, vector.float())
        keep = 1.0 if graft.operation == "add" else 1.0 - strength
        return Write(graft.tap, positions, keep, strength * vector.float())

    def graft(self, arm: Arm, entering: Tensor, leaving: Tensor) -> None:
        """From within a hook: overwrite `leaving` [width], the block's output at the last prompt token."""
        graft = Intervention.of(arm)
        assert graft
        self.keep(graft.tap, len(self.prompt) - 1, entering[None], leaving[None])
        leaving.copy_(self.write(graft).vector)
