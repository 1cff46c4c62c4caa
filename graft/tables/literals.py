"""Lists and objects that a table holds as text."""

import ast
import json
import re
import warnings
from typing import Any

_MAX_LITERAL = 100_000  # Python's parser takes hundreds of bytes a character
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_ITEM = re.compile(rf"({_QUOTED.pattern}|\}})(\s+(?=['\"{{]))?", re.DOTALL)
# A lone backslash before a LaTeX command, which would be read as a form feed, a tab or the like.
_LATEX = re.compile(r"(\\\\)|\\(?=[abfv][a-z]|t(?:imes|ext|heta|an|frac)|r(?:ight|ho)|neq)")


def structure(text: str) -> Any:
    """What `text` spells as JSON, or as Python or numpy print it; None if it is no list or object."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return None
    text = _LATEX.sub(r"\\\\", text)
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        if len(text) > _MAX_LITERAL:
            return None
    # numpy prints no commas, and Python would join the neighbouring strings into one.
    text = _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | tuple | dict) else None
