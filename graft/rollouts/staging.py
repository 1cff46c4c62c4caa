"""Making an import's folder whole or not at all, whatever else runs or fails meanwhile."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graft.errors import DiskError, GraftError
from graft.store.folder import DISAGREEMENTS, RECORDS, Folder

_SCRATCH, _LOCK, _HEADER = ".import", ".lock", "run.json"


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yields a scratch folder, whose files become the run `out` if the block succeeds.

    The folder's lock is held throughout, so a second import waits, and then finds the first one's run.
    """
    folder, is_new = Folder(out), not out.exists()
    try:
        folder.check_usable()
    except GraftError:
        # Another import may be at work there, or may have been killed. That is settled under the lock.
        if not (out / _SCRATCH).is_dir() and not (out / _LOCK).exists():
            raise
    with folder.locked():
        try:
            _clear_scratch(folder)
            folder.check_usable()
            if folder.exists:
                raise GraftError(
                    f"{out} is already a run, so nothing was imported. Import into a new folder, giving all the files "
                    "at once."
                )
            (out / _SCRATCH).mkdir()
            yield out / _SCRATCH
            # The header goes last, since it is what makes the folder a run.
            for path in sorted((out / _SCRATCH).iterdir(), key=lambda path: path.name == _HEADER):
                path.rename(out / path.name)
        except (OSError, GraftError) as error:
            if cause := _write_failure(error, out / _SCRATCH):
                mend = "Nothing was imported. Mend that, and run the same command again."
                raise DiskError(f"Cannot write in {out}: {cause.strerror}. {mend}") from error
            raise
        finally:
            with suppress(OSError):
                _clear_scratch(folder)
                if is_new and not folder.exists:
                    (out / _LOCK).unlink()
                    out.rmdir()


def _clear_scratch(folder: Folder) -> None:
    """Remove what an unfinished import has left. The caller holds the lock, so that import is not running."""
    scratch = folder.path / _SCRATCH
    if (scratch / _HEADER).exists() and not folder.exists:  # it may have moved some of its files into place
        for name in RECORDS:
            shutil.rmtree(folder.path / name, ignore_errors=True)
        for name in ("problems.jsonl", DISAGREEMENTS):
            (folder.path / name).unlink(missing_ok=True)
    if scratch.exists():
        shutil.rmtree(scratch)


def _write_failure(error: OSError | GraftError, scratch: Path) -> OSError | None:
    """The system's error behind a failed write. The store's own message would say that the chains are saved."""
    if isinstance(error, OSError):
        return error
    return error.__cause__ if isinstance(error.__cause__, OSError) and str(scratch) in str(error) else None
