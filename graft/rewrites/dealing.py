"""Dealing a problem's twins in turn over the rewrites that apply to it."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

from graft.errors import GraftError
from graft.records import BASELINES, REWRITES, Problem, seed_of
from graft.rewrites.passage import Passage
from graft.rewrites.registry import Declined, Reason, lookup

_PATIENCE = 30  # repeats in a row after which a rewrite has run out


@dataclass(frozen=True)
class Dealt:
    """The dealt twins, then the baselines; and the reason of each rewrite that does not apply."""

    twins: list[Problem]
    declined: dict[str, str]


def make_twins(
    problem: Problem, count: int = 9, seed: int = 0, rewrites: Sequence[str] = (*REWRITES, *BASELINES)
) -> Dealt:
    """Up to `count` twins, and the baselines on top. A twin's text depends on neither `count` nor `rewrites`."""
    if count < 0:
        raise GraftError(f"Cannot make {count} twins. Ask for 0 or more.")
    passage = Passage(problem)
    streams: dict[str, Iterator[Problem]] = {}
    declined: dict[str, str] = {}
    for name in dict.fromkeys([*(name for name in REWRITES if name in rewrites), *sorted(rewrites)]):
        stream = _twins(passage, name, seed)
        try:
            streams[name] = chain([next(stream)], stream)
        except Declined as reason:
            declined[name] = str(reason)
        except StopIteration:
            declined[name] = Reason.NO_CHANGE.value

    extra = [next(streams.pop(name)) for name in BASELINES if name in streams]
    twins: list[Problem] = []
    turns = deque(streams.values())
    while turns and len(twins) < count:
        stream = turns.popleft()
        if twin := next(stream, None):
            twins.append(twin)
            turns.append(stream)
    return Dealt(twins + extra, declined)


def keeping(held: Sequence[Problem], fresh: Sequence[Problem], count: int, rewrites: Collection[str]) -> list[Problem]:
    """The `held` twins of `rewrites`, filled up from `fresh`: another release may have made other ones."""
    by_turn = {turn_of(twin): twin for twin in held if twin.rewrite in rewrites}
    twins = list((by_turn | {turn_of(twin): by_turn.get(turn_of(twin), twin) for twin in fresh}).values())
    return [t for t in twins if t.rewrite not in BASELINES][:count] + [t for t in twins if t.rewrite in BASELINES]


def turn_of(twin: Problem) -> str:
    return twin.id.rpartition("~")[2]


def _twins(passage: Passage, name: str, seed: int) -> Iterator[Problem]:
    """One rewrite's distinct twins, numbered from 1."""
    problem, fn = passage.problem, lookup(name)
    if not passage.is_english:
        raise Declined(Reason.NOT_ENGLISH)
    seen, repeats = {problem.question}, 0
    # The gold is left out of the seed, so that correcting it keeps the twins and their chains where it can.
    for question in fn(passage, Random(seed_of("twin", seed, problem.key, name))):
        repeats = repeats + 1 if question in seen else 0
        if repeats > _PATIENCE:
            return
        if not repeats:
            twin = as_twin(problem, question, name, len(seen))
            if twin is None:
                raise Declined(Reason.NOT_IN_PROMPT)
            seen.add(question)
            yield twin


def as_twin(parent: Problem, question: str, rewrite: str, number: int) -> Problem | None:
    """`parent` with `question` in place of its own, or None if its source's prompt does not hold its question."""
    old, messages, prompt = parent.question, parent.messages, parent.prompt
    if messages is not None:
        if not old or not any(old in message.get("content", "") for message in messages):
            return None
        messages = tuple(
            {key: text.replace(old, question) if key == "content" else text for key, text in message.items()}
            for message in messages
        )
    if prompt is not None:
        if not old or old not in prompt:
            return None
        prompt = prompt.replace(old, question)
    return Problem(
        f"{parent.id}~{rewrite}-{number}",
        question,
        parent.gold,
        parent.options,
        messages,
        prompt,
        twin_of=parent.id,
        rewrite=rewrite,
        other_golds=parent.other_golds,
    )
