"""`graft golds`."""

from collections.abc import Iterable
from typing import Any

from graft.analyses.golds.numbers import doubtful_golds
from graft.commands.open_run import Location, Run, paths_of
from graft.errors import GraftError, log


def golds(runs: Run | Location | Iterable[Run | Location]) -> dict[str, Any]:
    """The object that `graft golds --json` prints: the doubtful golds of these runs, most doubtful first."""
    folders = list({path.resolve(): path for path in paths_of(runs)}.values())
    if not folders:
        raise GraftError("There are no golds to check. Give at least one run.")
    found = doubtful_golds(folders)
    if found.unnamed_runs and len(folders) > 1:
        log.warning(
            "No model is named in %s. Such runs count as one model together, and add nothing to a named model that "
            "gives the same answer. Import each with --model to count it.",
            ", ".join(found.unnamed_runs),
        )
    return found.to_json()
