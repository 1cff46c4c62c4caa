"""The hidden states of a finished chain, from a plain pass over its tokens with its graft in place."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from graft.edits import Edit
from graft.engine.sites import Sites
from graft.models.anatomy import bos_states, cached_forward, private_copy, tapped
from graft.models.rotary import switch_length
from graft.models.taps import Tap, as_taps
from graft.models.tokens import Prompt
from graft.vectors.definitions import positions_of
from graft.vectors.surroundings import ALONE, Surroundings


class StateReader:
    def __init__(self, model: Any, grafts: Sequence[Edit], bos_token: int | None, seed: int) -> None:
        self.model, self.seed = private_copy(model), seed
        self.bos = bos_states(self.model, bos_token, [tap for edit in grafts for tap in Tap.all_of(edit)])
        self._forward, self._switch = cached_forward(self.model), switch_length(model.config) or 1 << 62

    def read(
        self, text: Prompt, length: int, taps: Sequence[Tap], edit: Edit | None = None, around: Surroundings = ALONE
    ) -> dict[Tap, Tensor]:
        """[tokens, width] as they were when each next token was chosen. The first `length` are the prompt."""
        states = self._pass(text, length, taps, edit, around)
        if length <= self._switch < len(text):
            for tap, early in self._pass(text[: self._switch], length, taps, edit, around).items():
                states[tap][: self._switch] = early
        return states

    @torch.no_grad()
    def _pass(
        self, text: Prompt, length: int, taps: Sequence[Tap], edit: Edit | None, around: Surroundings
    ) -> dict[Tap, Tensor]:
        states, grafted = {}, Tap.all_of(edit) if edit and positions_of(edit, length, around) else []

        def visit(tap: Tap, inputs: Tensor, outputs: Tensor) -> Tensor:
            if edit and tap in grafted:
                sites = Sites(text[:length], self.seed, self.bos, around)
                sites.keep(tap, 0, inputs[0, :length], outputs[0, :length])
                write, outputs = sites.write(edit.at(tap.block)), outputs.clone()
                if at := range(write.positions.start, min(write.positions.stop, len(text))):
                    span = 0, slice(at.start, at.stop)
                    outputs[span] = write.result(at, inputs[span], outputs[span])
            states[tap] = outputs[0].to("cpu", copy=True)
            return outputs

        with tapped(self.model, as_taps([*taps, *grafted]), visit):
            self._forward([list(text)], None)
        return states
