"""The command that finds where a chain went wrong."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from graft.cli.flags import Json, RunFolder, noting
from graft.errors import log


@noting(model="Where the run's model is now, if it has moved.")
def locate(
    run: RunFolder,
    problem: Annotated[str, Argument(help="A problem's id.")],
    arm: Annotated[str, Option(help="Which of its chains, such as sample:2. It must be wrong.")] = "greedy",
    samples: Annotated[int, Option(help="Continuations from each boundary.")] = 16,
    boundaries: Annotated[int, Option(help="Sample from at most this many sentence boundaries.")] = 20,
    layer: Annotated[str | None, Option(help="Blocks to graft, or fractions of depth. [default: all]")] = None,
    grafts: Annotated[str | None, Option(help="Vectors to graft, or none. [default: the run's]")] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Find where a wrong chain went wrong, and which blocks turn it."""
    from graft.analyses.locating.words import print_located
    from graft.commands.locate import locate_chain

    sizes = {"samples": samples, "boundaries": boundaries, "layer": layer, "grafts": grafts}
    drawn = locate_chain(run, problem, arm, sizes, settings)
    if as_json:
        print(json.dumps(drawn.to_json(), indent=2))
    else:
        print_located(drawn.located)
        for path in drawn.figures.values():
            log.info("Figure: %s", path)
