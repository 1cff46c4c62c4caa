"""What a graft does to a hidden state, and where, with the names that flags and arms give those."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, NamedTuple, cast
from urllib.parse import quote, unquote

from graft.errors import GraftError

DEFAULT_GRAFTS = ("zero", "gaussian", "avg", "bos", "prev", "shuf", "unit")
PAPER_GRAFTS = ("zero", "noise", "gaussian", "shuf", "first", "avg-rest", "prev")  # in their order, by our names
VECTOR_NAME = r"[A-Za-z][\w-]*"
RANDOM = "random:"  # before a vector's name: a direction with that vector's norm, drawn anew for each prompt
DONORS = ("twin", "other")  # the vectors that are another text's states
_NULL = r"null-(0|[1-9]\d{0,8}):"  # before a vector's name: a direction with its norm, the same for every prompt
_GRAFT = re.compile(
    rf"(?:(?P<operation>add|ablate|clamp):)?(?P<vector>(?:{RANDOM}|{_NULL})?{VECTOR_NAME})"
    r"(?:\*(?P<strength>[-+]?\d*\.?\d+(?:e[-+]?\d+)?))?"
)
_PUNCTUATION = " ,#/@%+>"  # which has a meaning in an arm's name, or in a list of them
_ENDLESS = 1 << 31
_SPARE_TOKENS = 16  # a reply's text is searched this far beyond the bytes sought, since some tokens spell nothing

Component = str  # "block", "attn", "mlp" or "head:N", as `component_of` returns it
Operation = Literal["replace", "add", "ablate", "clamp"]
Decode = Callable[[Sequence[int]], str]  # a reply's tokens to its text


class Place(NamedTuple):
    """Which positions a graft changes. Step 0 is the last prompt token, and `every` is that step and all later ones."""

    kind: Literal["step", "prompt", "every", "token"] = "step"
    number: int = 0  # for a token, the step that reads it; that is 0 until it has been `located` in a reply
    end: int | None = None  # the last position of a span of the prompt
    text: str = ""  # what a token must complete

    @staticmethod
    def parse(name: str) -> "Place":
        if match := re.fullmatch(r"\s*token:(.+)", name, re.IGNORECASE | re.DOTALL):
            return Place("token", text=_unescape(match[1]))
        text = "".join(name.lower().split())
        if text in ("last", "every"):
            return Place("every" if text == "every" else "step")
        if match := re.fullmatch(r"step:(\d{1,9})", text):
            return Place("step", int(match[1]))
        if match := re.fullmatch(r"prompt:(-?\d{1,9})(?:\.\.(-?\d{1,9}))?", text):
            return Place._in_prompt(int(match[1]), int(match[2] or match[1]))
        raise GraftError(
            f"{name!r} is not a place. Write last, prompt:I (from 0, or from the end if negative), prompt:I..J, "
            "step:N (from 0), token:TEXT or every."
        )

    @staticmethod
    def _in_prompt(first: int, last: int) -> "Place":
        if first == last:
            return LAST if first == -1 else Place("prompt", first)
        if first > last and (first < 0) == (last < 0):
            raise GraftError(f"The span prompt:{first}..{last} runs backwards. Write prompt:{last}..{first}.")
        return Place("prompt", first, last)

    @staticmethod
    def split(names: str) -> list[str]:
        """Split a list of places at its commas. A comma is part of a token's text unless another place follows it."""
        items: list[str] = []
        for part in names.split(","):
            is_place = re.match(r"\s*(?:(?:last|every)\s*$|(?:step|prompt|token):)", part, re.IGNORECASE)
            if items and not is_place and items[-1].lower().startswith("token:"):
                items[-1] += f",{part}"
            elif part.strip():
                items.append(part.lstrip())
        return items

    @property
    def name(self) -> str:
        if self.kind == "token":
            return f"token:{_escape(self.text)}"
        if self.kind == "every":
            return "every"
        span = "" if self.end is None else f"..{self.end}"
        return "last" if self == LAST else f"{self.kind}:{self.number}{span}"

    def positions(self, prompt_length: int) -> range:
        """Return those in the prompt followed by the chain. A token that has not been `located` has none."""
        if self.kind == "prompt":
            ends = self.number, self.number if self.end is None else self.end
            first, last = (index + prompt_length if index < 0 else index for index in ends)
            return range(max(first, 0), min(last + 1, prompt_length)) or range(0)
        if self.is_sought:
            return range(0)
        first = prompt_length - 1 + self.number
        return range(first, _ENDLESS if self.kind == "every" else first + 1)

    @property
    def is_sought(self) -> bool:
        """Whether it is a token that has yet to be found in a reply."""
        return self.kind == "token" and not self.number

    def located(self, reply: Sequence[int], decode: Decode, searched: int = 0) -> "Place":
        """Return the place in this reply, whose first `searched` tokens are known not to hold it.

        A token's place gains its step, if the reply has its text. Any other place is returned as it is.
        """
        reach = len(self.text.encode(errors="replace")) + _SPARE_TOKENS
        for step in range(searched + 1, len(reply) + 1) if self.is_sought else ():
            if self.text in decode(reply[max(step - reach, 0) : step]):
                return self._replace(number=step)
        return self


LAST = Place()


