"""Whether two texts with the same numbers are one problem in other words, or two problems."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import compress, count
from typing import Literal

from graft.problems.vocabulary import ASKING, FILLER, MEANINGS, UNITS
from graft.problems.wording import is_quantity

Words = Sequence[str]
# What the two golds say: that the answers are the same, that they differ, or nothing.
Golds = Literal["agree", "differ", "unknown"]

_SHARED = {"agree": 0.5, "unknown": 0.6}  # the Dice index of two rewordings' content words, at the least
_SHARED_IN_QUESTION = 0.5
_MOST_ALIGNED = 400  # words, since aligning takes quadratic time
_SHORTEST_TYPO = 4  # letters


def quantities(words: Words) -> list[str]:
    """The numbers and operators in order, with the variables that they apply to and the words that are quoted."""
    places = set()
    for at in compress(count(), map(is_quantity, words)):
        places.add(at)
        if words[at] == "@":
            places.add(at + 1)
        elif not words[at][-1].isalnum():
            places.update(near for near in (at - 1, at + 1) if 0 <= near < len(words) and _is_letter(words[near]))
    return [words[at] for at in sorted(places) if at < len(words)]


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isascii()


def is_rewording(one: Words, other: Words, golds: Golds, has_options: bool) -> bool:
    """The less that the golds vouch for two texts, the less they may differ."""
    numbers = quantities(one)
    if numbers != quantities(other):
        return False
    ours, theirs = _content(one), _content(other)
    if ours == theirs:
        return not (golds == "differ" and _variables(one) != _variables(other))
    if golds == "differ":
        return False
    other = _without_typos(other, one)
    one = _without_typos(one, other)
    ours, theirs = _content(one), _content(other)
    if not any(word[-1].isdigit() or word[0] == "\\" for word in numbers) and not (has_options and golds == "agree"):
        return ours == theirs  # its words are all that such a problem has
    if _dice(ours, theirs) < _SHARED[golds] or _meanings_differ(one, other, golds):
        return False
    return _ask_the_same(one, other, golds) and not _swaps_a_word(one, other)


def _content(words: Words) -> list[str]:
    return [_stem(word) for word in words if word not in FILLER and not is_quantity(word)]


def _variables(words: Words) -> list[str]:
    """Single letters, of which "a" and "i" would otherwise pass for filler."""
    return [word for word in words if len(word) == 1]


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    if word in MEANINGS:
        return MEANINGS[word]
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def _dice(one: Words, other: Words) -> float:
    ours, theirs = set(one), set(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def _without_typos(words: Words, model: Words) -> Words:
    """`words`, with each that is one slip of the hand from a word of `model` spelt as it is there."""
    known = set(model)
    spellings = {slip: word for word in sorted(known) if word.isalpha() for slip in _slips(word)}
    mended = {}
    for word in set(words) - known:
        if word.isalpha():
            longer = spellings.get(word)
            mended[word] = longer or next((slip for slip in _slips(word) if slip in known), word)
    return [mended.get(word, word) for word in words]


@lru_cache(maxsize=1 << 12)
def _slips(word: str) -> list[str]:
    """The word with one inner letter dropped, or two exchanged. A changed letter often makes another word."""
    if not _SHORTEST_TYPO <= len(word) <= 20:
        return []
    inner = range(1, len(word) - 1)
    dropped = [word[:at] + word[at + 1 :] for at in inner]
    return dropped + [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in inner]


def _meanings_differ(one: Words, other: Words, golds: Golds) -> bool:
    """Whether a word such as "more" or "hours" was replaced. Only golds that agree excuse one that was added."""
    ours, theirs = (Counter(MEANINGS[word] for word in words if word in MEANINGS) for words in (one, other))
    if golds != "agree" and (ours.keys() ^ theirs.keys()) - UNITS.keys():
        return True
    return bool(ours - theirs and theirs - ours)


def _question_start(words: Words) -> int:
    """Where the last question opens. A text that asks nothing is its own question."""
    return max((at for at, word in enumerate(words) if word in ASKING), default=0)


def _ask_the_same(one: Words, other: Words, golds: Golds) -> bool:
    ours, theirs = _asked(one, other), _asked(other, one)
    if ours == theirs:
        return True
    changed = set(ours) ^ set(theirs)
    if not changed and "than" in ours:  # the two sides of a comparison have changed places
        return ours[ours.index("than") :] == theirs[theirs.index("than") :] and golds == "agree"
    if golds != "agree" or any(word in MEANINGS and word not in UNITS for word in changed):
        return False
    in_both_stories = set(_content(one[: _question_start(one)])) & set(_content(other[: _question_start(other)]))
    if changed & in_both_stories and not (changed <= set(ours) or changed <= set(theirs)):
        return False  # it asks about another of the story's things
    return _dice(ours, theirs) >= _SHARED_IN_QUESTION


def _asked(words: Words, other: Words) -> list[str]:
    """The question's content words. A name of the story's that the other text never uses was renamed, and is ""."""
    start = _question_start(words)
    renamed = set(_content(words[:start])) - set(_content(other)) - MEANINGS.keys()
    return ["" if word in renamed else word for word in _content(words[start:])]


def _swaps_a_word(one: Words, other: Words) -> bool:
    """Whether one thing that both texts speak of stands in the place of another, as apples may for pears."""
    shared = set(_content(one)) & set(_content(other))
    one, other = one[-_MOST_ALIGNED:], other[-_MOST_ALIGNED:]
    for _, start, end, other_start, other_end in SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
        ours, theirs = _content(one[start:end]), _content(other[other_start:other_end])
        if len(ours) == len(theirs) == 1 and ours != theirs and shared.issuperset(ours + theirs):
            return True
    return False
