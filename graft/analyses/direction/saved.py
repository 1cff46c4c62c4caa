"""A run's saved direction, which the report shows without the model."""

import json
from pathlib import Path

from graft.analyses.data import RunData
from graft.analyses.direction.results import Direction, DirectionResults
from graft.errors import log
from graft.records import digest
from graft.stats.result import Result
from graft.util.atomic import replacing

FOLDER = "direction"


class RidgeProbe(Result):
    """Fitted at the best block, on every problem of the fit. It reads raw states."""

    weights: list[float]
    bias: float


class SavedDirection(Result):
    outcomes: str  # from `outcomes_hash`
    inputs: str  # a hash of the model, the prompts, their labels and their groups
    direction: Direction
    vector: list[float]
    probe: RidgeProbe


def outcomes_hash(run: RunData, has_condition: bool) -> str:
    """Hashes what the labels came from. Retries can change only what a condition says."""
    keys = [problem.key for problem in run.problems]
    solved = run.table.solved(run.design.samples).tolist()
    stratum = run.table.failed(run.design.samples).tolist()
    return digest(keys, solved, stratum, run.verdicts if has_condition else None)


def read_direction(run: Path) -> SavedDirection | None:
    file = run / FOLDER / "direction.json"
    try:
        return SavedDirection.from_json(json.loads(file.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        log.warning("Ignoring the damaged %s.", file)
        return None


def write_direction(run: Path, saved: SavedDirection) -> None:
    with replacing(run / FOLDER / "direction.json", follow_link=False) as scratch:
        scratch.write_text(json.dumps(saved.to_json()))


def compute(run: RunData) -> DirectionResults:
    saved = read_direction(run.path)
    if not saved:
        return DirectionResults()
    contrast = saved.direction.contrast
    if saved.outcomes != outcomes_hash(run, bool(contrast.condition or contrast.against)):
        return DirectionResults(direction_outdated=True)
    return DirectionResults(saved.direction)
