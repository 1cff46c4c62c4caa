"""The plain, frozen records that every layer shares."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Stop = Literal["eos", "length", "loop"]
Outcome = Literal["correct", "wrong", "no_answer", "timeout", "error", "too_long", "no_reward"]
AnswerSource = Literal["box", "stated", "json", "last_sentence"]
ENDPOINT = "endpoint:"  # opens the identity of a hosted model, and is all of it until the server has answered
REWRITES = ("rename", "reorder", "inject", "typos")  # built in, and counted in CCD
DISTRACTOR, NEUTRAL = "distractor", "neutral"
BASELINES = (DISTRACTOR, NEUTRAL)  # one twin each, outside CCD
PER_PROBLEM = "per-problem"  # as `nulls`: the control of formats 1 and 2, a direction drawn anew for each problem
NO_TEXT = "(no text) "  # opens the question of a problem that a log gives by its id alone
_SORTED = json.JSONEncoder(sort_keys=True)


def was_stopped(stop: Stop | None) -> bool:
    """Whether a chain was stopped, at the cap or in a loop, before it ended by itself."""
    return stop in ("length", "loop")


def digest(*parts: Any) -> str:
    """A hash of JSON values that is the same in every process and release."""
    return hashlib.blake2b(_SORTED.encode(parts).encode(), digest_size=12).hexdigest()


def seed_of(*parts: Any) -> int:
    """A 63-bit seed that depends on `parts` alone."""
    return int(digest(*parts)[:16], 16) >> 1


@dataclass(frozen=True)
class Problem:
    """A question and its gold answer; with `options`, the gold is an option's letter.

    `messages` (a chat) or `prompt` (ready-templated text) is the source's own prompt, used in place of the study's.
    With both, `prompt` is that chat as decoded without special tokens. `columns` keeps the source's row.
    A twin names its parent's id in `twin_of`, and the `rewrite` that made it.
    Where the source lists several accepted forms of the answer, `gold` is the first and `other_golds` the rest.
    """

    id: str
    question: str
    gold: str
    options: tuple[str, ...] | None = None
    messages: tuple[Mapping[str, str], ...] | None = field(default=None, hash=False)
    prompt: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    twin_of: str | None = None
    rewrite: str | None = None
    other_golds: tuple[str, ...] | None = None

    @cached_property
    def key(self) -> str:
        """Identifies what the model reads, so a new id or a corrected gold keeps its chains."""
        return digest(self.question, self.options, self.messages, self.prompt)

    def with_columns(self, columns: Mapping[str, Any]) -> "Problem":
        """The same problem, from another row. Unlike `replace`, this does not hash the texts again."""
        other = object.__new__(Problem)
        vars(other).update(vars(self), key=self.key, columns=columns)
        return other

    def with_id(self, id: str) -> "Problem":
        """The same problem, under another id. This does not hash the texts again either."""
        other = self.with_columns(self.columns)
        vars(other)["id"] = id
        return other


@dataclass(frozen=True)
class Chain:
    """One decoded response. `problem` is a `Problem.key`; imported chains may lack all but the text."""

    problem: str
    arm: str
    text: str
    tokens: tuple[int, ...] | None = None
    stop: Stop | None = None
    cap: int | None = None  # max_new_tokens when it was decoded
    length: int | None = None  # in tokens, from an endpoint, which gives no ids
    applied: bool = True  # False if its graft had no position to change, so that it is greedy's chain
    source_outcome: Outcome | None = None  # under `--grades source`: its grade by the log, which no grader replaces

    @cached_property
    def hash(self) -> str:
        """Identifies all that the grader reads of a chain."""
        ending = f"{self.source_outcome} {self.stop}" if self.source_outcome else self.stop
        text = f"{ending}:{self.text}".encode(errors="surrogatepass")
        return hashlib.blake2b(text, digest_size=8).hexdigest()


@dataclass(frozen=True)
class Grade:
    """A response's answer, where it was found, and how it compares with the gold."""

    outcome: Outcome
    answer: str | None = None
    source: AnswerSource | None = None
    error: str | None = None  # what a checker raised

    @property
    def correct(self) -> bool | None:
        """None when the grader could not tell: that is unknown, never wrong."""
        return None if self.outcome in ("timeout", "error", "too_long", "no_reward") else self.outcome == "correct"


TOO_LONG = Grade("too_long")  # of a hint or a turn whose prompt outgrew the context, so that it never ran


@dataclass(frozen=True)
class Probe:
    """A grafted pass against the clean one, both on greedy's tokens. Step 0 is the last prompt token."""

    problem: str
    arm: str
    l2: list[list[float]]  # [block][step]
    relative_l2: list[list[float]]
    cosine: list[list[float]]
    attention_change: list[float | None]  # [block]; None where a block has no attention map
    attention_tv: list[list[float] | None]  # [block][head]
    lens: list[dict[str, Any]]  # from the graft block on: layer, kl, and the top tokens when clean and grafted
    prefill_attention_change: list[float | None] | None = None  # [block], as the paper has it; older probes lack it

    @property
    def steps(self) -> int:
        return len(self.l2[0])

    @property
    def kl(self) -> float:
        """Of the first token's distribution, from clean."""
        return float(self.lens[-1]["kl"])


@dataclass(frozen=True)
class Estimate:
    """A share with its 95% interval."""

    hits: int
    n: int
    rate: float
    low: float
    high: float
