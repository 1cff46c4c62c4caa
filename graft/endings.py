"""Where a reply ends, besides at an end token or the cap. The rules read that one reply's text, and nothing else."""

from dataclasses import dataclass
from typing import NamedTuple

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

    def watch(self) -> "Watch":
        return Watch(self)

    def find(self, text: str) -> Ending | None:
        """Where a reply would have ended, had it been watched as it came."""
        return self.watch().add(text)


class Watch:
    """Follows one reply. The ending is the same, in whatever pieces the text comes."""

    def __init__(self, endings: Endings) -> None:
        self.endings = endings
        self.text = ""

    def add(self, piece: str) -> Ending | None:
        self.text += piece
        places = [self.text.find(stop) for stop in self.endings.stop or () if stop in self.text]
        return Ending("eos", min(places)) if places else None
