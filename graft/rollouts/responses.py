"""The responses in one row of a log, each with what the row says of it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graft.arms.registry import parse_arm
from graft.errors import GraftError
from graft.problems.columns import Route, fetch, listed, normal
from graft.records import Chain, Outcome, Problem, Stop
from graft.rollouts.facts import Fields, Greedy, Step, facts_of, is_of_one_response
from graft.rollouts.fields import content_of, decoded, ids_of, is_chat, is_one_reply, reply_of, verdict_of

_LISTS = ("responses", "generations", "code", "completions", "outputs", "samples")
TEXT_COLUMNS = ("text", "response", "completion", "output", "generation", *_LISTS)
# Tried when a row has none of those, as `normal` spells them. Each may hold a list.
OTHER_TEXTS = (
    *("gen", "gens", "modelresponse", "modelresponses", "modeloutput", "modeloutputs", "generatedtext"),
    *("generatedtexts", "generatedresponses", "responsetext", "outputtext", "rollouts", "reply", "replies"),
    *("generated", "generatedsolution", "modelsolution", "rawoutput", "rawresponse", "generatedanswer"),
    *("generatedanswers", "prediction", "predictions"),
)
# The keys that lead to a reply inside the object that a server or a library returned.
_INSIDE = (*TEXT_COLUMNS, *OTHER_TEXTS, "choices", "candidates", "message", "content", "parts", "body")


class Rollout(NamedTuple):
    text: str
    arm: str | None = None  # None for the next sample
    tokens: tuple[int, ...] | None = None
    stop: Stop | None = None
    correct: bool | None = None  # by the source's grader
    failed: bool = False  # the source says that the request did
    applied: bool = True
    greedy: Greedy | None = None  # by the log's sampling settings
    step: Step | None = None  # of training
    settings: Fields | None = None  # under which it was decoded; a value is None where the log does not say
    source_outcome: Outcome | None = None  # its grade, under `--grades source`

    def as_chain(self, problem: str, arm: str) -> Chain:
        """`problem` is a problem's key."""
        return Chain(
            problem, arm, self.text, self.tokens, self.stop, applied=self.applied, source_outcome=self.source_outcome
        )


MISSING = Rollout("", failed=True)


class RolloutGroup(NamedTuple):
    problem: Problem | None  # None if the row has no gold; its id is "" if the row has none
    rollouts: Sequence[Rollout]
    prompt_tokens: tuple[int, ...] | None = None
    sample: str | None = None  # the row's sample index; "" if it holds all the samples of its problem
    row: Fields | None = None  # as the file has it
    where: str = ""  # in the file
    until: tuple[str, ...] = ()  # the texts at which the source ended a reply
    step: Step | None = None  # of training; where a row lists several, the first, and each rollout has its own
    unread_grade: str | None = None  # a column that seems to grade the row, and grades none of its responses

    def as_whole(self) -> "RolloutGroup":
        """Marks a row that holds all its problem's samples, so that its like is a repeat."""
        return self if self.is_short else self._replace(sample="")

    @property
    def is_short(self) -> bool:
        """Whether another run might well give the same responses."""
        return all(len(rollout.text.split(maxsplit=4)) < 5 and len(rollout.text) < 60 for rollout in self.rollouts)


class Response(NamedTuple):
    """One reply as the log has it."""

    value: Any  # text, a chat or typed parts; None if there is none
    fields: Fields  # all that the row says of it
    own: Fields  # those of `fields` that are not said of its siblings too
    place: int = 0  # among the row's replies
    total: int = 1


