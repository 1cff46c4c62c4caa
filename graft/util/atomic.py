"""Replacing a file so that a reader, or a crash, sees the old one or the new one."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from graft.errors import GraftError

SCRATCH = ".graft-scratch-"
_STARTING_SECONDS = 60  # far longer than a writer takes from making its lock file to locking it


@contextmanager
def replacing(path: Path, *, follow_link: bool = True) -> Iterator[Path]:
    """Yields a scratch path, whose file becomes `path` if the block succeeds. A replaced file keeps its mode.

    If `path` is a symbolic link, its target is replaced. A run's own files are written without `follow_link`, since a
    folder that came from elsewhere must not choose where graft writes.
    """
    target = Path(os.path.realpath(path)) if follow_link else path
    try:
        is_link = target.is_symlink()
        if target.exists() and not is_link and not target.is_file():
            raise GraftError(f"Cannot write {path}: it is not a regular file. Give another path.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as folder:
            yield (scratch := folder / path.name)
            if target.exists() and not is_link:
                _copy_permissions(target, scratch)
            scratch.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise GraftError(f"Cannot write {path}: {cause}. Mend that, and run the same command again.") from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yields a hidden, private folder in `parent`. If this process is killed, the next writer there removes it."""
    remove_abandoned(parent)
    folder = parent / f"{SCRATCH}{secrets.token_hex(6)}"
    lock = folder.with_suffix(".lock")
    try:
        # The system releases the lock when its holder dies, which tells a dead writer from a slow one.
        with FileLock(lock):
            try:
                folder.mkdir(mode=0o700)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            lock.unlink()


def remove_abandoned(parent: Path) -> None:
    """Removes the scratch folders in `parent` whose writers are dead."""
    for lock in parent.glob(f"{SCRATCH}*.lock"):
        folder = lock.with_suffix("")
        with suppress(OSError):  # it is held, or is another user's, or has just been removed
            # Until its folder exists, a writer may not have taken its lock yet.
            if folder.exists() or time.time() - lock.stat().st_mtime > _STARTING_SECONDS:
                with FileLock(lock, blocking=False):
                    shutil.rmtree(folder, ignore_errors=True)
                lock.unlink()


def _copy_permissions(old: Path, new: Path) -> None:
    if os.name == "posix":
        with suppress(OSError):  # only a member of a group may give a file to it
            os.chown(new, -1, old.stat().st_gid)
    shutil.copymode(old, new)
