"""Parse an answer into its shape: a list, tuple, interval, matrix, relation or single value."""

import re
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from graft.grading.notation.latex import LONGEST, normalise
from graft.grading.notation.numerals import number, with_digits
from graft.grading.notation.units import is_word, measure, units_agree
from graft.grading.notation.wording import worded

Kind = Literal["value", "list", "set", "union", "tuple", "matrix", "relation", "rounded"]

_DEEPEST = 8
_OPENERS, _CLOSERS = "([{", ")]}"
_COMMA = re.compile(r"(?:[,;] ?)?\b(?:and|or)\b(?! an? half| \d+/\d+$)|\\lor\b|[,;]")
_SPACED_COMMA = re.compile(r"(?:[,;] ?)?\b(?:and|or)\b|;|,(?!\d{3}(?!\d))")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_UNION = re.compile(r"\\cup(?![A-Za-z])")
_EQUALS = re.compile(r"=|\\in(?![A-Za-z])")
_APPROX = re.compile(r"\\approx")
_ORDER = re.compile(r"[<>]|\\[lgn]e(?![A-Za-z])")
_ARITHMETIC = re.compile(r"[\d)}] ?(?:[-+/]|\\cdot|\\div)")
_SIGNS = re.compile(r"\\(pm|mp)(?![A-Za-z])")
_MATRIX = re.compile(r"[(\[]? ?\\begin\{([pb]?matrix|array)\}(?:\{[clr]+\})?(.*)\\end\{\1\} ?[)\]]?")
# One factor before a matrix: with a sum there, the matrix would belong to its last term alone.
_SCALED = re.compile(r"(-? ?(?:[\d.]+|\\frac\{[^{}]+\}\{(?:[^{}]|\{[^{}]+\})+\}|\\sqrt\{\d+\})|-) ?(?:\\cdot)? ?")
_BUILDER = re.compile(r"\\\{ ?[a-z](?: ?\\in ?\\mathbb\{R\})? ?(?:\||:|\\mid)(.*)\\\}")
_REALS = re.compile(r"(?i:all real numbers|all reals)|\\mathbb\{R\}")
_VARIABLE = r"(?:[A-Za-z]|\\(?!pi|infty)[a-z]+)(?:_\{[^{}]*\})?"
_ONE_VARIABLE = re.compile(_VARIABLE)
_NAME = re.compile(
    rf"{_VARIABLE}(?:'|\^\{{-1\}})?(?: ?\([^()]*\))?"  # x, a_{n}, f(2)
    rf"|\({_VARIABLE}(?: ?, ?{_VARIABLE})+\)"  # (x, y)
    r"|(?:m? ?\\(?:angle|triangle) ?)?[A-Z]{1,4}(?:/[A-Z]{2})?|\\(?:overline|vec|hat)\{\w+\}"
    r"|\\(?:max|min) ?[A-Za-z](?:\([a-z]\))?"
    r"|[a-w](?: ?[-+/] ?[a-w])+"  # "find m + n"; with x, y or z it is a curve's equation
)


class Shape(NamedTuple):
    """`text` is a value, a tuple's brackets or a relation's sign. `name` is the x of `x = 5`."""

    kind: Kind
    text: str = ""
    parts: tuple["Shape", ...] = ()
    name: str | None = None


def _depths(text: str) -> list[int]:
    """How many brackets are open before each character."""
    return list(accumulate(((c in _OPENERS) - (c in _CLOSERS) for c in text[:-1]), initial=0))