def responses_in(row: Fields, route: Route) -> list[Response]:
    """The replies at `route`. It may lead through lists, and may stop at an object that wraps a reply."""
    column, value = route[0], row[route[0]]
    if isinstance(value, str) and (route[1:] or column in _LISTS or value.startswith(("['", '["', "[{"))):
        parsed = decoded(value)
        # Under a name in the singular, a cell's list may be the reply itself, unless it is a chat.
        if route[1:] or column in _LISTS or column not in TEXT_COLUMNS or is_chat(parsed):
            value = parsed
    facts = {name: it for name, it in row.items() if name != column}
    if isinstance(value, str):
        return [Response(value, facts, facts)]
    return list(_within(Response(value, facts, facts), route[1:]))


def _within(outer: Response, steps: Route) -> Iterator[Response]:
    value = decoded(outer.value) if steps else outer.value
    if isinstance(value, list) and steps and steps[0].isdecimal():
        yield from _within(outer._replace(value=fetch({"": value}, ("", steps[0]))), steps[1:])
    elif isinstance(value, list) and (steps or not is_one_reply(value)):
        for item in each_of(outer, value):
            yield from _within(item, steps)
    elif isinstance(value, dict) and (steps or not _is_message(value)):
        # A request's own settings may come back under such names, as `text` does from OpenAI's Responses API.
        filled = tuple(name for name, it in value.items() if steps or not (name == "text" and isinstance(it, dict)))
        key = _reply_key(filled, steps[0] if steps else None)
        if key is None and not steps and not value.get("error"):
            raise GraftError(
                f"a response must be text, but this one has the fields: {listed(list(value))}. "
                "Give the path of its text with --response-column."
            )
        beside = {name: it for name, it in value.items() if name != key}
        inner = outer._replace(value=value.get(key), fields={**outer.fields, **beside}, own={**outer.own, **beside})
        if key == "parts" and inner.value and not steps:  # pieces of one reply
            inner = inner._replace(value=content_of(inner.value))
        yield from _within(inner, steps[1:])
    else:
        yield outer._replace(value=[value] if isinstance(value, dict) else value)


def _is_message(value: Fields) -> bool:
    """Whether an object is one turn of a chat, and not a whole response with its stop."""
    return "role" in value and "parts" not in value and "stop_reason" not in value


def each_of(outer: Response, values: Sequence[Any]) -> Iterator[Response]:
    """A list as long as the replies has a value for each. A lone stop or grade says nothing of several."""
    count = len(values)
    lists = {
        name: it for name, value in outer.fields.items() if type(it := decoded(value)) is list and len(it) == count
    }
    shared = {
        name: value
        for name, value in outer.fields.items()
        if name not in ("arm", "tokens", "token_ids") and (count == 1 or not is_of_one_response(name, value))
    }
    for place, value in enumerate(values):
        own = {name: items[place] for name, items in lists.items()}
        if count == 1:
            yield outer._replace(value=value, fields=shared | own, own={**outer.own, **own})
        else:
            yield Response(value, shared | own, own, place, count)


@lru_cache(maxsize=256)
def _reply_key(keys: tuple[str, ...], named: str | None) -> str | None:
    """The key that leads on to the reply, in an object with these keys."""
    by_name = {normal(str(key)): key for key in keys}
    return next((by_name[name] for name in ([named] if named else _INSIDE) if name in by_name), None)


def rollout_of(text: Any, fields: Fields) -> Rollout:
    facts, arm = facts_of(fields), fields.get("arm")
    if text is None or text != text:
        return Rollout("", failed=True, step=facts.step)
    text = reply_of(text) if is_chat(text) else content_of(text)
    tokens, length = ids_of(fields.get("tokens", fields.get("token_ids"))), fields.get("response_length")
    if tokens and isinstance(length, int) and length < len(tokens):  # slime's begin with the prompt
        tokens = tokens[len(tokens) - length :]
    return Rollout(
        text=text,
        arm=parse_arm(arm).name if arm else None,
        tokens=tokens,
        stop=facts.stop,
        correct=facts.correct,
        failed=facts.has_failed(text),
        applied=not arm or verdict_of(fields.get("applied")) is not False,
        greedy=facts.greedy,
        step=facts.step,
        settings=facts.settings,
    )
