"""The small results of commands on one problem, such as a patching map. Each is one JSON file, with its figure."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from graft.errors import log
from graft.stats.result import Result
from graft.store.drawn import write_drawn
from graft.util.atomic import replacing

_Measure = TypeVar("_Measure", bound=Result)


def write_measure(run: Path, folder: str, name: str, measure: Result) -> None:
    with replacing(run / folder / f"{name}.json", follow_link=False) as scratch:
        scratch.write_text(json.dumps(measure.to_json(), allow_nan=False) + "\n")


def write_figure(run: Path, folder: str, name: str, files: Mapping[str, bytes]) -> Path:
    """`files` are by their kind, such as "pdf". Returns the PNG's path."""
    write_drawn(run, {f"{folder}/{name}.{kind}": content for kind, content in files.items()})
    return run / folder / f"{name}.png"


def read_measures(
    run: Path, folder: str, kind: type[_Measure], name_of: Callable[[_Measure], str | None], most: int
) -> list[_Measure]:
    """Return the `most` latest, from the latest.

    A file's name is a hash of what was measured, which `name_of` gives for the run as it is. So one whose problem or
    chain has changed since is left out.
    """
    files = [file for file in (run / folder).glob("*.json") if file.is_file()]
    found: list[_Measure] = []
    for file in sorted(files, key=lambda file: (-file.stat().st_mtime_ns, file.name)):
        if len(found) == most:
            break
        try:
            measure = kind.from_json(json.loads(file.read_bytes()))
        except (OSError, ValueError):
            log.warning("Left out %s, which is damaged. The command that made it writes it again.", file)
            continue
        if name_of(measure) == file.stem:
            found.append(measure)
    return found
