"""The command that looks for wrong golds."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

import graft
from graft.cli.flags import Json
from graft.cli.help import with_help


@with_help("graft golds runs/small runs/large")
def golds(
    folders: Annotated[
        list[Path],
        Argument(metavar="RUN", help="Read the runs in these folders. Runs of different models say the most."),
    ],
    as_json: Json = False,
) -> None:
    """List the problems whose given answer, the gold, may be wrong.

    A gold is the more doubtful, the more models agree on one other answer.
    """
    from graft.analyses.golds.numbers import DoubtfulGolds
    from graft.analyses.golds.words import described
    from graft.report.terminal import print_sections

    found = graft.golds(folders)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_sections([described(DoubtfulGolds.from_json(found))], tables=True)
