"""`graft compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graft.commands.opening import Location, paths_of
from graft.runs import Run
from graft.runs import compare as comparing


def compare(runs: Iterable[Run | Location], *, to: Location | None = None) -> dict[str, Any]:
    """The object that `graft compare --json` prints. `to` is an .html, .md or .tex file to write."""
    comparison = comparing.compare(paths_of(runs))
    if to:
        comparing.write(comparison, Path(to).expanduser())
    return comparison.to_json()
