"""Where a chain's sentences begin, in characters and in tokens."""

import heapq
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

_CLOSERS = r"[\"')\]*”’」]{0,4}+"
_END = re.compile(
    r"\n++"
    rf"|(?<!\b[DM]r)(?<!\bMrs)(?<!\bMs)(?<!\b[A-Za-z]\.[A-Za-z])[.!?]{_CLOSERS}(?=[ \t]++[^\sa-z])"
    rf"|[。！？]{_CLOSERS}(?![。！？]|[ \t\r]*+\n)"
)
_MARKER = re.compile(r"\W*+(?:(?:Step )?\d{1,2}[.)]\W*+)?")  # a list's number, or a line such as \[


def sentence_starts(text: str) -> list[int]:
    """From 0. A line's end is a sentence's, and what says nothing by itself goes with the next."""
    starts, last = [0], 0
    for end in _END.finditer(text):
        # Only the newest piece is read, since all before it in this sentence said nothing.
        numbered = "\n" not in end[0] and _MARKER.fullmatch(text, last, end.end())
        if not numbered and any(map(str.isalnum, text[last : end.end()])):
            starts.append(end.end())
        last = end.end()
    return starts if any(map(str.isalnum, text[starts[-1] :])) else starts[:-1] or [0]


def spread(count: int, most: int) -> list[int]:
    """At most `most` of range(count), 0 among them. Each halves the widest gap, so a larger `most` keeps them all."""
    chosen, gaps = [0], [(-count, 0)]
    while len(chosen) < min(count, most):
        negative, start = heapq.heappop(gaps)
        half = -negative // 2
        chosen.append(start + half)
        heapq.heappush(gaps, (-half, start))
        heapq.heappush(gaps, (negative + half, start + half))
    return sorted(chosen)


def stretches(tokens: Sequence[int], decode: Callable[[Sequence[int]], str], most: int) -> dict[int, str]:
    """At most `most` runs of whole sentences that make up a chain, each under the number of tokens before it."""
    text = decode(tokens)
    starts = sentence_starts(text)

    def step_at(offset: int) -> int:
        return bisect_left(range(len(tokens)), True, key=lambda step: decode(tokens[:step]).startswith(text[:offset]))

    steps = sorted({step_at(starts[index]) for index in spread(len(starts), most)} - {len(tokens)})
    offsets = [len(decode(tokens[:step])) for step in steps]
    return {step: text[start:end] for step, start, end in zip(steps, offsets, [*offsets[1:], None], strict=True)}
