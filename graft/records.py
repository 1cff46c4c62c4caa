"""The plain, frozen records that every layer shares."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

from graft.errors import GraftError

Stop = Literal["eos", "length"]
Outcome = Literal["correct", "wrong", "no_answer", "timeout", "error"]
AnswerSource = Literal["box", "stated", "json", "last_sentence"]
ENDPOINT = "endpoint:"  # opens the identity of a hosted model, and is all of it until the server has answered
_SORTED = json.JSONEncoder(sort_keys=True)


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

    @cached_property
    def key(self) -> str:
        """Identifies what the model reads, so a new id or a corrected gold keeps its chains."""
        return digest(self.question, self.options, self.messages, self.prompt)


VECTOR_NAME = r"[A-Za-z][\w-]*"
_GRAFT = re.compile(rf"({VECTOR_NAME})(?:\*(-?\d*\.?\d+(?:e[-+]?\d+)?))?")


@dataclass(frozen=True)
class Arm:
    """One way to decode a problem. `index` is a sample's number, or a branch's first-token rank.

    `first` forces the first token, to tell what a graft does through that from what it does through the cache.
    """

    kind: Literal["sample", "greedy", "branch", "graft"]
    index: int = 0
    vector: str = ""
    layer: int = 0
    strength: float = 1.0
    first: int | None = None

    @cached_property
    def name(self) -> str:
        names = {"graft": f"{self.graft}@{self.layer}", "greedy": "greedy"}
        return names.get(self.kind, f"{self.kind}:{self.index}") + ("" if self.first is None else f"+{self.first}")

    @property
    def graft(self) -> str:
        """The vector with its strength, as `--grafts` takes it."""
        return self.vector if self.strength == 1 else f"{self.vector}*{self.strength:.12g}"

    @staticmethod
    def of_graft(graft: str, layer: int, strength: float | None = None) -> "Arm":
        """`strength`, if given, replaces the graft's own."""
        match = _GRAFT.fullmatch(graft)
        if not match:
            raise GraftError(f"{graft!r} is not a graft. Write a name such as 'avg', or 'avg*0.5' to blend.")
        return Arm(
            "graft", vector=match[1], layer=layer, strength=float(match[2] or 1 if strength is None else strength)
        )

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(name: str) -> "Arm":
        if name == "greedy":
            return Arm("greedy")
        if match := re.fullmatch(r"(sample|branch):(\d+)", name):
            return Arm("sample" if match[1] == "sample" else "branch", int(match[2]))
        if match := re.fullmatch(r"(.+)@(\d+)", name):
            return Arm.of_graft(match[1], int(match[2]))
        raise GraftError(f"{name!r} is not an arm. Arms look like sample:0, greedy, zero@26 or branch:2.")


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

    @cached_property
    def hash(self) -> str:
        """Identifies all that the grader reads of a chain."""
        text = f"{self.stop}:{self.text}".encode(errors="surrogatepass")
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
        return None if self.outcome in ("timeout", "error") else self.outcome == "correct"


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
