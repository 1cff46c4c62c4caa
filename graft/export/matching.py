"""Find a run's problems in another file, such as the trainer's own, whose prompts may be wrapped differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from graft.problems.golds import share_a_gold
from graft.records import Problem

Pair = tuple[Problem, Problem]
_TOKEN = re.compile(r"\w+|\S")
_PHRASE = 3  # tokens, by which a question is looked up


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
        yield from ((our, their) for our in found if is_unique or share_a_gold(our, their))


def _theirs_wraps_ours(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    return _wrapped(ours, theirs)


def _ours_wraps_theirs(ours: Sequence[Problem], theirs: Sequence[Problem]) -> Iterator[Pair]:
    return ((our, their) for their, our in _wrapped(theirs, ours))


def _wrapped(bare: Sequence[Problem], chats: Sequence[Problem]) -> Iterator[Pair]:
    """Each of `bare`, with the chat that holds its question and options, has its gold, and adds the least."""
    chats = [problem for problem in chats if problem.messages]
    if not chats:
        return
    index = _by_rarest_phrase(bare)
    spaced = {problem.key: [_spaced(part) for part in _texts(problem)] for problem in bare}
    found = []
    for chat in chats:
        whole = _spaced(" ".join(_texts(chat)))
        for phrase in _phrases(whole, range(1, _PHRASE + 1)):
            for problem in index.get(phrase, ()):
                parts = spaced[problem.key]
                if all(map(whole.__contains__, parts)) and share_a_gold(problem, chat):
                    found.append((len(whole) - sum(map(len, parts)), problem, chat))
    taken_bare, taken_chats = set(), set()
    for _, problem, chat in sorted(found, key=lambda match: (match[0], match[1].key, match[2].key)):
        if problem.key not in taken_bare and chat.key not in taken_chats:
            taken_bare.add(problem.key)
            taken_chats.add(chat.key)
            yield problem, chat


def _by_rarest_phrase(problems: Sequence[Problem]) -> dict[tuple[str, ...], list[Problem]]:
    """An index that spares comparing each question with each chat."""

    def phrases(problem: Problem) -> set[tuple[str, ...]]:
        texts = _texts(problem)
        return {phrase for text in texts for phrase in _phrases(text, [_PHRASE]) or [tuple(_TOKEN.findall(text))]}

    counts = Counter(phrase for problem in problems for phrase in phrases(problem))
    index = defaultdict(list)
    for problem in problems:
        index[min(phrases(problem), key=counts.__getitem__)].append(problem)
    return index


def _phrases(text: str, lengths: Sequence[int]) -> set[tuple[str, ...]]:
    tokens = _TOKEN.findall(text)
    return {tuple(tokens[start : start + n]) for n in lengths for start in range(len(tokens) - n + 1)}


def _spaced(text: str) -> str:
    """The text with a space on each side of every token, so that `in` finds whole tokens alone."""
    return f" {' '.join(_TOKEN.findall(text))} "
