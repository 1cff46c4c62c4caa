"""A run's saved predictor: JSON, and safetensors for an encoder."""

import json
from pathlib import Path
from typing import Any

from graft.analyses.fragility.predictor.scores import Evaluation
from graft.errors import log
from graft.stats.result import Result
from graft.util.atomic import replacing

FOLDER = "predictor"


class Options(Result):
    encoder: str | None = None
    epochs: int = 4
    kl: bool = False
    seeds: int = 5
    probe: bool = False


class SavedPredictor(Result):
    labels: str  # a hash of what it learnt from
    options: Options
    evaluation: Evaluation
    mean: float
    model: dict[str, Any]  # from `Model.save`


def read_predictor(run: Path, labels: str) -> SavedPredictor | None:
    """None unless there is one, trained on the labels that hash to `labels`."""
    file = run / FOLDER / "predictor.json"
    try:
        saved = SavedPredictor.from_json(json.loads(file.read_bytes()))
        return saved if saved.labels == labels else None
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        log.warning("Ignoring the damaged %s.", file)
        return None


def write_predictor(run: Path, saved: SavedPredictor) -> None:
    with replacing(run / FOLDER / "predictor.json", follow_link=False) as scratch:
        scratch.write_text(json.dumps(saved.to_json()))
