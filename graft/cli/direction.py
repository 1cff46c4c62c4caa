"""The command that looks for the stratum in the residual stream."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import graft
from graft.cli.flags import Json, RunFolder
from graft.errors import log


def direction(
    run: RunFolder,
    contrast: Annotated[
        str | None, Option(metavar="EXPR", help="A --where condition for the first side. [default: solved]")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="EXPR", help="A condition for the second side. [default: the rest]")
    ] = None,
    hold_out: Annotated[
        float, Option(metavar="SHARE", help="Keep this share of the problems out of the fit, to test steering on.")
    ] = 0.0,
    to: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the vector to this .safetensors file, or the ranking to this table."),
    ] = None,
    data: Annotated[str | None, Option(help="Rank these problems, a JSON line each; they need no golds.")] = None,
    model: Annotated[str | None, Option(help="The run's model, if it has moved or an import did not name it.")] = None,
    revision: Annotated[str | None, Option(help="Its branch, tag or commit on the hub.")] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Find the direction that tells solved problems from the stratum, and test it."""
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
