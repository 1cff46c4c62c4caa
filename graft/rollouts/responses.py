"""The responses in one row of a log, each with what the row says of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graft.arms.registry import parse_arm
from graft.records import Chain, Outcome, Problem, Stop
from graft.rollouts.facts import Facts, Fields, Greedy, Step, is_of_one_response
from graft.rollouts.fields import content_of, decoded, ids_of, is_chat, reply_of, verdict_of

_LISTS = ("responses", "generations", "code", "completions", "outputs", "samples")
TEXT_COLUMNS = ("text", "response", "completion", "output", "generation", *_LISTS)
# Tried when a row has none of those, as `normal` spells them. Each may hold a list.
OTHER_TEXTS = (
    *("gen", "gens", "modelresponse", "modelresponses", "modeloutput", "modeloutputs", "generatedtext"),
    *("generatedtexts", "generatedresponses", "responsetext", "outputtext", "rollouts", "reply", "replies"),
    "generated",
)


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

    @property
    def is_short(self) -> bool:
        """Whether another run might well give the same responses."""
        return all(len(rollout.text.split(maxsplit=4)) < 5 and len(rollout.text) < 60 for rollout in self.rollouts)


def rollouts_in(row: Fields, column: str) -> list[Rollout]:
    texts = row[column]
    if column in _LISTS or (isinstance(texts, str) and texts.startswith(("['", '["', "[{"))):
        parsed = decoded(texts)
        # Under a name in the singular, a cell's list may be the reply itself, unless it is a chat.
        texts = parsed if column in _LISTS or column not in TEXT_COLUMNS or is_chat(parsed) else texts
    facts = {name: value for name, value in row.items() if name != column}
    if not isinstance(texts, list) or is_chat(texts):
        return [rollout_of(texts, facts)]
    # A list as long as the responses has a value for each. A lone stop or grade says nothing of several.
    beside = {name: it for name, value in facts.items() if type(it := decoded(value)) is list and len(it) == len(texts)}
    shared = {
        name: value
        for name, value in facts.items()
        if name not in ("arm", "tokens", "token_ids") and (len(texts) == 1 or not is_of_one_response(name, value))
    }
    rollouts = []
    for index, text in enumerate(texts):
        own = shared | {name: values[index] for name, values in beside.items()}
        if isinstance(text, dict):  # as vLLM gives them
            text, own = text["text"], own | text | {"text": None}
        rollouts.append(rollout_of(text, own))
    return rollouts


def rollout_of(text: Any, fields: Fields) -> Rollout:
    facts, arm = Facts(fields), fields.get("arm")
    if text is None or text != text:
        return MISSING._replace(step=facts.step)
    text = reply_of(text) if is_chat(text) else content_of(text)
    tokens, length = ids_of(fields.get("tokens", fields.get("token_ids"))), fields.get("response_length")
    if tokens and isinstance(length, int) and length < len(tokens):  # slime's begin with the prompt
        tokens = tokens[len(tokens) - length :]
    name = parse_arm(arm).name if arm else None
    applied = not arm or verdict_of(fields.get("applied")) is not False
    greedy = facts.greedy
    return Rollout(
        text=text,
        arm=name,
        tokens=tokens,
        stop=facts.stop,
        correct=facts.correct,
        failed=facts.has_failed(text),
        applied=applied,
        greedy=greedy,
        step=facts.step,
        settings=settings_of(facts, greedy),
    )


def settings_of(facts: Facts, greedy: Greedy | None) -> dict[str, Any]:
    """A greedy reply says nothing of how the samples were drawn."""
    return {"max_new_tokens": facts.cap} | ({} if greedy else facts.sampling)
