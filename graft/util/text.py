"""Text on its way to a terminal, where it must not act, and text that is typed at one."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def from_flag(typed: str) -> str:
    r"""The text that a flag such as --stop means: `\n` is a newline, and `\\n` is a backslash and an n.

    Other backslashes stay, since LaTeX such as `\boxed` and `\text` needs them.
    """
    return re.sub(r"\\\\n|\\n", lambda match: "\n" if match[0] == "\\n" else "\\n", typed)


def to_flag(text: str) -> str:
    """What to type for such a flag, so that it means `text`."""
    return text.replace("\\n", "\\\\n")