def _escape(text: str) -> str:
    """Write punctuation and unprintable characters as a URL does, so that any text can be part of a name."""

    def escaped(character: str) -> str:
        is_plain = character.isprintable() and character not in _PUNCTUATION
        return character if is_plain else quote(character, safe="", errors="replace")

    return "".join(map(escaped, text))


def _unescape(name: str) -> str:
    """A percent sign that starts nothing which `_escape` writes stands for itself."""

    def unescaped(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return text if _escape(text) == match[0] else match[0]

    return re.sub(r"%[0-7][\dA-F]|%[C-F][\dA-F](?:%[89AB][\dA-F])+", unescaped, name)


def component_of(name: str) -> Component:
    text = "".join(name.lower().split())
    if text in ("block", "attn", "mlp"):
        return text
    if match := re.fullmatch(r"head:(\d{1,9})", text):
        return f"head:{int(match[1])}"
    raise GraftError(f"{name!r} is not a component. Write block, attn, mlp or head:N (from 0).")


def head_of(component: Component) -> int | None:
    """Return the index of the query head that a component names, if it names one."""
    return int(component.removeprefix("head:")) if component.startswith("head:") else None


def parse_blocks(name: str) -> range:
    """Return the blocks of `26` or of `10..19`, which includes both ends."""
    match = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", name.strip())
    if not match:
        raise GraftError(f"{name!r} names no blocks. Write an index such as 26, or a span such as 10..19.")
    first, last = int(match[1]), int(match[2] or match[1])
    if first > last:
        raise GraftError(f"The blocks {first}..{last} run backwards. Write {last}..{first}.")
    return range(first, last + 1)


def blocks_name(blocks: range) -> str:
    """Return the name that `parse_blocks` reads."""
    return f"{blocks[0]}..{blocks[-1]}" if len(blocks) > 1 else str(blocks[0])


@dataclass(frozen=True)
class Edit:
    """A place in each of some blocks, and what becomes of the state h there. With u = v / |v| and a strength s:

    `replace` gives h + s(v - h), `add` gives h + sv, `ablate` gives h - s(h.u)u, and `clamp` gives h + (s - h.u)u.
    `graft.vectors.operations.edited` computes them.
    """

    vector: str
    layer: int = 0  # the first block
    strength: float = 1.0
    operation: Operation = "replace"
    component: Component = "block"
    place: Place = LAST
    layer_count: int = 1  # how many consecutive blocks it edits

    @staticmethod
    def parse(
        graft: str,
        layer: int | range = 0,
        strength: float | None = None,
        component: Component = "block",
        place: Place = LAST,
    ) -> "Edit":
        """`graft` is as `--grafts` takes it. `strength`, if given, replaces its own."""
        match = _GRAFT.fullmatch(graft)
        if match and strength is None:
            strength = float(match["strength"] or 1)
        if not match or strength is None or not math.isfinite(strength):
            raise GraftError(
                f"{graft!r} is not a graft. Write a name such as 'avg', 'avg*0.5' to blend, 'add:avg*2' to steer, "
                "'ablate:avg' to remove a direction, or 'clamp:avg*2' to fix the state along it."
            )
        operation = cast(Operation, match["operation"] or "replace")
        layers = layer if isinstance(layer, range) else range(layer, layer + 1)
        edit = Edit(match["vector"], layers.start, float(strength), operation, component, place, len(layers))
        if edit.is_directional and edit.base_vector == "zero":
            raise GraftError(f"{graft!r} needs a direction, and 'zero' has none. To erase the state, graft 'zero'.")
        return edit

    @property
    def name(self) -> str:
        return f"{self.graft}@{self.where}"

    @property
    def graft(self) -> str:
        """The vector with its operation and strength, as `--grafts` takes it."""
        operation = "" if self.operation == "replace" else f"{self.operation}:"
        strength = "" if self.strength == 1 else f"*{self.strength:.12g}"
        return operation + self.vector + strength

    @property
    def where(self) -> str:
        """The blocks, with any component and place but the defaults."""
        component = "" if self.component == "block" else f".{self.component}"
        place = "" if self.place == LAST else f"/{self.place.name}"
        return f"{blocks_name(self.layers)}{component}{place}"

    @property
    def layers(self) -> range:
        return range(self.layer, self.layer + self.layer_count)

    def at(self, layer: int) -> "Edit":
        """Return what it does at one of its blocks."""
        return replace(self, layer=layer, layer_count=1)

    def located(self, reply: Sequence[int], decode: Decode) -> "Edit":
        """Return the edit as it acted in this reply: a token's place gains its step."""
        return replace(self, place=self.place.located(reply, decode))

    @property
    def is_directional(self) -> bool:
        """Whether it uses its vector's direction alone."""
        return self.operation in ("ablate", "clamp")

    @property
    def base_vector(self) -> str:
        """The vector that must be defined, also for a random direction of its norm."""
        return self.vector.rpartition(":")[2]

    def null(self, index: int) -> "Edit":
        """Return the same edit along a fixed random direction, which the run's seed and `index` decide."""
        return replace(self, vector=f"null-{index}:{self.base_vector}")

    @property
    def null_index(self) -> int | None:
        match = re.match(_NULL, self.vector)
        return int(match[1]) if match else None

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
