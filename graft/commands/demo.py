"""`graft demo`."""

import tarfile
from importlib.resources import files
from pathlib import Path

from graft.commands.open_run import Location, Run, open_run
from graft.errors import GraftError
from graft.store.folder import Folder

RECORDED = "This run was recorded, not decoded here, by: "  # opens a note in its header


def demo(out: Location = "runs/demo", *, report: bool = True) -> Run:
    """Unpack a real, finished run into `out`, unless it is there already, and write its report."""
    folder = Folder(Path(out).expanduser())
    folder.check_usable()
    if not folder.exists:
        with folder.locked():
            if not folder.exists:  # another call may have unpacked it while this one waited
                _unpack(folder)
    if not any(note.startswith(RECORDED) for note in folder.read_header().notes):
        raise GraftError(f"{folder.path} already holds another run. Give an empty or new folder as --out.")
    run = open_run(folder.path)
    if report:
        run.report()
    return run


def _unpack(folder: Folder) -> None:
    try:
        with (
            folder.staging() as scratch,
            (files("graft") / "demo.tar.xz").open("rb") as packed,
            tarfile.open(fileobj=packed) as archive,
        ):
            archive.extractall(scratch, filter="data")
    except OSError as error:
        raise GraftError(f"Cannot unpack the demo into {folder.path}: {error.strerror}. Give another --out.") from error
