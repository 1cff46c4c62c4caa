"""The three kinds of sequence that a step extends."""

from dataclasses import dataclass, field

from graft.engine.base import Prompt
from graft.engine.cache import PageTable
from graft.engine.interventions import Intervention, Write
from graft.engine.runner import Segment
from graft.engine.sampler import Picker
from graft.engine.sites import Sites


@dataclass(eq=False)
class Prefill:
    """A prompt's keys, values and state up to, but without, its last token."""

    problem: str
    prompt: Prompt
    sites: Sites
    long: bool = False  # for chains past the rotary switch
    table: PageTable = field(default_factory=PageTable)
    scouted: bool = False  # its sites have the last token too
    chains: int = 0  # unfinished ones
    released: bool = False

    @property
    def missing(self) -> int:
        return len(self.prompt) - 1 - self.table.length

    def segment(self, count: int) -> Segment:
        start = self.table.length
        return Segment(self.table, self.prompt[start : start + count], sites=self.sites, long=self.long)


@dataclass(eq=False)
class Scout:
    """A clean pass over a prompt's last token, so that each graft's vector is known before its chain starts."""

    prefill: Prefill
    table: PageTable

    def segment(self, count: int) -> Segment:
        return Segment(self.table, self.prefill.prompt[-1:], sites=self.prefill.sites, long=self.prefill.long)


@dataclass(eq=False, slots=True)
class BatchRow:
    """Chains with the same graft and the same tokens so far, which are therefore computed once."""

    prefill: Prefill
    graft: Intervention | None
    pickers: list[Picker]
    tokens: list[int] = field(default_factory=list)
    table: PageTable = field(default_factory=PageTable)
    write: Write | None = None  # its graft's, once it has started

    @property
    def missing(self) -> int:
        """One token, unless the row lost its pages and is catching up."""
        return len(self.prefill.prompt) + len(self.tokens) - self.table.length

    @property
    def can_start(self) -> bool:
        return not self.prefill.missing and (self.graft is None or self.write is not None or self.prefill.scouted)

    def segment(self, count: int) -> Segment:
        prompt = self.prefill.prompt
        done = self.table.length - len(prompt)
        tokens = self.tokens[done : done + count] if done >= 0 else [prompt[-1], *self.tokens[: count - 1]]
        return Segment(self.table, tokens, done + count == len(self.tokens), self.write, None, self.prefill.long)


Work = list[tuple[BatchRow | Prefill | Scout, int]]  # what to extend, and by how many tokens
