"""What a run takes from the files of fitted vectors: their block, and the problems on which they prove nothing."""

from collections.abc import Sequence

from graft.edits import Edit
from graft.errors import log
from graft.pipeline.fit_record import layer_of, left_out
from graft.pipeline.request import Request
from graft.records import Problem
from graft.study import Study


def _vectors(study: Study) -> list[str]:
    return list(dict.fromkeys(Edit.parse(graft).base_vector for graft in study.grafts))


def with_fitted_layers(study: Study, request: Request) -> Study:
    """Without `--layer`, a vector that is new to the run acts at the block that it was fitted at."""
    if "layer" in request.asked.model_fields_set:
        return study
    blocks = {name: block for name in _vectors(study) if (block := layer_of(name)) is not None}
    stored = request.stored if request.asked.out is not None else None  # only a named run supplies its settings
    known = _vectors(stored.study) if stored else []
    if not (new := [name for name in blocks if name not in known]):
        return study
    for name in new:
        log.info("Grafting at block %d, where %s was fitted. --layer chooses another.", blocks[name], name)
    kept = study.layer if len(new) < len(blocks) else None
    return study.replace(layer=[*(kept or ()), *(blocks[name] for name in new)])


def fitted_keys(study: Study, problems: Sequence[Problem]) -> tuple[str, ...]:
    """Returns the keys of the problems that any graft's vector was fitted on, and of their siblings."""
    keys = {key for name in _vectors(study) for key in left_out(name, problems)}
    return tuple(sorted(keys))
