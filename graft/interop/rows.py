"""One row of a host's batch: its prompt, its reply so far, and the columns that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from graft.edits import Decode, Place
from graft.interop.edits import within
from graft.vectors.writes import Write


@dataclass
class GraftedRow:
    index: int  # in the batch
    slot: int  # in the context's `applied`
    columns: list[int]  # of the input's real tokens
    input_width: int  # with padding, and so the column of the first generated token
    prompt: list[int]
    reply: list[int]  # what the input holds after the prompt, and then what has been generated
    place: Place  # with its step, once a token has been located
    writes: dict[int, Write | None] = field(default_factory=dict)  # by block
    end: int | None = None  # the column of the token that ended its chain, after which `generate` feeds it padding
    _searched: int = 0  # how many of the reply's tokens are known not to complete the place's text

    def read(self, first: int, tokens: Sequence[int], ends: frozenset[int], decode: Decode | None) -> None:
        """Take generated tokens, from column `first` on. They replace any that were there, as a rejected draft's."""
        if self.end is None or self.end >= first:
            self.end = next((column for column, token in enumerate(tokens, first) if token in ends), None)
        if decode is None:
            return
        kept = len(self.columns) - len(self.prompt) + first - self.input_width
        self.reply[kept:] = tokens
        if self.place.number > kept:
            self.place = self.place._replace(number=0)
        self.place = self.place.located(self.reply, decode, min(self._searched, kept))
        self._searched = len(self.reply)

    def columns_to_edit(self, span: range) -> dict[int, int]:
        """Return each position of the place that lies in the columns `span`, with its column."""
        positions, given = self.place.positions(len(self.prompt)), len(self.columns)
        padding = self.input_width - given
        in_input = within(positions, 0, 0 if span.start else given)
        generated = within(positions, max(given, span.start - padding), span.stop - padding)
        return {at: self.columns[at] for at in in_input} | {at: at + padding for at in generated}
