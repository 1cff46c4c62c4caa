"""The command that maps which of a donor's states matter."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from graft.cli.flags import MOVED_MODEL, Json, RunFolder
from graft.cli.help import with_help
from graft.errors import log


@with_help("graft patch runs/first 1234 --from twin --over head", common="--from --over --json", model=MOVED_MODEL)
def patch(
    run: RunFolder,
    problem: Annotated[
        str, Argument(metavar="PROBLEM", help="Copy the states into the problem, or the twin, that has this id.")
    ],
    source: Annotated[
        str,
        Option(
            "--from",
            metavar="twin|PROBLEM",
            help="Take the states from the problem that has this id. Give twin for a twin that is solved.",
        ),
    ] = "twin",
    over: Annotated[
        str,
        Option(metavar="position|head", help="Map the effect for each block and position, or for each block and head."),
    ] = "position",
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Map which states of a solved prompt help a failing one.

    It copies them over one at a time, and measures how much likelier each makes the right answer.
    """
    from graft.analyses.patching.words import section
    from graft.commands import patch as command
    from graft.report.terminal import print_sections

    patched, figure = command.patch_problem(run, problem, source, over, settings)
    if as_json:
        print(json.dumps(command.as_json(patched, figure), indent=2))
    else:
        print_sections([section(patched)], tables=True)
        log.info("Figure: %s", figure)
