"""The command that looks for the stratum in the residual stream."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import graft
from graft.cli.flags import Json, RunFolder
from graft.cli.help import with_help
from graft.errors import log


@with_help("graft direction runs/first --to solved.safetensors", common="--contrast --to --data --json")
def direction(
    run: RunFolder,
    contrast: Annotated[
        str | None,
        Option(
            metavar="EXPR",
            help="Put the problems that meet this condition on the first side. Write it as for `graft export "
            "--where`. [default: the solved ones]",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="EXPR", help="Put the problems that meet this condition on the second side. [default: the rest]"
        ),
    ] = None,
    hold_out: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="Keep this share of the problems out of the fit, so that steering can be tested on them.",
        ),
    ] = 0.0,
    to: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write the vector to this .safetensors file, or the ranking of --data to this table."
        ),
    ] = None,
    data: Annotated[
        str | None,
        Option(
            metavar="DATA",
            help="Rank the problems of this file or data set, and print one JSON line each. They need no golds.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Load the run's model from this name or folder, if it has moved or an import did not name it.",
        ),
    ] = None,
    revision: Annotated[
        str | None, Option(metavar="NAME", help="Load this branch, tag or commit of the model from the hub.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Find the direction that tells solved problems from missed ones.

    It reads the model's state at the end of each prompt, tests each block's direction on held-out problems, and saves
    the best one as a vector to steer with.
    """
    from graft.analyses.direction.results import Direction
    from graft.analyses.direction.words import described
    from graft.report.terminal import print_sections

    sides: dict[str, Any] = {"contrast": contrast, "against": against, "hold_out": hold_out}
    found = graft.direction(run, to=to, data=data, model=model, revision=revision, **sides, **settings)
    section = described(Direction.from_json(found))
    wrote_ranking = to and str(to.expanduser()) != found["vector"]
    if as_json:
        print(json.dumps(found, indent=2))
    elif data and not wrote_ranking:
        log.info("%s", section.reading)
        for row in found["ranking"]:
            print(json.dumps(row))
    else:
        print_sections([section], tables=True)
    log.info("Vector: %s, for --layer %d", found["vector"], found["best"]["layer"])
    log.info("Figure: %s", run / "figures" / "direction.png")
    if wrote_ranking:
        log.info("Ranking: %s", to)
