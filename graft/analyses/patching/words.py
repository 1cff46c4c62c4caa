"""A patching map in words."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from graft.analyses.base import Summary
from graft.analyses.patching.numbers import LEAST_LEAD, Patched, PatchingResults
from graft.report.section import Rows, Section
from graft.report.tokens import token_label
from graft.report.words import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED = 8


def sections(summary: Summary) -> Iterator[Section]:
    for number, patched in enumerate(summary.of(PatchingResults).patches, 1):
        yield section(patched, "patch" if number == 1 else f"patch_{number}")


def section(patched: Patched, name: str = "patch") -> Section:
    what = "heads" if patched.over == "head" else "states"
    title = f"Which {what} of {patched.donor} make the gold of {patched.problem} likelier?"
    return Section(name, title, _reading(patched), partial(_draw, patched), list(_notes(patched)), _largest(patched))


def _draw(patched: Patched) -> "Figure":
    from graft.analyses.patching.figures import patch_figure

    return patch_figure(patched)


def _reading(patched: Patched) -> str:
    opening = (
        f"After the answer cue, the gold of {patched.problem} has a log-probability of {patched.log_prob:.2f}, "
        f"and of {patched.donor_log_prob:.2f} on the prompt of {patched.donor}."
    )
    if patched.scaled:
        return f"{opening} An effect is a share of that lead of {patched.lead:.2f} nats: 0 is none, and 1 is all of it."
    return f"{opening} The donor does not lead by {LEAST_LEAD:g} nats, so an effect is the raw difference, in nats."


def _notes(patched: Patched) -> Iterator[str]:
    if not patched.donor_solved:
        yield f"Neither greedy nor a sample solves the donor, {patched.donor}."
    if patched.problem_solved:
        yield f"Greedy or a sample already solves the recipient, {patched.problem}."
    if patched.over == "head":
        yield "Each head's output is copied at all the aligned positions at once."
    if unaligned := patched.donor_positions.count(None):
        yield f"The donor has no match for {count(unaligned, 'position')}, where nothing is copied."
    yield "Patching uses the gold, so it is no try. A map describes one pair of prompts, and tests nothing."


def _largest(patched: Patched) -> Rows:
    """The last block's outputs are the answer's logits themselves, so they locate nothing."""
    by_position = patched.over == "position"
    rows = patched.effects[:-1] if by_position else patched.effects
    cells = [(effect, block, column) for block, row in enumerate(rows) for column, effect in enumerate(row) if effect]
    best: dict[tuple[int, ...], tuple[float, int, int]] = {}
    for effect, block, column in sorted(cells, key=lambda cell: -abs(cell[0])):
        # A position's neighbouring blocks are much alike, so each position is listed once.
        best.setdefault((column,) if by_position else (block, column), (effect, block, column))

    def place(column: int) -> str:
        return f"{column}: {token_label(patched.tokens[column])}" if by_position else str(column)

    listed = [[place(column), str(block), f"{effect:+.3f}"] for effect, block, column in best.values()][:_LISTED]
    header = [patched.over.title(), "Block", "Largest effect" if patched.scaled else "Largest effect, in nats"]
    return [header, *listed] if listed else []
