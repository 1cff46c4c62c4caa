"""The one check that a path must pass before a command writes a user's output to it."""

# Unlike pathlib's, the tests in os.path give False for a folder that this user may not search.
# ruff: noqa: PTH110, PTH111, PTH112

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.store.folder import OWN, Folder
from graft.store.header import Header
from graft.store.sources import describe, holds
from graft.study import Study

_MEND = "Write to another path."


def check_destination(to: Path, runs: Sequence[Path], options: Mapping[str, Any] | None = None) -> None:
    """Refuses `to` if it is a file that a run was read from, or one of any run's own.

    `runs` are those that the command reads. Any of its `options` that names a file or folder is an input too.
    """
    try:
        _check(to, runs, options or {})
    except OSError as error:
        raise GraftError(f"Cannot write {to}: {error.strerror}. {_MEND}") from error


def _check(to: Path, runs: Sequence[Path], options: Mapping[str, Any]) -> None:
    for path in _spellings(to):
        for folder in path.parents:
            if path.relative_to(folder).parts[0].lower() in OWN and _is_run(folder):
                raise GraftError(f"{to} is part of the run {folder} itself. {_MEND}")
    for flag, place in _inputs(options):
        if _lies_in(to, place, runs):
            raise GraftError(f"{to} is {_part(place)}the source itself, given as {flag}. {_MEND}")
    # The runs nearby matter only where there is a file to lose.
    for run in dict.fromkeys([*runs, *(_nearby(to, runs) if to.exists() else ())]):
        if any(_lies_in(to, run / name, ()) for name in OWN):
            raise GraftError(f"{to} is part of the run {run} itself. {_MEND}")
        try:
            header = Folder(run).read_header()
        except GraftError:
            continue
        for place in header.source_paths:
            if _lies_in(to, place, runs):
                raise GraftError(f"{to} is {_part(place)}the source itself, which {run} was read from. {_MEND}")
        if old := _moved_from(to, header):
            raise GraftError(f"{to} seems to be the source itself, which {run} read as {old}. {_MEND}")


def _spellings(to: Path) -> set[Path]:
    """The path itself, and where it leads if it is a link. A hub's cache keeps a model's folder as links."""
    return {Path(os.path.realpath(to.parent), to.name), Path(os.path.realpath(to))}


def _is_run(folder: Path) -> bool:
    """Two signs are asked for, since other programs write a run.json too, and a damaged run may lack one."""
    has_header = any(os.path.exists(folder / name) for name in ("run.json", ".lock"))
    return has_header and any(os.path.exists(folder / name) for name in ("problems.jsonl", "chains"))


def _inputs(options: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    """Each existing file or folder that an option names, with its flag."""
    for name in ["encoder", "not_in", *(name for name, setting in Study.declared().items() if setting.path)]:
        value = options.get(name)
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str | PathLike) and (text := os.path.expanduser(item)):
                # A checker may be given as FILE:FUNCTION.
                named = {text, re.sub(r":\w+$", "", text)}
                yield from ((f"--{name.replace('_', '-')}", Path(place)) for place in named if os.path.exists(place))


def _nearby(to: Path, runs: Sequence[Path]) -> Iterator[Path]:
    """The runs beside those in hand, beside `to` and in the current folder, or in a runs/ folder there."""
    folders = {Path.cwd(), *(path.parent for path in _spellings(to)), *(run.resolve().parent for run in runs)}
    for folder in sorted(folders):
        for parent in (folder, folder / "runs"):
            with suppress(OSError):
                yield from filter(_is_run, [parent, *parent.iterdir()])


def _lies_in(to: Path, place: Path, runs: Sequence[Path]) -> bool:
    """Whether `to` is `place` under any name, or is inside it.

    A run may be kept inside its model's folder, so one of `runs` that lies in `place` is not taken as part of it.
    """
    for path in _spellings(to):
        for step in (path, *path.parents):
            if _same(step, place):
                return True
            if any(_same(step, run) for run in runs):
                break
    if not (to.is_file() and os.path.isdir(place)):
        return False
    # Only a file with several hard links is worth a search of the whole folder.
    members = place.rglob("*") if to.stat().st_nlink > 1 else place.glob("*")
    return any(_same(to, member) for member in members)


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _moved_from(to: Path, header: Header) -> Path | None:
    """Where the source was that `to` seems to be, since it was moved, or copied along with the run."""
    if not to.is_file():
        return None
    names = {path.name for path in _spellings(to)}
    for source in header.sources or describe(header.source_paths):
        old = Path(source.path)
        # An export that keeps every row may equal its source. It has another name, and the source is still there.
        if holds(to, source) and (old.name in names or not holds(old, source)):
            return old
    noted = {source.path for source in header.sources}
    for old in header.source_paths:
        # Before format 3, a run noted only the paths.
        if str(old) not in noted and old.name in names and not os.path.exists(old):
            return old
    return None


def _part(place: Path) -> str:
    return "part of " if os.path.isdir(place) else ""
