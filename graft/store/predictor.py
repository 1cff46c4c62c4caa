"""A run's saved predictor: JSON, and safetensors for an encoder."""

import json
from pathlib import Path
from typing import Any

from graft.atomic import replacing
from graft.errors import log

FOLDER = "predictor"


def read_predictor(run: Path, labels: str) -> dict[str, Any] | None:
    """None unless there is one, trained on the labels that hash to `labels`."""
    file = run / FOLDER / "predictor.json"
    try:
        saved: dict[str, Any] = json.loads(file.read_bytes())
        whole = {"options", "evaluation", "mean", "model"} <= saved.keys()
        return saved if whole and saved["labels"] == labels else None
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, AttributeError):
        log.warning("Ignoring the damaged %s.", file)
        return None


def write_predictor(run: Path, saved: dict[str, Any]) -> None:
    with replacing(run / FOLDER / "predictor.json") as scratch:
        scratch.write_text(json.dumps(saved))
