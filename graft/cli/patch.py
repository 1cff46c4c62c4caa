"""The command that maps which of a donor's states matter."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from graft.cli.flags import Json, RunFolder, noting
from graft.errors import log


@noting(model="Where the run's model is now, if it has moved.")
def patch(
    run: RunFolder,
    problem: Annotated[str, Argument(help="The id of the problem, or twin, that receives the states.")],
    source: Annotated[
        str, Option("--from", metavar="twin|PROBLEM", help="The donor: a twin that is solved, or a problem's id.")
    ] = "twin",
    over: Annotated[str, Option(metavar="position|head", help="What to map, besides the block.")] = "position",
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Copy a solved prompt's states into another, one at a time, and map their effects."""
    from graft.analyses.patching.words import section
    from graft.commands import patch as command
    from graft.report.terminal import print_sections

    patched, figure = command.patch_problem(run, problem, source, over, settings)
    if as_json:
        print(json.dumps(command.as_json(patched, figure), indent=2))
    else:
        print_sections([section(patched)], tables=True)
        log.info("Figure: %s", figure)
