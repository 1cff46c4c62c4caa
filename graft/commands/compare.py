"""`graft compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graft.analyses.comparison import numbers as comparing
from graft.analyses.comparison.results import RunComparison
from graft.analyses.comparison.writing import write
from graft.commands.open_run import Location, Run, paths_of
from graft.store.guard import check_destination


def compare(runs: Iterable[Run | Location], *, to: Location | None = None) -> dict[str, Any]:
    """The object that `graft compare --json` prints. `to` is an .html, .md or .tex file to write."""
    return compare_runs(paths_of(runs), Path(to).expanduser() if to else None).to_json()


def compare_runs(folders: list[Path], to: Path | None) -> RunComparison:
    if to:
        check_destination(to, folders)
    comparison = comparing.compare(folders)
    if to:
        write(comparison, to)
    return comparison
