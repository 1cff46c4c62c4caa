"""What a saved direction records of its fit, so that steering is never scored on the problems that made it."""

import base64
import json
from collections.abc import Mapping, Sequence

import numpy as np

from graft.errors import GraftError
from graft.problems.siblings import masked_shingles, sibling_groups
from graft.records import Problem
from graft.vectors.definitions import lookup
from graft.vectors.files import SavedVector

_LAYER, _KEYS, _SHINGLES, _SIZES = "graft.layer", "graft.fitted_keys", "graft.fitted_shingles", "graft.fitted_sizes"


def fit_metadata(layer: int, problems: Sequence[Problem]) -> dict[str, str]:
    """Gives the entries of a safetensors header. A vector gets passed on, so they hold hashes and no text."""
    texts = [masked_shingles(problem) for problem in problems]
    return {
        _LAYER: str(layer),
        _KEYS: json.dumps([problem.key for problem in problems]),
        _SIZES: json.dumps([len(text) for text in texts]),
        _SHINGLES: base64.b64encode(np.concatenate(texts).astype("<u4").tobytes()).decode(),
    }


def layer_of(name: str) -> int | None:
    """Gives the block that the vector `name` was fitted at, if its file says."""
    layer = _metadata(name).get(_LAYER)
    if layer is not None and not layer.isdecimal():
        raise _damaged(name)
    return None if layer is None else int(layer)


def left_out(name: str, problems: Sequence[Problem]) -> frozenset[str]:
    """Gives the keys of those of `problems` that the vector `name` was fitted on, and of their siblings and twins."""
    metadata = _metadata(name)
    if _KEYS not in metadata:
        return frozenset()
    try:
        keys = frozenset(json.loads(metadata[_KEYS]))
        hashes = np.frombuffer(base64.b64decode(metadata[_SHINGLES]), "<u4").astype(np.uint32)
        fitted = np.split(hashes, np.cumsum(json.loads(metadata[_SIZES]))[:-1])
    except (KeyError, TypeError, ValueError):
        raise _damaged(name) from None
    if len(fitted) != len(keys) or not all(map(len, fitted)):
        raise _damaged(name)
    groups = sibling_groups(problems, fitted).tolist()
    seen = set(groups[len(problems) :])
    return frozenset(
        problem.key for problem, group in zip(problems, groups, strict=False) if group in seen or problem.key in keys
    )


def _metadata(name: str) -> Mapping[str, str]:
    saved = lookup(name)
    return saved.metadata if isinstance(saved, SavedVector) else {}


def _damaged(name: str) -> GraftError:
    return GraftError(f"The record of what vector {name!r} was fitted on is damaged. Run graft direction again.")
