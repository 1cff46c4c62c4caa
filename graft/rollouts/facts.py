"""What a log says of a response besides its text: how it ended, its grade, its training step and its sampling.

Writers spell and nest these in many ways, so each fact is known by a pattern of names and by the values it can take.
"""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from graft.problems.columns import GOLDS, normal
from graft.records import Stop
from graft.rollouts.fields import decoded, stop_of, verdict_of

Fields = Mapping[str, Any]
Step = int | str
Greedy = Literal["stated", "presumed"]  # replies that differ overrule a presumption
Stated = tuple[str, int, Any]  # a fact, the rank of its column, and the value there

_DEPTH = 2  # of objects inside a row
_FAILED_STOPS = ("error", "content_filter", "timeout", "failed", "cancelled", "has_error")
_OF_THE_PROBLEM = {"doc", "tools", *(name for tier in GOLDS for name in tier)}  # objects that hold no such facts
_STATUSES: dict[str, Stop] = {"completed": "eos", "truncated": "length", "aborted": "length", "incomplete": "length"}
_IN_SETTINGS = r"(?:.*\.)?(?:sampling|gen|decod|request|infer)[^.]*\."
_ANYWHERE = r"(?:.*\.)?"
# Each fact, with patterns for its column's path as `normal` spells it. An earlier pattern outranks a later one.
_NAMES = {
    "stop": (r"stop", _ANYWHERE + r"(?:finish|stop|done)(?:reasons?|details|condition|type)(?:\.type)?"),
    "status": (r"(?:(?:meta|response)[^.]*\.)?status",),
    "truncated": (
        _ANYWHERE + r"(?:(?:is|was|response|completion|output)?(?:truncated|cutoff|clipped)"
        r"|(?:hit|reached)(?:max(?:new)?tokens|maxlength|(?:token|length)?limit|cap))",
    ),
    "grade": (
        r"correct|acc|iscorrect|correctnessmathverify",
        _ANYWHERE + r"(?!n(?:um)?correct|total|any|all|format|maj|pass)[^.]*(?<!in)(?<!not)correct(?:ness)?",
        _ANYWHERE + r"(?:acc|exactmatch|extractivematch|em|mathverify|isright|isequiv(?:alent)?|(?:is|test)?passed)",
        _ANYWHERE + r"(?:rewards?)?(?:accuracy|correct(?:ness)?|answer|outcome)(?:reward|score)(?:func|fn)?",
        r"(?:(?:rewards?|scores?|metrics?|eval[^.]*|results?)\.)?(?:scores?|rewards?|accuracy)",
    ),
    "verdict": (_ANYWHERE + r"(?:grade|verdict|judge?ment)",),
    "step": (
        _ANYWHERE + r"(?:trainer|train)?globalsteps?",
        _ANYWHERE + r"(?:train(?:ing|er)?|policy|ckpt|checkpoint|model|rollout|optim(?:izer)?|update|rl)step",
        _ANYWHERE + r"step(?:id|idx|index|num|number|no)?",
        _ANYWHERE + r"(?:train(?:ing)?(?:iter(?:ation)?|epoch)|checkpoint|ckpt|(?:policy|weights?|param)versions?)",
    ),
    "round": (_ANYWHERE + r"iter(?:ation)?", _ANYWHERE + "epoch"),
    "model": (_ANYWHERE + r"model(?:name|id|path|nameorpath)?",),
    "do_sample": (_ANYWHERE + "dosample",),
    "greedy": (_ANYWHERE + r"(?:is|use)?greedy",),
    "strategy": (_ANYWHERE + r"(?:decod(?:e|ing)|sampling)(?:strategy|method|mode)?",),
    "temperature": (_ANYWHERE + r"(?:sampling|gen|generation)?temperature",),
    "top_p": (_ANYWHERE + "topp",),
    "top_k": (_IN_SETTINGS + "topk",),
    "cap": (_ANYWHERE + "maxgentoks", _ANYWHERE + "maxnewtokens", _ANYWHERE + "max(?:completion|output)?tokens"),
}
_PATTERNS = [(fact, rank, re.compile(name)) for fact, names in _NAMES.items() for rank, name in enumerate(names)]
_OF_ONE_RESPONSE = ("stop", "status", "truncated", "grade", "verdict")
_STEP_IN_NAME = re.compile(r"(?<![a-z])(?:(?:global)?step|checkpoint|ckpt|iter(?:ation)?)[-_= ]?(\d{1,12})(?!\d)", re.I)


