"""Find a run's problems in another file, such as the trainer's own, whose prompts may be wrapped differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from graft.problems.golds import share_a_gold
from graft.records import Problem

Pair = tuple[Problem, Problem]
_TOKEN = re.compile(r"\w+|\S")
_RAREST = 6  # phrases, by which a question is looked up
_COUNTERS = 1 << 22  # phrases share them, so that counting takes fixed memory


def matches(ours: Sequence[Problem], theirs: Sequence[Problem]) -> list[Pair]:
    """Pairs of our problem and theirs. A looser test sees only those that every stricter one left over."""
    pairs: list[Pair] = []
    for test in (_same_key, _same_chat, _same_question, _theirs_wraps_ours, _ours_wraps_theirs):
        found = list(test(ours, theirs)) if ours and theirs else []
        pairs += found
        ours = _without(ours, {our.key for our, _ in found})
        theirs = _without(theirs, {their.key for _, their in found})
    return pairs


def _without(problems: Sequence[Problem], keys: set[str]) -> list[Problem]:
    return [problem for problem in problems if problem.key not in keys]


def _same_key(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    return _equal(ours, theirs, lambda problem: problem.key)


def _same_chat(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    def chat(problem: Problem) -> Hashable:
        turns = [message["content"] for message in problem.messages or ()] or [problem.question]
        return _unspaced(turns), _unspaced(problem.options or ())

    return _equal(ours, theirs, chat)


def _same_question(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    """A log also holds the system message that the chat template added."""
    return _equal(ours, theirs, lambda problem: _unspaced(_texts(problem)))


def _texts(problem: Problem) -> list[str]:
    return [problem.question, *(problem.options or ())]


def _unspaced(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple("".join(text.split()) for text in texts)


def _equal(ours: Sequence[Problem], theirs: Sequence[Problem], name: Callable[[Problem], Hashable]) -> Iterator[Pair]:
    """Problems with equal names. Where several share one, the gold must agree too."""
    namesakes = defaultdict(list)
    for our in ours:
        namesakes[name(our)].append(our)
    counts = Counter(map(name, theirs))
    for their in theirs:
        found = namesakes.get(name(their), [])
        is_unique = len(found) == 1 and counts[name(their)] == 1
        yield from ((our, their) for our in found if is_unique or _golds_fit(our, their))


def _golds_fit(one: Problem, other: Problem) -> bool:
    return not one.gold or not other.gold or share_a_gold(one, other)


def _theirs_wraps_ours(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    return _wrapped(ours, theirs)


def _ours_wraps_theirs(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    return ((our, their) for their, our in _wrapped(theirs, ours))


def _wrapped(bare: Sequence[Problem], chats: Sequence[Problem]) -> Iterator[Pair]:
    """Each of `bare`, with the chat that holds its question and options, has its gold, and adds the least."""
    chats = [problem for problem in chats if problem.messages]
    if not chats:
        return
    index = _PhraseIndex(bare)
    found = []
    for chat in chats:
        whole = _spaced(" ".join(_texts(chat)))
        for problem in index.candidates(whole):
            parts = [_spaced(part) for part in _texts(problem)]
            if all(map(whole.__contains__, parts)) and _golds_fit(problem, chat):
                found.append((len(whole) - sum(map(len, parts)), problem, chat))
    taken_bare, taken_chats = set(), set()
    for _, problem, chat in sorted(found, key=lambda match: (match[0], match[1].key, match[2].key)):
        if problem.key not in taken_bare and chat.key not in taken_chats:
            taken_bare.add(problem.key)
            taken_chats.add(chat.key)
            yield problem, chat


class _PhraseIndex:
    """Problems by their rarest pairs of tokens, which spares comparing each question with each chat.

    One phrase would not do: where problems share a template, each of its numbers is in many of them.
    """

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.counts = np.zeros(_COUNTERS, np.int32)
        for problem in problems:
            self.counts[_own_phrases(problem)] += 1
        # A path is the hash of a problem's rarest phrase, then of that and its next rarest, and so on.
        self.paths: set[int] = set()
        self.problems: dict[int, list[Problem]] = defaultdict(list)
        for problem in problems:
            path = 0
            for phrase in self._rarest_first(_own_phrases(problem))[:_RAREST]:
                path = hash((path, phrase))
                self.paths.add(path)
            self.problems[path].append(problem)

    def candidates(self, text: str) -> Iterator[Problem]:
        """The problems whose rarest phrases are all in `text`."""
        tokens = _TOKEN.findall(text)
        reached = [0]
        for phrase in self._rarest_first([hash(phrase) % _COUNTERS for phrase in (*tokens, *pairwise(tokens))]):
            reached += [longer for path in reached if (longer := hash((path, phrase))) in self.paths]
        for path in reached[1:]:
            yield from self.problems.get(path, ())

    def _rarest_first(self, phrases: list[int]) -> list[int]:
        counted = set(zip(self.counts[phrases].tolist(), phrases, strict=True))
        return [phrase for count, phrase in sorted(counted) if count]


def _own_phrases(problem: Problem) -> list[int]:
    texts = map(_TOKEN.findall, _texts(problem))
    return [hash(phrase) % _COUNTERS for tokens in texts for phrase in list(pairwise(tokens)) or tokens]


def _spaced(text: str) -> str:
    """The text with a space on each side of every token, so that `in` finds whole tokens alone."""
    return f" {' '.join(_TOKEN.findall(text))} "
