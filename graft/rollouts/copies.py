"""Samples that are copies of one another, as from a cache, a fixed seed or greedy decoding."""

from array import array
from collections import Counter, defaultdict
from math import gcd
from statistics import mode

from graft.rollouts.responses import Rollout

_NEARLY_ALL = 0.9
# Bare letters and digits often agree by themselves, and so may a few short replies.
_BARE_LENGTH, _NEARLY_ALL_IF_BARE, _FEWEST_WORDS = 8, 0.99, 10
LONG = 200  # characters, at which two samples hardly ever agree by themselves


class Copies:
    """Sees every sample of an import, and then tells which of them are new tries."""

    def __init__(self) -> None:
        self._texts: dict[str, array[int]] = defaultdict(lambda: array("q"))  # hashes, by problem
        self._sizes: dict[str, tuple[int, int]] = {}  # characters and words of a problem's first sample
        self._met: Counter[tuple[str, int]] = Counter()
        self._times = 1  # that each try was written
        self.dropped = 0

    def add(self, key: str, rollout: Rollout) -> None:
        if not rollout.text.strip():  # replies that spent their cap unseen only look alike
            return
        self._texts[key].append(hash(rollout.text))
        if key not in self._sizes:
            self._sizes[key] = len(rollout.text), len(rollout.text.split(maxsplit=_FEWEST_WORDS))

    @property
    def _several(self) -> dict[str, tuple[int, ...]]:
        """For each problem with several samples, how many times each of its texts came."""
        return {key: tuple(Counter(texts).values()) for key, texts in self._texts.items() if len(texts) > 1}

    @property
    def mostly_differ(self) -> bool:
        several = self._several
        return 2 * sum(len(texts) > 1 for texts in several.values()) > len(several)

    def settle(self) -> None:
        """Samples are copies only where nearly every problem's are. Elsewhere, they happen to agree."""
        several = self._several
        copied = {key: texts for key, texts in several.items() if gcd(*texts) > 1}
        characters = sum(self._sizes[key][0] for key in copied)
        words = sum(self._sizes[key][1] for key in copied)
        share = _NEARLY_ALL_IF_BARE if characters < _BARE_LENGTH * len(copied) else _NEARLY_ALL
        if words < _FEWEST_WORDS or len(copied) < share * len(several):
            return
        if mode(len(texts) for texts in copied.values()) == 1:
            self._times = max(map(sum, several.values()))
        else:
            self._times = mode(gcd(*texts) for texts in copied.values())

    def is_copy(self, key: str, rollout: Rollout) -> bool:
        """Ask once for each sample, in order, after `settle`."""
        if self._times == 1 or not rollout.text.strip():
            return False
        mark = key, hash(rollout.text)
        is_copy = self._met[mark] % self._times > 0
        self._met[mark] += 1
        self.dropped += is_copy
        return is_copy

    def note(self) -> str | None:
        cause = "as from a cache, a fixed seed or greedy decoding"
        if self.dropped:
            return f"Nearly every problem's samples are copies, {cause}. Copies are one try: {self.dropped:,} left out."
        several = self._several
        alike = sum(len(texts) == 1 and self._sizes[key][0] >= LONG for key, texts in several.items())
        if 10 * alike > len(several):
            return (
                f"In {alike:,} of {len(several):,} problems, all the samples are one long text, {cause}. "
                "They all count, since the other problems' samples differ. Check how they were drawn."
            )
        return None
