"""Files whose arm only their path names: the `predictions.json` of Zhou et al., and Qwen2.5-Math's greedy logs."""

import re
from pathlib import Path

from graft.edits import Edit, Place
from graft.errors import GraftError

_VECTORS = {
    **{"zero": "zero", "random_unit": "gaussian", "random": "noise", "shuffled_act": "shuf"},
    **{"bos_token": "first", "average_act": "avg-rest", "prev_layer": "prev"},
}
_GRAFT = re.compile(rf"(?:^|_)ac_({'|'.join(_VECTORS)})(?:_([a-z_]+)_L(\d+))?(?:_|$)")
_PLACES = {"last": "last", "first": "prompt:0"}
_LAYER = 26
_QWEN_GREEDY = re.compile(r"_seed\d{1,9}_t0(?:\.0)?_s\d")


def arm_of(path: Path) -> str | None:
    """None for samples, and for any other file."""
    if _QWEN_GREEDY.search(path.name):
        return "greedy"
    if not path.name.startswith("predictions.json"):
        return None
    folders = path.resolve().parts[-2:-5:-1]
    if any(re.search(r"sampling_seed\d", name) for name in folders):
        return None
    if match := next(filter(None, map(_GRAFT.search, folders)), None):
        if place := _PLACES.get(match[2] or "last"):
            return Edit.parse(_VECTORS[match[1]], int(match[3] or _LAYER), place=Place.parse(place)).name
    elif not folders or not folders[0].startswith("ac_"):
        return "greedy" if folders and folders[0].startswith("baseline_") and "greedy" in "".join(folders) else None
    raise GraftError(f"{path} holds a graft that its folders do not name. Give each file's arm with --arms.")