class Facts:
    """The facts in one response's columns."""

    def __init__(self, found: Iterable[Stated]) -> None:
        self._found: dict[str, list[Any]] = {}
        for fact, _, value in sorted(found, key=lambda item: item[1]):
            self._found.setdefault(fact, []).append(value)

    def _values(self, fact: str) -> list[Any]:
        return self._found.get(fact, [])

    def _number(self, fact: str) -> float | None:
        return next((number for value in self._values(fact) if (number := as_number(value)) is not None), None)

    def _flag(self, fact: str) -> bool | None:
        return next((flag for value in self._values(fact) if (flag := _as_flag(value)) is not None), None)

    @cached_property
    def stop(self) -> Stop | None:
        """Any sign of a cut counts, since a request that was cut off has completed too."""
        stops = [stop_of(value) for value in self._values("stop")]
        stops += [_STATUSES.get(_word(value)) for value in self._values("status")]
        if (truncated := self._flag("truncated")) is not None:
            stops.append("length" if truncated else "eos")
        ranked: tuple[Stop, ...] = ("loop", "length", "eos")
        return next((stop for stop in ranked if stop in stops), None)

    def has_failed(self, text: str) -> bool:
        """Whether the request failed. A `status` of "failed" beside a reply may only be its grade."""
        return self._has_error or (self._was_aborted and not text.strip())

    @cached_property
    def _has_error(self) -> bool:
        return any(_word(value) in _FAILED_STOPS for value in self._values("stop"))

    @cached_property
    def _was_aborted(self) -> bool:
        statuses = {_word(value) for value in self._values("status")}
        return "abort" in map(_word, self._values("stop")) or not statuses.isdisjoint({"aborted", "pending"})

    @cached_property
    def correct(self) -> bool | None:
        return verdict_of(self.reward)

    @cached_property
    def reward(self) -> Any:
        """The source's own grade, as logged. A number under `grade` may be a school year, so only words count there."""
        words = [value for value in self._values("verdict") if as_number(value) is None and len(str(value)) > 1]
        return next((value for value in [*self._values("grade"), *words] if verdict_of(value) is not None), None)

    @cached_property
    def step(self) -> Step | None:
        steps = [*map(_as_step, self._values("step")), *(step_in(str(name)) for name in self._values("model"))]
        return next((step for step in steps if step is not None), None)

    @cached_property
    def round(self) -> Step | None:
        """An epoch or an iteration, which may count training or only number the samples."""
        return next(map(_as_step, self._values("round")), None)

    @cached_property
    def states_sampling(self) -> bool:
        return self._flag("do_sample") is not None or self._number("temperature") is not None

    @cached_property
    def greedy(self) -> Greedy | None:
        temperature = self._number("temperature")
        named = self._flag("greedy") or "greedy" in map(_word, self._values("strategy"))
        if temperature == 0 or self._number("top_k") == 1 or named:
            return "stated"
        if self._flag("do_sample") is False:
            return "presumed" if temperature else "stated"  # a server heeds the temperature alone
        return None

    @cached_property
    def sampling(self) -> dict[str, float | None]:
        """None stands for a value that is missing, or that no sampler would take."""
        temperature, top_p = self._number("temperature") or 0, self._number("top_p") or 0
        return {
            "temperature": temperature if 0 < temperature <= 5 else None,
            "top_p": top_p if 0 < top_p <= 1 else None,
        }

    @cached_property
    def cap(self) -> int | None:
        cap = self._number("cap") or 0
        return int(cap) if cap >= 1 else None

    @cached_property
    def settings(self) -> Fields:
        return settings_of(self, self.greedy)


_shared_facts = lru_cache(maxsize=4096)(Facts)


def facts_of(fields: Fields) -> Facts:
    """Most rows of a log state the same few facts, so those are worked out once."""
    return _shared_facts(tuple(_found(fields, "", _DEPTH)))


def settings_of(facts: Facts, greedy: Greedy | None) -> dict[str, Any]:
    """A greedy reply says nothing of how the samples were drawn."""
    return {"max_new_tokens": facts.cap} | ({} if greedy else facts.sampling)


def grade_rank(path: str) -> int | None:
    """How likely a column is to hold the source's grade, by its name: the lower, the likelier. None if it is not."""
    fact, rank = _fact_named(path) or ("", 0)
    if fact == "verdict" and not normal(path).endswith("grade"):  # which may be a school year
        return len(_PATTERNS)
    return rank if fact == "grade" else None


def may_be_of_one_response(name: str) -> bool:
    named = _fact_named(name)
    return named is not None and named[0] in _OF_ONE_RESPONSE


def is_of_one_response(name: str, value: Any) -> bool:
    """Whether a column holds a response's stop or grade, which is no part of its problem."""
    if not may_be_of_one_response(name):
        return False
    values = listed if isinstance(listed := decoded(value), list) else [value]
    facts = facts_of({name: values[0]} if values else {})
    return facts.stop is not None or facts.correct is not None


def step_in(name: str) -> int | None:
    """The step in a name such as `global_step_200` or `checkpoint-200`."""
    steps = _STEP_IN_NAME.findall(name)
    return int(steps[-1]) if steps else None


def step_of_file(path: Path) -> int | None:
    """The step that a file, or one of the three folders above it, is named for."""
    return step_in("/".join(path.absolute().parts[-4:]))


def _found(fields: Fields, parent: str, depth: int) -> list[Stated]:
    found = []
    for name, value in fields.items():
        if isinstance(value, str) and value.startswith("{"):
            value = decoded(value)
        if isinstance(value, dict):
            if depth and normal(str(name)) not in _OF_THE_PROBLEM:
                found += _found(value, f"{parent}{name}.", depth - 1)
        elif named := _fact_named(f"{parent}{name}"):
            if isinstance(value, list) and value and named[0] in ("step", "round"):
                value = value[-1]  # of the weights that ended the reply
            if isinstance(value, str | int | float):
                found.append((*named, value))
    return found


@lru_cache(maxsize=4096)
def _fact_named(path: str) -> tuple[str, int] | None:
    if len(path) > 120:
        return None
    name = normal(path.replace("/", "."))
    return next(((fact, rank) for fact, rank, pattern in _PATTERNS if pattern.fullmatch(name)), None)


def _word(value: Any) -> str:
    """An enum may be logged as `Status.TRUNCATED`."""
    return value.strip().lower().rpartition(".")[2] if isinstance(value, str) else ""


def as_number(value: Any) -> float | None:
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _as_step(value: Any) -> Step | None:
    if (number := as_number(value)) is not None:
        return int(number) if number.is_integer() else str(number)
    if not isinstance(value, str) or len(value.split()) != 1:  # more words are a step of a solution
        return None
    return value if (named := step_in(value)) is None else named


def _as_flag(value: Any) -> bool | None:
    word = str(value).strip().lower().removesuffix(".0")
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(word)
