"""`graft status`."""

from typing import Any

from graft.analyses.contents import Contents
from graft.commands.open_run import Location, Run, paths_of
from graft.pipeline.status import status_of


def status(run: Run | Location) -> dict[str, Any]:
    """What is done, left and failed at this moment: the object that `graft status --json` prints."""
    return status_of(Contents(paths_of(run)[0])).to_json()
