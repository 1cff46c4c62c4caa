"""The plain, frozen records that every layer shares."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, get_args

from graft.errors import GraftError

Stop = Literal["eos", "length", "loop"]
Outcome = Literal["correct", "wrong", "no_answer", "timeout", "error", "too_long"]
AnswerSource = Literal["box", "stated", "json", "last_sentence"]
ENDPOINT = "endpoint:"  # opens the identity of a hosted model, and is all of it until the server has answered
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


VECTOR_NAME = r"[A-Za-z][\w-]*"
RANDOM = "random:"  # before a vector's name: a random direction with that vector's norm
DONORS = ("twin", "other")  # the vectors that are another text's states
_GRAFT = re.compile(rf"(add:)?((?:{RANDOM})?{VECTOR_NAME})(?:\*([-+]?\d*\.?\d+(?:e[-+]?\d+)?))?")
Component = Literal["block", "attn", "mlp"]
COMPONENTS: tuple[Component, ...] = get_args(Component)
_ENDLESS = 1 << 31
HEAT_STEP = 0.1  # between the rungs of the hot samples' ladder


class Place(NamedTuple):
    """Which positions a graft changes. Step 0 is the last prompt token, and `every` is that step and all later ones."""

    kind: Literal["step", "prompt", "every"] = "step"
    number: int = 0

    @staticmethod
    def parse(name: str) -> "Place":
        text = "".join(name.lower().split())
        if text in ("last", "prompt:-1", "every"):
            return Place("every" if text == "every" else "step")
        if match := re.fullmatch(r"step:(\d{1,9})|prompt:(-?\d{1,9})", text):
            return Place("step", int(match[1])) if match[1] else Place("prompt", int(match[2]))
        raise GraftError(
            f"{name!r} is not a place. Write last, prompt:I (from 0, or from the end if negative), step:N (from 0) "
            "or every."
        )

    @property
    def name(self) -> str:
        return "last" if self == LAST else "every" if self.kind == "every" else f"{self.kind}:{self.number}"

    def positions(self, prompt_length: int) -> range:
        """In the prompt followed by the chain. Empty for a place outside the prompt."""
        if self.kind == "prompt":
            return range(prompt_length)[self.number :][:1] if self.number >= -prompt_length else range(0)
        first = prompt_length - 1 + self.number
        return range(first, _ENDLESS if self.kind == "every" else first + 1)


LAST = Place()


def component_of(name: str) -> Component:
    for component in COMPONENTS:
        if component == name.strip().lower():
            return component
    raise GraftError(f"{name!r} is not a component. Write block, attn or mlp.")


@dataclass(frozen=True)
class Arm:
    """One way to decode a problem. `index` is a sample's number, or a branch's first-token rank.

    A graft turns the state h into h + s(v - h), which is v itself at a strength of 1; or, with `add`, into h + sv.
    `first` forces the first token, to tell what a graft does through that from what it does through the cache.
    `opening` is part of another chain, from which this one goes on. A fork's is found when it runs.
    A fork's `index` ranks its step by doubt, and a hot sample's is its rung. A hint's `strength` is its share.
    A turn's `index` counts the wrong replies before it in its conversation.
    """

    kind: Literal["sample", "greedy", "branch", "graft", "fork", "hot", "hint", "turn"]
    index: int = 0
    vector: str = ""
    layer: int = 0
    strength: float = 1.0
    first: int | None = None
    operation: Literal["replace", "add"] = "replace"
    component: Component = "block"
    place: Place = LAST
    opening: tuple[int, ...] = field(default=(), repr=False)

    @cached_property
    def name(self) -> str:
        hint = f"hint:{self.strength:.12g}" + (f":{self.index}" if self.index else "")
        names = {"graft": f"{self.graft}@{self.where}", "greedy": "greedy", "hint": hint}
        forced = "" if self.first is None else f"+{self.first}"
        opening = f">{len(self.opening)}-{digest(self.opening)[:8]}" if self.opening and self.kind != "fork" else ""
        return names.get(self.kind, f"{self.kind}:{self.index}") + forced + opening

    @property
    def sampled(self) -> bool:
        return self.kind in ("sample", "hot", "hint", "turn")

    @property
    def told(self) -> bool:
        """Whether its prompt holds part of the solution, or a verdict. Such a chain is no recovery."""
        return self.kind in ("hint", "turn")

    def temperature(self, usual: float) -> float:
        return usual + HEAT_STEP * self.index if self.kind == "hot" else usual

    @property
    def graft(self) -> str:
        """The vector with its operation and strength, as `--grafts` takes it."""
        strength = "" if self.strength == 1 else f"*{self.strength:.12g}"
        return ("add:" if self.operation == "add" else "") + self.vector + strength

    @property
    def where(self) -> str:
        """The block, with any component and place but the defaults."""
        component = "" if self.component == "block" else f".{self.component}"
        return f"{self.layer}{component}" + ("" if self.place == LAST else f"/{self.place.name}")

    @property
    def base_vector(self) -> str:
        """The vector that must be defined, also for its random control."""
        return self.vector.removeprefix(RANDOM)

    @property
    def donor(self) -> str | None:
        return self.base_vector if self.base_vector in DONORS else None

    @staticmethod
    def of_graft(
        graft: str, layer: int, strength: float | None = None, component: Component = "block", place: Place = LAST
    ) -> "Arm":
        """`strength`, if given, replaces the graft's own."""
        match = _GRAFT.fullmatch(graft)
        if not match or not math.isfinite(scale := float(match[3] or 1 if strength is None else strength)):
            raise GraftError(
                f"{graft!r} is not a graft. Write a name such as 'avg', 'avg*0.5' to blend, or 'add:avg*2' to steer."
            )
        return Arm("graft", 0, match[2], layer, scale, None, "add" if match[1] else "replace", component, place)

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(name: str) -> "Arm":
        if name == "greedy":
            return Arm("greedy")
        if match := re.fullmatch(r"(sample|branch|fork|hot|turn):(\d+)", name):
            kind: Any = match[1]
            return Arm(kind, int(match[2]))
        if match := re.fullmatch(r"hint:(\d*\.?\d+(?:e-\d+)?)(?::(\d+))?", name):
            return Arm("hint", int(match[2] or 0), strength=float(match[1]))
        if match := re.fullmatch(r"(.+)@(\d+)(?:\.(\w+))?(?:/(.+))?", name):
            where = component_of(match[3] or "block"), Place.parse(match[4] or "last")
            return Arm.of_graft(match[1], int(match[2]), None, *where)
        raise GraftError(
            f"{name!r} is not an arm. Arms look like sample:0, greedy, zero@26, zero@26.mlp/step:40 or branch:2."
        )


def is_told(arm: str) -> bool:
    return arm.startswith(("hint:", "turn:"))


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

    @property
    def too_long(self) -> bool:
        """Whether this stands for a hint or a turn whose prompt outgrew the context."""
        return not self.applied and is_told(self.arm)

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
        return None if self.outcome in ("timeout", "error", "too_long") else self.outcome == "correct"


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
