"""The rules that end a reply read text, and an engine makes tokens."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graft.endings import Endings
from graft.engine.base import Finished
from graft.records import Stop

_EVERY = 8  # tokens between two looks
_CONTEXT = 4  # tokens before the new ones, since a tokenizer may drop a text's first space
Decode = Callable[[Sequence[int]], str]


@dataclass
class TokenWatch:
    """Tells an engine that a chain has ended, a few tokens late. `cut` then finds the exact place."""

    endings: Endings
    decode: Decode
    begun: str

    def __post_init__(self) -> None:
        self._watch = self.endings.watch(self.begun)
        self._read = 0

    def __call__(self, tokens: Sequence[int]) -> Stop | None:
        unread = len(tokens) - self._read
        if unread < _EVERY:
            return None
        start = max(self._read - _CONTEXT, 0)
        piece = self.decode(tokens[start:])[len(self.decode(tokens[start : self._read])) :]
        if piece.endswith("\ufffd") and unread < 2 * _EVERY:
            return None  # a character's last bytes are still to come
        self._read = len(tokens)
        if not self._watch.add(piece):
            return None
        # Only the whole text decides, so that no chain depends on when it was looked at.
        self._watch = self.endings.watch(self.begun)
        ending = self._watch.add(self.decode(tokens).rstrip("\ufffd"))
        return ending.stop if ending else None


def cut(done: Finished, text: str, endings: Endings, decode: Decode, begun: str) -> tuple[Finished, str]:
    """A chain and its text up to its ending, if it has one. Its last token is the first that goes past the text."""
    ending = endings.find(text, begun)
    if not ending:
        return done, text
    tokens = done.tokens
    count = bisect_right(range(len(tokens)), ending.length, key=lambda count: len(decode(tokens[:count])))
    return replace(done, tokens=tokens[:count], stop=ending.stop), text[: ending.length]
