"""A condition on rows, such as `0.05 < rate < 0.8 and cause != "cut_off"`. No part of it runs as code.

Each part of a condition becomes a typed column, so a mistake is found whichever rows it would have met.
"""

import ast
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

from graft.errors import GraftError
from graft.tables.typed_columns import Column, typed
from graft.tables.values import shown

Rows = Sequence[Mapping[str, Any]]
_LONGEST = 10_000  # characters
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_ORDERS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}


def select(text: str, rows: Rows, vocabularies: Mapping[str, Collection[str]] | None = None) -> list[bool]:
    """Whether each row meets the condition. `vocabularies` lists, for some columns, all the words that they can hold.

    An empty cell is neither above nor below anything.
    """
    unreadable = GraftError(
        f"Cannot read the condition {text[:200]!r}. Write one such as \"0.05 < rate < 0.8 and cause == 'wrong'\"."
    )
    if len(text) > _LONGEST:
        raise unreadable
    try:
        return _Evaluator(rows, vocabularies or {}).truth(ast.parse(text.strip(), mode="eval").body)
    except GraftError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise unreadable from None


class _Evaluator:
    def __init__(self, rows: Rows, vocabularies: Mapping[str, Collection[str]]) -> None:
        self.rows = rows
        self.vocabularies = vocabularies
        self.names = dict.fromkeys(name for row in rows for name in row)

    def truth(self, node: ast.expr) -> list[bool]:
        column = self.column(node)
        if column.kind == "text" or (column.is_constant and column.kind != "boolean"):
            raise GraftError(
                f"{column.described}, and is neither true nor false. Write a comparison on each side of `and` and `or`."
            )
        return [bool(value) for value in column.values]

    def column(self, node: ast.expr) -> Column:
        label = ast.unparse(node)[:80]
        match node:
            case ast.Constant(value=bool() | int() | float() | str() | None as value):
                return Column.constant(label, value, len(self.rows))
            case ast.Name(id=name):
                return self._named(name)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                members = tuple(map(self.column, items))
                return Column.of_members(label, members, len(self.rows))
            case ast.Subscript(value=container, slice=key):
                return _items(label, self.column(container), self.column(key))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return typed(label, [not holds for holds in self.truth(operand)])
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return Column.constant(label, -number, len(self.rows))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return _combined(label, operator.sub, self.column(ast.Constant(0)), self.column(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return _combined(label, _ARITHMETIC[type(op)], self.column(left), self.column(right))
            case ast.BoolOp(op=op, values=parts):
                join = all if isinstance(op, ast.And) else any
                return typed(label, [join(row) for row in zip(*map(self.truth, parts), strict=True)])
            case ast.Compare(left=first, ops=ops, comparators=others):
                sides = pairwise(map(self.column, (first, *others)))
                links = [_compared(op, left, right) for op, (left, right) in zip(ops, sides, strict=True)]
                return typed(label, [all(row) for row in zip(*links, strict=True)])
        raise GraftError(
            "A condition holds columns, numbers, quoted text and lists, joined by comparisons, + - * / %, in, and, "
            f"or and not. {label!r} is something else ({type(getattr(node, 'op', node)).__name__})."
        )

    def _named(self, name: str) -> Column:
        if name in self.names:
            return typed(name, [row.get(name) for row in self.rows], self.vocabularies.get(name))
        if name.lower() in _WORDS:
            return Column.constant(name, _WORDS[name.lower()], len(self.rows))
        known = "".join(f" {column} is one of: {', '.join(words)}." for column, words in self.vocabularies.items())
        raise GraftError(
            f"There is no column {name!r}; text needs quotes. The columns are: {', '.join(self.names)}.{known}"
        )


def _compared(op: ast.cmpop, left: Column, right: Column) -> list[bool]:
    if type(op) in _ORDERS:
        return _ordered(_ORDERS[type(op)], left, right)
    holds = _within(left, right) if isinstance(op, ast.In | ast.NotIn) else _equal(left, right)
    is_negated = isinstance(op, ast.NotIn | ast.NotEq | ast.IsNot)
    return [found != is_negated for found in holds]


def _equal(left: Column, right: Column) -> list[bool]:
    ours, theirs = _comparable(left, right)
    return list(map(operator.eq, ours, theirs))


def _comparable(left: Column, right: Column) -> tuple[Sequence[Any], Sequence[Any]]:
    """The two sides' values under one type. Text is compared with text as it is spelt, so '7' is not '007'."""
    if left.members is not None and right.members is not None:
        for pair in zip(left.members, right.members, strict=False):
            _comparable(*pair)
    _check_words(left, right)
    _check_words(right, left)
    kinds = {left.kind, right.kind}
    if len(kinds) == 1 or "empty" in kinds:
        return left.values, right.values
    if "text" in kinds and left.texts is not None and right.texts is not None:
        return left.texts, right.texts
    if kinds == {"boolean", "number"} and left.is_binary and right.is_binary:
        return left.values, right.values
    raise _mismatch(left, right)


def _ordered(compare: Callable[[Any, Any], bool], left: Column, right: Column) -> list[bool]:
    for side in (left, right):
        if side.vocabulary is not None:
            raise GraftError(f"{side.label} has no order. {_how_to_test(side)}")
        if side.is_constant and side.kind == "empty":
            raise GraftError(f"Nothing is above or below {side.label}. Test for an empty cell with == None.")
    if {left.kind, right.kind} - {"empty"} not in (set(), {"number"}, {"text"}):
        raise _mismatch(left, right)
    return [a is not None and b is not None and compare(a, b) for a, b in zip(left.values, right.values, strict=True)]


def _within(item: Column, group: Column) -> list[bool]:
    if group.members is not None:
        return _among(item, group.members)
    for side in (item, group):
        # A search for a part would find "solved" in "unsolved".
        if side.vocabulary is not None and (side is group or group.kind == "text"):
            raise GraftError(f"{side.label} holds whole words. {_how_to_test(side)}")
    if group.kind in ("list", "object", "empty"):
        return _in_cells(item, group)
    if item.texts is None or group.texts is None:
        raise _mismatch(item, group)
    return [a is not None and b is not None and a in b for a, b in zip(item.texts, group.texts, strict=True)]


def _in_cells(item: Column, group: Column) -> list[bool]:
    """Whether each row's item is a member of that row's list, or a key of its object."""
    cells = [list(cell or ()) for cell in group.values]
    members = typed(f"the inside of {group.label}", [member for cell in cells for member in cell])
    items, flat = _comparable(item, members)
    remaining = iter(flat)
    return [value in list(islice(remaining, len(cell))) for value, cell in zip(items, cells, strict=True)]


def _among(item: Column, members: Sequence[Column]) -> list[bool]:
    """Constants are looked up in a set, so that a long list of ids takes no longer than a short one."""
    found = [False] * len(item.values)
    constants: dict[bool, set[Any]] = {}  # by whether they are compared with the item's text
    for member in members:
        ours, theirs = _comparable(item, member)
        if member.is_constant and item.kind not in ("list", "object") and member.members is None:
            constants.setdefault(ours is item.texts, set()).update(theirs[:1])
        else:
            found = [was or a == b for was, a, b in zip(found, ours, theirs, strict=True)]
    for as_text, values in constants.items():
        ours = item.texts if as_text and item.texts is not None else item.values
        found = [was or value in values for was, value in zip(found, ours, strict=True)]
    return found


def _combined(label: str, combine: Callable[[float, float], float], left: Column, right: Column) -> Column:
    for side in (left, right):
        if side.kind not in ("number", "empty"):
            raise GraftError(f"{label} needs numbers, but {side.described}.")

    def result(a: float | None, b: float | None) -> float | None:
        if a is None or b is None or (b == 0 and combine in (operator.truediv, operator.mod)):
            return None
        return combine(float(a), float(b))

    return typed(label, list(map(result, left.values, right.values)))


def _items(label: str, container: Column, key: Column) -> Column:
    """`container[key]`, which is empty in the rows that lack it."""
    if container.kind not in ("list", "object", "empty") or not key.is_constant or key.kind not in ("number", "text"):
        raise GraftError(f"{label} needs a list and a number, or an object and a quoted key. {container.described}.")
    cells, missing = [], 0
    for value, at in zip(container.values, key.values, strict=True):
        try:
            cells.append(value[at])
        except (LookupError, TypeError):
            cells.append(None)
            missing += 1
    if missing == len(cells) and container.kind == "object":
        keys = dict.fromkeys(name for value in container.values for name in value or ())
        raise GraftError(f"No row has {label}. The keys are: {', '.join(map(str, keys))}.")
    return typed(label, cells)


def _check_words(column: Column, other: Column) -> None:
    """Refuse a constant that a column of fixed words can never hold."""
    if column.vocabulary is None or not other.is_constant or other.kind == "empty":
        return
    if unknown := [value for value in other.values[:1] if value not in tuple(column.vocabulary)]:
        raise GraftError(f"There is no {column.label} {shown(unknown[0])}. {_how_to_test(column)}")


def _how_to_test(column: Column) -> str:
    return f"Compare it, by ==, != or in [...], with one of: {', '.join(column.vocabulary or ())}."


def _mismatch(left: Column, right: Column) -> GraftError:
    return GraftError(
        f"Cannot compare {left.label} with {right.label}: {left.described}, and {right.described}. "
        "Put quotes round text, and none round numbers, true and false."
    )
