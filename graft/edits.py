"""What a graft does to a hidden state, and where, with the names that flags and arms give those."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, get_args

from graft.errors import GraftError

DEFAULT_GRAFTS = ("zero", "gaussian", "avg", "bos", "prev", "shuf", "unit")
PAPER_GRAFTS = ("zero", "noise", "gaussian", "shuf", "first", "avg-rest", "prev")  # in their order, by our names
VECTOR_NAME = r"[A-Za-z][\w-]*"
RANDOM = "random:"  # before a vector's name: a random direction with that vector's norm
DONORS = ("twin", "other")  # the vectors that are another text's states
_GRAFT = re.compile(
    rf"(?P<add>add:)?(?P<vector>(?:{RANDOM})?{VECTOR_NAME})(?:\*(?P<strength>[-+]?\d*\.?\d+(?:e[-+]?\d+)?))?"
)
Component = Literal["block", "attn", "mlp"]
COMPONENTS: tuple[Component, ...] = get_args(Component)
_ENDLESS = 1 << 31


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
class Edit:
    """Turns the state h into h + s(v - h), which is v itself at a strength s of 1; or, with `add`, into h + sv."""

    vector: str
    layer: int = 0
    strength: float = 1.0
    operation: Literal["replace", "add"] = "replace"
    component: Component = "block"
    place: Place = LAST

    @staticmethod
    def parse(
        graft: str, layer: int = 0, strength: float | None = None, component: Component = "block", place: Place = LAST
    ) -> "Edit":
        """`graft` is as `--grafts` takes it. `strength`, if given, replaces its own."""
        match = _GRAFT.fullmatch(graft)
        if match and strength is None:
            strength = float(match["strength"] or 1)
        if not match or strength is None or not math.isfinite(strength):
            raise GraftError(
                f"{graft!r} is not a graft. Write a name such as 'avg', 'avg*0.5' to blend, or 'add:avg*2' to steer."
            )
        return Edit(match["vector"], layer, float(strength), "add" if match["add"] else "replace", component, place)

    @property
    def name(self) -> str:
        return f"{self.graft}@{self.where}"

    @property
    def graft(self) -> str:
        """The vector with its operation and strength, as `--grafts` takes it."""
        operation = "add:" if self.operation == "add" else ""
        strength = "" if self.strength == 1 else f"*{self.strength:.12g}"
        return operation + self.vector + strength

    @property
    def where(self) -> str:
        """The block, with any component and place but the defaults."""
        component = "" if self.component == "block" else f".{self.component}"
        place = "" if self.place == LAST else f"/{self.place.name}"
        return f"{self.layer}{component}{place}"

    @property
    def base_vector(self) -> str:
        """The vector that must be defined, also for its random control."""
        return self.vector.removeprefix(RANDOM)

    @property
    def donor(self) -> str | None:
        return self.base_vector if self.base_vector in DONORS else None


def resolve_layer(layer: int | float | None, depth: int) -> int:
    """A block's index, from an index, a fraction of depth, or None for the default."""
    if layer is None:
        return 26 if depth >= 28 else 72 * depth // 100
    if isinstance(layer, float) and 0 <= layer <= 1:
        return min(math.floor(Fraction(str(layer)) * depth), depth - 1)
    if layer != int(layer) or not 0 <= layer < depth:
        raise GraftError(
            f"Layer {layer} is out of range: the model has {depth} blocks. "
            f"Use 0 to {depth - 1}, or a fraction of depth such as 0.75."
        )
    return int(layer)
