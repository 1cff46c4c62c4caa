"""One prompt's graft, carried out inside the hook of a plain pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from graft.edits import Edit, Place
from graft.engine.sites import Sites
from graft.models.taps import Tap
from graft.vectors.definitions import positions_of
from graft.vectors.surroundings import ALONE, Surroundings
from graft.vectors.writes import Write


def resolve_write(
    edit: Edit,
    prompt: Sequence[int],
    seed: int,
    bos: Mapping[Tap, Tensor],
    inputs: Tensor,
    outputs: Tensor,
    around: Surroundings = ALONE,
) -> Write | None:
    """From the module's clean [prompt length, width] states. None if the prompt lacks the edit's place."""
    if edit.place.is_sought:  # its step is not known yet, so the write must hold at any
        edit = replace(edit, place=Place("every"))
    if not prompt or not positions_of(edit, len(prompt), around):
        return None
    sites = Sites(tuple(prompt), seed, bos, around)
    sites.keep(Tap.of(edit), 0, inputs.detach(), outputs.detach())
    return sites.write(edit)


def within(positions: range, start: int, stop: int) -> range:
    return range(max(positions.start, start), min(positions.stop, stop))
