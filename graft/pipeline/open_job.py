"""Opens a job, with any cluster that it needs. Importing this module loads no torch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graft.errors import GraftError
from graft.pipeline.job import Job
from graft.pipeline.request import Request
from graft.store.folder import Folder
from graft.study import Study

if TYPE_CHECKING:
    from graft.interop.loaded import Loaded


@contextmanager
def reopened(path: Path, study: Study, loaded: "Loaded | None" = None) -> Iterator[Job]:
    """Yields the job of an existing run. `study` says how to reach its model."""
    if Folder(path).read_header().hosted:
        raise GraftError(f"This needs the model's weights, and {path} was made through an endpoint.")
    study = study.replace(out=path)
    with prepared(study, loaded, Request(study, draws_samples=False)) as job:
        yield job


@contextmanager
def prepared(study: Study, loaded: "Loaded | None" = None, request: Request | None = None) -> Iterator[Job]:
    """Yields the job that `study` asks for. `request` is that of `study`, if it has been made already."""
    from graft.backends.cluster import connected
    from graft.pipeline.prepare import prepare

    if loaded and (study.workers or study.ray_address or study.device_map or study.endpoint):
        raise GraftError("workers, ray_address, device_map and endpoint need a model by name, not a loaded one.")
    with connected(study.ray_address) if study.ray_address else nullcontext():
        yield prepare(request or study, loaded)


def take_loaded_model(settings: dict[str, Any], tokenizer: Any) -> "Loaded | None":
    """Takes a loaded model out of `settings`, and leaves its name."""
    model = settings.get("model")  # a caller's keyword, which a `Study` cannot hold if it is a loaded model
    if isinstance(model, str | PathLike | None):
        if tokenizer is not None:
            raise GraftError("tokenizer= goes with a loaded model. A named model brings its own.")
        return None
    from graft.interop.loaded import adopt

    loaded = adopt(model, tokenizer)
    settings["model"] = loaded.name
    return loaded
