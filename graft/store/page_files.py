"""The parts of a page's data. A small run's go inside its page, and a large run's in a folder beside it.

A page that was opened from a disk may load scripts, but may not fetch files. So each part in the folder is a script
that hands its JSON to the page. Its name is a hash of what it holds, so a page never reads another report's part.
"""

import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from graft.errors import GraftError
from graft.records import digest

PAGE_FOLDER = "report_files"
_LABEL = "folder"  # the one part with a fixed name, which says which report the folder belongs to


class PageFiles:
    """Holds parts in memory until they pass `most_inside` bytes, and from then on writes each as it comes."""

    def __init__(self, run: Path, scratch: Path, most_inside: int) -> None:
        self.folder = run / PAGE_FOLDER
        self.inside: dict[str, bytes] = {}  # by name; it is empty once the parts are beside the page
        self.is_beside = False
        self._scratch = scratch
        self._room = most_inside
        self._names: set[str] = set()

    @property
    def identity(self) -> str:
        """Tells this report from any other."""
        return digest(sorted(self._names))

    def add(self, content: bytes) -> str:
        """Takes a part's JSON, and returns its name."""
        return self.add_named(hashlib.sha256(content).hexdigest()[:24], lambda: content)

    def add_named(self, name: str, make: Callable[[], bytes]) -> str:
        """Takes a part whose `name` is a hash of all that decides it. It is not made again if the folder has it."""
        self._names.add(name)
        if self.is_beside:
            self._write(name, make)
            return name
        self.inside[name] = make()
        self._room -= len(self.inside[name])
        if self._room < 0:
            self.move_beside()
        return name

    def move_beside(self) -> None:
        if self.folder.is_symlink() or self.folder.is_file():
            raise GraftError(
                f"{self.folder} is not a folder that graft made. Move it away, then: graft report {self.folder.parent}"
            )
        self.folder.mkdir(exist_ok=True)
        self.is_beside = True
        for name in list(self.inside):
            self._write(name, partial(self.inside.pop, name))
        self.inside.clear()

    def finish(self) -> None:
        """Removes the parts that only earlier pages used. Call it once the new page is in place."""
        if self.folder.is_symlink() or not self.folder.is_dir():
            return
        for file in self.folder.glob("*.js"):
            is_used = self.is_beside and file.stem in self._names
            if not is_used and _is_part(file):
                file.unlink()
        if self.is_beside:
            self._write(_LABEL, lambda: b'"%s"' % self.identity.encode())
        elif not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _write(self, name: str, make: Callable[[], bytes]) -> None:
        file = self.folder / f"{name}.js"
        if _is_part(file) or (name == _LABEL and os.path.lexists(file)):
            return
        content = make()
        opening = _opening(name)
        with (new := self._scratch / file.name).open("wb") as script:
            script.writelines([opening, content, _closing(len(opening) + len(content))])
        new.replace(file)


def _opening(name: str) -> bytes:
    return b'receivePart("%s", ' % os.fsencode(name)


def _closing(offset: int) -> bytes:
    return b"); // written by graft, %012d\n" % offset


def _is_part(file: Path) -> bool:
    """Whether graft wrote `file`, and it is whole: its start gives its own name, and its end its own length."""
    if file.is_symlink() or not file.is_file():
        return False
    opening = _opening(file.stem)
    offset = file.stat().st_size - len(_closing(0))
    with file.open("rb") as script:
        if offset < 0 or script.read(len(opening)) != opening:
            return False
        script.seek(offset)
        return script.read() == _closing(offset)
