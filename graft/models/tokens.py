"""A prompt as token ids, and the tokens that are forced to close a think block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Prompt = tuple[int, ...]


@dataclass(frozen=True)
class Thinking:
    """A think block that is still open after `budget` tokens is closed by forcing `closing`."""

    budget: int
    closing: tuple[int, ...]
    is_open: Callable[[Sequence[int]], bool]

    def forced(self, prompt: Prompt, tokens: Sequence[int]) -> int | None:
        over = len(tokens) - self.budget
        # Only the prompt's end can open the block: a question may mention the tag.
        if 0 <= over < len(self.closing) and self.is_open([*prompt[-8:], *tokens[: self.budget]]):
            return self.closing[over]
        return None
