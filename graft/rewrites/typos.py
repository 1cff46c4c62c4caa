"""Slips of the keyboard in ordinary words."""

import re
from collections.abc import Iterator
from functools import cache
from random import Random

from graft.rewrites.ordinary import ORDINARY, REAL
from graft.rewrites.passage import WORD, Passage
from graft.rewrites.registry import Declined, Reason, rewrite

# A word that touches anything but spaces and a stop may be part of a formula, a path or a compound.
_FREE_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]{3,}(?=[.,?!:;]?(?!\S))")
# These keep their meaning at the head of a sentence, where any other capital may be a name.
_OPENERS = re.compile("What|Which|When|There|Suppose|Calculate|Compute|Determine|Evaluate|Simplify|Find|Solve")
_GLUED = re.compile(r" (?:the|his|their|that)\b(?= [a-z])")
_CODE = re.compile(r"[=<>{};]\s*$|^[^\S\n]*(?:def|for|while|if|return|print)\b.*[(:]", re.M)
_WORDS_PER_SLIP = 12
_MOST_SLIPS = 4


@rewrite("typos")
def typos(passage: Passage, rng: Random) -> Iterator[str]:
    """About one slip in twelve words, at most four, and never two in the same word."""
    if passage.is_about_spelling or _CODE.search(passage.prose):
        raise Declined(Reason.WORDING)
    # A word of the answer must stay as the answer spells it.
    answers = set(WORD.findall(passage.answers.lower()))
    heads = {sentence.start for sentence in passage.body}
    found: dict[str, list[re.Match[str]]] = {}
    for word in _FREE_WORD.finditer(passage.prose):
        is_ordinary = word[0] in ORDINARY or (_OPENERS.fullmatch(word[0]) and word.start() in heads)
        if is_ordinary and word[0].lower() not in answers and _slips(word[0], passage):
            found.setdefault(word[0], []).append(word)
    if not found:
        raise Declined(Reason.NO_WORD)
    words = list(found)
    count = min(1 + len(passage.prose.split()) // _WORDS_PER_SLIP, _MOST_SLIPS, len(words))
    while True:
        edits = []
        for text in rng.sample(words, count):
            start, end = rng.choice(found[text]).span()
            if _GLUED.match(passage.prose, end) and rng.random() < 0.5:
                edits.append((end, end + 1, ""))
            else:
                edits.append((start, end, rng.choice(_slips(text, passage))))
        yield passage.edited(edits)


def _slips(word: str, passage: Passage) -> list[str]:
    return [slip for slip in misspellings(word) if slip.lower() not in passage.words]


@cache
def misspellings(word: str) -> tuple[str, ...]:
    """`word` with inner letters swapped or doubled. Dropping one would too often leave another word."""
    inner = range(1, len(word) - 1)
    slips = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in inner[:-1]]
    slips += [word[:at] + word[at] + word[at:] for at in inner if word[at] not in (word[at - 1], word[at + 1])]
    return tuple(
        slip for slip in dict.fromkeys(slips) if slip != word and slip not in ORDINARY and slip.lower() not in REAL
    )
