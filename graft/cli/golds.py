"""The command that looks for wrong golds."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

import graft
from graft.cli.flags import Json


def golds(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, best of different models.")],
    as_json: Json = False,
) -> None:
    """Rank doubtful golds by how many different models agree on another answer."""
    from graft.analyses.golds.numbers import DoubtfulGolds
    from graft.analyses.golds.words import described
    from graft.report.terminal import print_sections

    found = graft.golds(folders)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_sections([described(DoubtfulGolds.from_json(found))], tables=True)
