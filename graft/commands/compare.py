"""`graft compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graft.analyses.comparison import numbers as comparing
from graft.analyses.comparison.results import RunComparison
from graft.analyses.comparison.writing import form_of, write
from graft.commands.open_run import Location, Run, paths_of
from graft.store.guard import check_destination


def compare(runs: Iterable[Run | Location], *, to: Location | None = None) -> dict[str, Any]:
    """The object that `graft compare --json` prints. `to` is an .html, .md or .tex file to write."""
    return compare_runs(paths_of(runs), Path(to).expanduser() if to else None).to_json()


def compare_runs(folders: list[Path], to: Path | None) -> RunComparison:
    if to:
        check_destination(to, folders)
        form_of(to)  # a name of no known format is refused before any run is read
    runs = comparing.open_runs(folders)
    comparison = comparing.compare(runs)
    if to:
        write(comparison, runs, to)
    return comparison
