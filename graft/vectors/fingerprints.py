"""Tells whether a user's vector is still the one that a run was made with."""

import inspect
import math
from functools import partial
from typing import Any

import torch

from graft.edits import Edit
from graft.errors import GraftError
from graft.records import digest
from graft.vectors.definitions import WrongWidth, lookup, replacement
from graft.vectors.files import SavedVector, check_block


def signature(name: str, layer: int, width: int) -> list[float] | None:
    """Return a few numbers from the vector's value on made-up states. They also see what it reads from a file."""
    check_block(name, layer)
    made_up = torch.randn(38, width, generator=torch.Generator().manual_seed(0))
    try:
        new = replacement(Edit(name, layer), (), 0, made_up[:32], made_up[32], made_up[33])
    except WrongWidth:
        raise
    except GraftError:  # it may need a real state; if it is broken, that shows on one
        return None
    return list((made_up[34:] @ new / math.sqrt(width)).tolist())


def fingerprint(name: str, layer: int, width: int) -> dict[str, str]:
    """Return a hash of what defines the vector, under the name that a refusal gives it.

    A signature shows a change in the constants and helpers that a vector uses, so the hash then covers its own
    definition alone, and its file may gain other vectors. Without a signature, the hash covers the whole file.
    """
    fn = lookup(name)
    if isinstance(fn, SavedVector):
        values = fn.values.tolist()
        return {"its values (tensor)": digest(values) if fn.blocks is None else digest(values, fn.blocks)}
    definition = inspect.unwrap(_definition(fn))
    try:
        if signature(name, layer, width) is None:
            lines, _ = inspect.findsource(definition)
        else:
            lines, _ = inspect.getsourcelines(definition)
    except (OSError, TypeError):  # it was typed at a prompt, or is compiled
        return {}
    return {"its file (source)": digest("".join(lines))}


def _definition(fn: Any) -> Any:
    """Return the function whose source defines a callable."""
    while isinstance(fn, partial):
        fn = fn.func
    if isinstance(fn, torch.nn.Module):
        return fn.forward
    return fn if inspect.isroutine(fn) else fn.__call__
