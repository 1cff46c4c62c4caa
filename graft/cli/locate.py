"""The command that finds where a chain went wrong."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from graft.cli.flags import MOVED_MODEL, Json, RunFolder
from graft.cli.help import with_help
from graft.errors import log


@with_help("graft locate runs/first 1234 --arm sample:0", common="--arm --samples --json", model=MOVED_MODEL)
def locate(
    run: RunFolder,
    problem: Annotated[str, Argument(metavar="PROBLEM", help="Examine the problem that has this id.")],
    arm: Annotated[
        str, Option(metavar="ARM", help="Examine the chain of this arm, such as sample:2. It must be a wrong one.")
    ] = "greedy",
    samples: Annotated[
        int, Option(metavar="N", help="Draw this many continuations from each boundary between sentences.")
    ] = 16,
    boundaries: Annotated[int, Option(metavar="N", help="Draw them from at most this many boundaries.")] = 20,
    layer: Annotated[
        str | None,
        Option(metavar="LIST", help="Graft at these blocks, or at these fractions of the depth. [default: all]"),
    ] = None,
    grafts: Annotated[
        str | None, Option(metavar="LIST", help="Graft these vectors, or none. [default: the run's]")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Find the sentence at which a reply went wrong.

    It samples on from each sentence to see where the success rate falls, and then which blocks' grafts mend it there.
    """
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
