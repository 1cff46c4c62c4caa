"""Where a reply ends, besides at an end token or the cap. The rules read that one reply's text, and nothing else.

Stored runs resume under these rules, so a change to one needs a new setting.
"""

from dataclasses import dataclass
from typing import NamedTuple

from graft.endings.loops import LoopFinder
from graft.endings.questions import next_question
from graft.records import Stop

CAP, THINKING_CAP = 4096, 32768  # the default caps, in tokens


class Ending(NamedTuple):
    stop: Stop
    length: int  # of the text that is kept


@dataclass(frozen=True)
class Endings:
    """With `stop` None, a reply that has answered ends where it starts another question."""

    loops: bool = True
    stop: tuple[str, ...] | None = None
    turn_end: str | None = None  # the chat template's, where the vocabulary has no token for it

    def watch(self, begun: str = "") -> "Watch":
        """`begun` is how the prompt began the reply: a prefill, or the marker of an open think block."""
        return Watch(self, begun)

    def find(self, text: str, begun: str = "") -> Ending | None:
        """Where a reply would have ended, had it been watched as it came."""
        return self.watch(begun).add(text)


class Watch:
    """Follows one reply. The ending is the same, in whatever pieces the text comes."""

    def __init__(self, endings: Endings, begun: str) -> None:
        self.text = ""
        self._begun = begun
        self._stops = [stop for stop in (*(endings.stop or ()), endings.turn_end) if stop]
        self._questions = endings.stop is None
        self._loops = LoopFinder() if endings.loops else None

    def add(self, piece: str) -> Ending | None:
        known = len(self.text)
        self.text += piece
        found: list[tuple[int, Ending]] = []  # each with the length of text that shows it
        for stop in self._stops:
            start = self.text.find(stop, max(known - len(stop) + 1, 0))
            if start >= 0:
                found.append((start + len(stop), Ending("eos", start)))
        if self._questions and (question := next_question(self.text, known, self._begun)):
            found.append((question.stop, Ending("eos", question.start)))
        if self._loops and (end := self._loops.read(self.text)):
            found.append((end + 1, Ending("loop", end)))
        return min(found)[1] if found else None
