"""A page gets passed on, so it names files, and never the folders that they lie in."""

import re
from pathlib import PurePosixPath, PureWindowsPath

_WORD = r"[^\s/\\'\"`,;:()\[\]<>]+"
_FOLDER = r"[^\s/\\'\"`]+(?:[ '](?!~/)[^\s/\\'\"`]+){0,3}"  # a folder's name may hold a few spaces
_PATH = re.compile(
    rf"(?:file://|(?<![\w/<.~*])~?)/(?:{_FOLDER}/)+(?P<posix>{_WORD})?"
    rf"|(?<![\w\\])(?:[A-Za-z]:[\\/]+|\\\\+(?=\w+\\+\w))(?:{_FOLDER}[\\/]+)*(?P<windows>{_WORD})?"
)


def without_paths(text: str) -> str:
    """Running text, such as an error's, with each absolute path cut to its last name."""
    return _PATH.sub(lambda match: match["posix"] or match["windows"] or "…", text)


def name_of(location: str) -> str:
    """The last name of a file or folder. A name on the hub, which is no absolute path, stays whole."""
    for path in (PurePosixPath(location), PureWindowsPath(location)):
        if path.is_absolute() or location.startswith(("~", "..")):
            return path.name
    return location
