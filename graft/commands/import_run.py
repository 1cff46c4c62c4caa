"""`graft import`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from graft.commands.open_run import Location, Run, paths_of, reported
from graft.errors import GraftError
from graft.pipeline.importing import build_run
from graft.study import Study


def import_run(
    files: Location | Iterable[Location],
    out: Location,
    *,
    step: int | None = None,
    arms: str | Sequence[str] | None = None,
    **settings: Any,
) -> Run:
    """Make the run `out` from one model's rollouts, and report on it. `step` picks one training step from a log.

    `arms` has one name for each file, such as "sample", "greedy" or "zero@26", for rows that state none.
    `settings` say how to read the files, and what is known of how the chains were made, such as `temperature`.
    """
    if not (paths := paths_of(files)):
        raise GraftError("There is nothing to import. Give at least one file.")
    # A study has no temperature of 0: such chains are greedy.
    if settings.get("temperature") == 0:
        del settings["temperature"]
        arms = arms or ["greedy"] * len(paths)
    build_run(paths, Path(out).expanduser(), Study.for_command("import", settings), step, arms)
    return reported(out)
