"""What the engines take, give and promise."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from graft.arms.base import Arm
from graft.edits import Decode
from graft.errors import GraftError, log
from graft.models.hardware import is_out_of_memory
from graft.models.taps import Tap
from graft.models.tokens import Prompt, Thinking
from graft.records import Stop
from graft.vectors.surroundings import ALONE, Donor, Surroundings

Watcher = Callable[[Sequence[int]], Stop | None]  # sees one chain's tokens as they grow, and says if it has ended


class Unsupported(Exception):
    """The fast path cannot serve this model; the message says why."""


@dataclass(frozen=True)
class Decoding:
    """Every setting that decides a chain's tokens, given its prompt and arm."""

    max_new_tokens: int
    end_tokens: frozenset[int] = frozenset()
    temperature: float = 0.7
    top_p: float = 0.9
    seed: int = 0
    context: int | None = None
    top_k: int | None = None
    presence_penalty: float = 0.0
    thinking: Thinking | None = None
    repetition_penalty: float = 1.0
    watcher: Callable[[Prompt], Watcher] | None = None  # makes one for a chain of this prompt
    k: int = 0  # the samples that define the stratum, after which a sampled graft takes its seed
    decode: Decode | None = None  # spells a reply, for a place that is named by its token

    def watch(self, prompt: Prompt) -> Watcher | None:
        return self.watcher(prompt) if self.watcher else None

    def stop(self, prompt: Prompt, tokens: Sequence[int], watcher: Watcher | None = None) -> Stop | None:
        if tokens[-1] in self.end_tokens:
            return "eos"
        full = self.context is not None and len(prompt) + len(tokens) >= self.context
        if full or len(tokens) >= self.max_new_tokens:
            return "length"
        return watcher(tokens) if watcher else None


@dataclass(frozen=True)
class Finished:
    problem: str
    arm: Arm
    tokens: tuple[int, ...]
    stop: Stop
    applied: bool = True  # False if its graft had no position to change


@dataclass(frozen=True)
class Setup:
    """What an engine runs on, as a run records it."""

    kernels: str  # "torch" or "triton"
    sampler: str  # "host" or "device"
    batch_invariant: bool  # a chain depends on its prompt, arm and seed, and never on its neighbours


class Engine(ABC):
    """Accepts chains at any time, and hands them back as they finish."""

    def __init__(self, decoding: Decoding, batch_size: int, setup: Setup) -> None:
        self.decoding = decoding
        self.setup = setup
        self.batch_size = batch_size
        self.generated = 0  # tokens handed to chains
        self.computed = 0  # tokens put through the model; shared ones count once
        self.observer: Callable[[str, Arm, Tensor], None] | None = None  # sees each step's logits

    @abstractmethod
    def submit(self, problem: str, prompt: Prompt, arms: Sequence[Arm], around: Surroundings = ALONE) -> None:
        """Queue one chain per arm. `problem` names the prompt, whose prefill they all share.

        Until the problem is released, `around` must hold all that it held for the chains that are still under way.
        """

    @abstractmethod
    def step(self) -> list[Finished]:
        """Decode a little: one forward pass, or one burst."""

    @abstractmethod
    def release(self, problem: str) -> None:
        """No more chains of this problem will come, so its prefill can go."""

    @property
    @abstractmethod
    def pending(self) -> int:
        """Chains submitted and not yet finished."""

    @abstractmethod
    def _states(self, text: Prompt) -> dict[Tap, Tensor]:
        """Each tap's clean outputs [tokens, width], from a pass that leaves the chains under way as they are."""

    def donor(self, text: Prompt, prompt_length: int) -> Donor:
        """Return the states that were there when each token of a chain was chosen."""
        states = self._states(text)
        return Donor(prompt_length, {tap: held.cpu() for tap, held in states.items()})

    @abstractmethod
    def _logits(self, text: Prompt, start: int) -> Iterator[Tensor]:
        """[tokens, vocabulary] from position `start` on, a few at a time, from a pass like that of `_states`."""

    def logits_along(self, prompt: Prompt, tokens: Sequence[int]) -> Iterator[Tensor]:
        """Yield the logits that each of `tokens` was chosen from."""
        return self._logits((*prompt, *tokens[:-1]), len(prompt) - 1)

    @abstractmethod
    def _shrink(self) -> bool:
        """Make later steps smaller. False if they cannot be."""

    def _recover(self, error: Exception) -> None:
        """Go on after a step that ran out of memory; raise any other error."""
        if not is_out_of_memory(error):
            raise error
        if not self._shrink():
            raise GraftError("Out of memory on a single chain. Free some, or use a smaller model.") from error
        log.warning("Out of memory: going on with a batch of %d.", self.batch_size)

    @property
    def hungry(self) -> bool:
        # A little more than a batch, so that a prefill is ready when a row frees up.
        return self.pending < self.batch_size * 1.125

    def drain(self) -> list[Finished]:
        finished = []
        while self.pending:
            finished += self.step()
        return finished
