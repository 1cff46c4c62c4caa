"""A chain is in a loop when, for a long stretch, it says nothing that it has not said twice before."""

import re
from collections import deque
from typing import NamedTuple

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Each kind has a longest form, so that endless digits, letters or blank lines make endless words.
_WORD = re.compile(rf"(?P<number>\d{{1,3}})|[{_CJK}]|[^\W\d_{_CJK}]{{1,16}}|[\W_]{{8}}")
_STEP_LABEL = re.compile(r"(?:\n[ #*(]{0,6}|\b(?:[Ss]tep|STEP) )\Z")  # before the number of a step or a list's item
_ANY_NUMBER = "0"
_HORIZON = 4096  # words that are remembered


class _Rule(NamedTuple):
    phrase: int  # words in a phrase
    window: int  # the latest phrases, which are judged
    fresh: int  # the most of those that may have been said fewer than twice before


_VERBATIM = _Rule(phrase=6, window=160, fresh=8)
# Honest work, such as trying cases, also changes only its numbers, so this rule waits far longer.
_BUT_FOR_NUMBERS = _Rule(phrase=4, window=640, fresh=32)


class _Repetition:
    def __init__(self, rule: _Rule) -> None:
        self.rule = rule
        self._phrase: deque[str] = deque(maxlen=rule.phrase)
        self._said: deque[int] = deque()
        self._times: dict[int, int] = {}
        self._fresh: deque[int] = deque(maxlen=rule.fresh + 1)  # the places of the latest fresh phrases
        self.words = 0

    def add(self, word: str) -> int:
        """Returns how many of the latest words hold no more fresh phrases than the rule allows."""
        self.words += 1
        self._phrase.append(word)
        phrase = hash(tuple(self._phrase))
        times = self._times.get(phrase, 0)
        self._times[phrase] = times + 1
        self._said.append(phrase)
        if len(self._said) > _HORIZON:
            self._forget(self._said.popleft())
        if times < 2:
            self._fresh.append(self.words)
        return self.words - self._fresh[0]

    def _forget(self, phrase: int) -> None:
        self._times[phrase] -= 1
        if not self._times[phrase]:
            del self._times[phrase]


class LoopFinder:
    def __init__(self) -> None:
        self._verbatim, self._but_for_numbers = _Repetition(_VERBATIM), _Repetition(_BUT_FOR_NUMBERS)
        self._read = 0

    def read(self, text: str) -> int | None:
        """`text` is the whole reply so far. Returns the length at which it is first known to loop."""
        for match in _WORD.finditer(text, self._read):
            if match.end() == len(text):
                break  # the word may go on
            self._read = match.end()
            if self._loops_at(match):
                return match.end()
        return None

    def _loops_at(self, match: re.Match[str]) -> bool:
        word = masked = match[0]
        if match["number"]:
            masked = _ANY_NUMBER
            if _STEP_LABEL.search(match.string, max(match.start() - 8, 0), match.start()):
                word = _ANY_NUMBER
        if self._verbatim.add(word) >= _VERBATIM.window:
            return True
        # A chain that has worked for long is given as long again.
        stale = self._but_for_numbers.add(masked)
        return stale >= _BUT_FOR_NUMBERS.window and 2 * stale >= self._but_for_numbers.words