def _split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Pieces and separators in turn, cut only outside brackets."""
    pieces, start, depths = [], 0, None
    for match in separator.finditer(text):
        depths = depths or _depths(text)
        if depths[match.start()] == 0:
            pieces += [text[start : match.start()].strip(), match[0]]
            start = match.end()
    return [*pieces, text[start:].strip()]


def _items(text: str, bracketed: bool = False) -> list[str]:
    # The comma of 12,102 groups digits, but that of (12,102) separates, unless other commas have spaces.
    grouped = _GROUPED.search(text) and (not bracketed or ", " in text)
    return [item for item in _split(text, _SPACED_COMMA if grouped else _COMMA)[::2] if item]


def _has_variable(text: str) -> bool:
    return any(not is_word(letters) for letters in re.findall(r"(?<![A-Za-z\\])[A-Za-z]+", text))


def is_name(text: str) -> bool:
    """Whether the left side of an equation only names the quantity on its right."""
    words = re.fullmatch(r"[A-Za-z][A-Za-z' ]*", text) and any(map(is_word, text.split()))
    return bool(words or _NAME.fullmatch(text))


def result_of(sides: list[str]) -> str:
    """The last side of an equation, unless it is only the working for a number before it, as in `7 = 3 + 4`."""
    *before, last = (measure(normalise(side)) for side in sides)
    if not _ARITHMETIC.search(last.core) or _has_variable(last.core):
        return sides[-1]
    # A fraction is a result too, so only a whole number outranks it.
    fraction = number(last.core) is not None
    for at, side in reversed(list(enumerate(before))):
        plain = side.core.isdigit() if fraction else number(side.core) is not None
        if plain and units_agree(side.unit, last.unit):
            return sides[at]
    return sides[-1]


def _interval(low: str, high: str, brackets: str, name: str | None, depth: int) -> Shape:
    return Shape("tuple", brackets, (_parse(low, depth), _parse(high, depth)), name)


def _inequality(pieces: list[str], depth: int) -> Shape | None:
    """An interval where one variable is bounded, else a relation that points left to right."""
    if all(sign in (">", r"\ge") for sign in pieces[1::2]):
        pieces = [{">": "<", r"\ge": r"\le"}.get(piece, piece) for piece in reversed(pieces)]
    sides, signs = pieces[::2], pieces[1::2]
    if signs == [r"\ne"] and _ONE_VARIABLE.fullmatch(sides[0]):
        return _parse(rf"{sides[0]} < {sides[1]} or {sides[0]} > {sides[1]}", depth)
    if not set(signs) <= {"<", r"\le"}:
        return None
    opens, closes = "(" if signs[0] == "<" else "[", ")" if signs[-1] == "<" else "]"
    if len(sides) == 3 and _ONE_VARIABLE.fullmatch(sides[1]):
        return _interval(sides[0], sides[2], opens + closes, sides[1], depth)
    if len(sides) != 2:
        return None
    if _ONE_VARIABLE.fullmatch(sides[0]) and not _has_variable(sides[1]):
        return _interval(r"-\infty", sides[1], "(" + closes, sides[0], depth)
    if _ONE_VARIABLE.fullmatch(sides[1]) and not _has_variable(sides[0]):
        return _interval(sides[0], r"\infty", opens + ")", sides[1], depth)
    return Shape("relation", signs[0], tuple(Shape("value", side) for side in sides))


def _named(value: Shape, name: str) -> Shape:
    """In `(x, y) = (1, 2)`, each entry has a name too."""
    name = name.replace(" ", "")
    names = name[1:-1].split(",") if name.startswith("(") else []
    if value.kind == "tuple" and len(names) == len(value.parts):
        parts = tuple(part._replace(name=entry) for part, entry in zip(value.parts, names, strict=True))
        return value._replace(parts=parts, name=name)
    return value._replace(name=name)


def _equation(sides: list[str], depth: int) -> Shape | None:
    if is_name(sides[0]) and not (sides[-1] == "0" and re.search("[-+] ?[a-w]$", sides[0])):
        return _named(_parse(result_of(sides), depth), sides[0])
    if not any(map(_has_variable, sides)):
        return _parse(result_of(sides), depth)
    if len(sides) == 2:
        return Shape("relation", "=", tuple(Shape("value", side) for side in sides))
    return None


def _collection(kind: Kind, text: str, items: list[str], depth: int) -> Shape:
    parts: list[Shape] = []
    for item in items:
        part = _parse(item, depth)
        parts += part.parts if part.kind in ("list", "union") and kind != "set" else [part]
    if kind == "set":
        parts = [inner for part in parts for inner in (part.parts if part.kind == "list" else [part])]
    # "x < 1 or x > 2" is a union; "x > 1 and x < 2" is one interval.
    if kind == "list" and " and " not in text and _ORDER.search(text) and all(p.kind == "tuple" for p in parts):
        return Shape("union", "", tuple(parts), parts[0].name)
    if kind == "list" and " and " in text and [(p.kind, len(p.parts)) for p in parts] == [("tuple", 2)] * 2:
        above, below = sorted(parts, key=lambda part: part.parts[1].text != r"\infty")
        rays = (above.parts[1].text, below.parts[0].text) == (r"\infty", r"-\infty")
        if rays and above.name and above.name == below.name:
            return Shape("tuple", above.text[0] + below.text[1], (above.parts[0], below.parts[1]), above.name)
    return Shape(kind, "", tuple(parts))


def _enclosed(text: str, depth: int) -> Shape | None:
    scale = _SCALED.match(text) if r"\begin" in text else None
    if (match := _MATRIX.fullmatch(text, scale.end() if scale else 0)) and r"\begin" not in match[2]:
        rows = [row.split("&") for row in match[2].split(r"\cr") if row.strip()]
        if scale:
            factor = "-1" if scale[1] == "-" else scale[1]
            rows = [[rf"({factor}) \cdot ({cell.strip()})" for cell in row] for row in rows]
        cells = tuple(_parse(cell.strip(), depth) for row in rows for cell in row)
        return Shape("matrix", f"{len(rows)}x{len(cells) // max(len(rows), 1)}", cells)
    if match := _BUILDER.fullmatch(text):
        return _parse(match[1].strip(), depth)
    body = text[1:-2] + "}" if text.startswith(r"\{") and text.endswith(r"\}") else text
    if len(body) < 2 or body[0] not in _OPENERS or body[-1] not in _CLOSERS or 0 in _depths(body)[1:]:
        return None
    items = _items(body[1:-1].strip(), bracketed=True)
    if body[0] == "{" and (len(items) > 1 or body != text):
        return _collection("set", text, items, depth)
    if len(items) > 1:
        return Shape("tuple", body[0] + body[-1], tuple(_parse(item, depth) for item in items))
    return _parse(items[0], depth) if items and body[0] + body[-1] in ("()", "{}", "[]") else None


def _parse(text: str, depth: int) -> Shape:
    depth += 1
    if depth > _DEEPEST:
        return Shape("value", text)
    if len(items := _items(text)) > 1:
        return _collection("list", text, items, depth)
    if len(sides := _split(text, _APPROX)[::2]) == 2:
        if is_name(sides[0]):
            return _named(_parse(sides[1], depth), sides[0])
        return Shape("rounded", "", tuple(_parse(side, depth) for side in sides))
    if len(sides := _split(text, _EQUALS)[::2]) > 1:
        return _equation(sides, depth) or Shape("value", text)
    if len(pieces := _split(text, _ORDER)) > 1:
        return _inequality(pieces, depth) or Shape("value", text)
    if len(items := _split(text, _UNION)[::2]) > 1:
        return _collection("union", text, items, depth)
    if _REALS.fullmatch(text):
        return _interval(r"-\infty", r"\infty", "()", None, depth)
    if not (text.startswith("(") and _SIGNS.search(text)) and (shape := _enclosed(text, depth)):
        return shape
    if len(signs := _SIGNS.findall(text)) == 1 or sorted(signs) == ["mp", "pm"]:
        both = [text.replace(r"\pm", a).replace(r"\mp", b) for a, b in ("+-", "-+")]
        return _collection("list", text, both, depth)
    return _enclosed(text, depth) or Shape("value", text)


@lru_cache(maxsize=8192)
def shape(answer: str) -> Shape:
    """The shape of an extracted answer or a gold."""
    text = normalise(answer)
    if len(text) > LONGEST:
        return Shape("value", text)
    if not re.search(r"\d", text):
        text = normalise(with_digits(text))
    return _parse(worded(text).text, 0)
