"""The three kinds of sequence that a step extends."""

from dataclasses import dataclass, field

from graft.edits import Edit
from graft.engine.base import Decoding, Watcher
from graft.engine.cache import PageTable
from graft.engine.chain_writes import ChainWrites
from graft.engine.runner import Segment
from graft.engine.sampler import Picker
from graft.engine.sites import Sites
from graft.models.tokens import Prompt


@dataclass(eq=False)
class Prefill:
    """A prompt's keys, values and state up to, but without, its last token."""

    problem: str
    prompt: Prompt
    sites: Sites
    table: PageTable = field(default_factory=PageTable)
    clean_pass_done: bool = False  # its sites have the last token too
    chains: int = 0  # unfinished ones
    released: bool = False
    lost: int = 0  # the length of the longest table that was taken from it

    @property
    def missing(self) -> int:
        return len(self.prompt) - 1 - self.table.length

    def segment(self, count: int) -> Segment:
        start = self.table.length
        return Segment(self.table, self.prompt[start : start + count], sites=self.sites)


@dataclass(eq=False)
class CleanPass:
    """A clean pass over a prompt's last token, so that each graft's vector is known before its chain starts."""

    prefill: Prefill
    table: PageTable

    def segment(self, count: int) -> Segment:
        return Segment(self.table, self.prefill.prompt[-1:], sites=self.prefill.sites)


@dataclass(eq=False, slots=True)
class BatchRow:
    """Chains with the same graft, or none yet, and the same tokens so far, which are therefore computed once."""

    prefill: Prefill
    graft: Edit | None
    pickers: list[Picker]
    tokens: list[int] = field(default_factory=list)
    table: PageTable = field(default_factory=PageTable)
    writes: ChainWrites | None = None  # its graft's, once it has started
    watcher: Watcher | None = None
    lost: int = 0  # the length of the longest table that was taken from it
    fork_step: int = field(init=False)  # at which the next of its chains leaves for a graft of its own; 0 for never
    seeking: bool = field(init=False)  # whether one of its chains waits for the token that names its place

    def __post_init__(self) -> None:
        self.keep(self.pickers)

    def keep(self, pickers: list[Picker]) -> None:
        self.pickers = pickers
        self.fork_step = 0 if self.graft else min((p.fork_step for p in pickers if p.positions), default=0)
        self.seeking = any(picker.is_seeking for picker in pickers)

    def seek(self, decoding: Decoding) -> None:
        """Give a place to each chain whose text the row's newest token completes."""
        around, searched = self.prefill.sites.around, len(self.tokens) - 1
        self.keep([picker.located(self.tokens, decoding, around, searched) for picker in self.pickers])

    @property
    def missing(self) -> int:
        """One token, unless the row is catching up."""
        return len(self.prefill.prompt) + len(self.tokens) - self.table.length

    @property
    def can_start(self) -> bool:
        needs_sites = self.fork_step or self.seeking or (self.graft and self.writes is None)
        return not self.prefill.missing and (not needs_sites or self.prefill.clean_pass_done)

    @property
    def at_once(self) -> int:
        """How many tokens its next pass must take, so that its unresolved writes see the whole prompt."""
        return len(self.prefill.prompt) - self.table.length if self.writes and self.writes.unresolved else 0

    @property
    def until_host(self) -> int:
        """How many steps it can take before a fork, or a write that the host must work out."""
        if self.fork_step:
            return self.fork_step - len(self.tokens)
        writes = self.writes
        if writes and (writes.live or writes.unresolved) and self.table.length < writes.positions.stop:
            return max(writes.positions.start - self.table.length, 0)
        return 1 << 31

    def segment(self, count: int) -> Segment:
        prompt = self.prefill.prompt
        start = self.table.length
        generated = start - len(prompt)  # negative while the cache ends inside the prompt
        if generated < 0:
            uncached = [*prompt[start:], *self.tokens]
            tokens = uncached[:count]
        else:
            tokens = self.tokens[generated : generated + count]
        reaches_end = generated + count == len(self.tokens)
        sites = self.prefill.sites if self.writes else None
        return Segment(self.table, tokens, int(reaches_end), self.writes, sites)


Work = list[tuple[BatchRow | Prefill | CleanPass, int]]  # what to extend, and by how many tokens
