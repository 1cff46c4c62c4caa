"""Making an import's folder whole or not at all, whatever else runs or fails meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graft.errors import DiskError, GraftError
from graft.store.folder import Folder
from graft.util.atomic import SCRATCH


@contextmanager
def staged(out: Path, adding: bool = False) -> Iterator[Path]:
    """Yields a scratch folder, whose files become the run `out` if the block succeeds.

    With `adding`, `out` may be a history, whose files they join or replace.
    The folder's lock is held throughout, so a second import waits, and then finds the first one's run.
    """
    folder, is_new = Folder(out), not out.exists()
    folder.check_usable()  # before the lock's file is put among someone's own
    with folder.locked():
        if folder.exists:
            _check_can_add(folder, adding)
        try:
            with folder.staging() as scratch:
                yield scratch
        except (OSError, GraftError) as error:
            if cause := _write_failure(error):
                mend = "Nothing was imported. Mend that, and run the same command again."
                raise DiskError(f"Cannot write in {out}: {cause.strerror}. {mend}") from error
            raise
        finally:
            if is_new and not folder.exists:
                with suppress(OSError):  # under the lock, so that an import which is waiting loses nothing
                    (out / ".lock").unlink()
                    out.rmdir()


def _check_can_add(folder: Folder, adding: bool) -> None:
    if not folder.read_header().history:
        mend = "Only a run that was made with --steps can be added to. " if adding else ""
        raise GraftError(
            f"{folder.path} is already a run, so nothing was imported. {mend}Import into a new folder, giving all "
            "the files at once."
        )
    if not adding:
        raise GraftError(f"{folder.path} is a history, so nothing was imported. To add to it, give --steps all.")


def _write_failure(error: OSError | GraftError) -> OSError | None:
    """The system's error behind a failed write. The store's own message would say that the chains are saved."""
    if isinstance(error, OSError):
        return error
    return error.__cause__ if isinstance(error.__cause__, OSError) and SCRATCH in str(error) else None
