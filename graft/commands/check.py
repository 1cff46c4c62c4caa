"""`graft check`."""

from typing import Any

from graft.commands.open_run import Location
from graft.pipeline.model_check import Check, measure_exactness
from graft.study import Study


def check(model: Location, **settings: Any) -> dict[str, Any]:
    """Test that grafts are exact on this model and device. Returns the object that `graft check --json` prints."""
    return check_model(model, settings).to_json()


def check_model(model: Location, settings: dict[str, Any]) -> Check:
    return measure_exactness(Study.for_command("check", settings).replace(model=model))
