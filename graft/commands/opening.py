"""From a command's arguments to a job."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graft.errors import GraftError
from graft.runs import Run, open_run
from graft.store.folder import Folder
from graft.study import Study

if TYPE_CHECKING:
    from graft.interop.loaded import Loaded
    from graft.pipeline.job import Job
    from graft.pipeline.request import Request

Location = str | PathLike[str]


def paths_of(given: Run | Location | Iterable[Run | Location]) -> list[Path]:
    """Of one run or file, or of several."""
    items = [given] if isinstance(given, Run | str | PathLike) else given
    return [item.path if isinstance(item, Run) else Path(item).expanduser() for item in items]


@contextmanager
def reopened(run: Run | Location, study: Study, loaded: "Loaded | None" = None) -> Iterator["Job"]:
    """An existing run, with its model. `study` says how to reach that."""
    (path,) = paths_of(run)
    if Folder(path).read_header().hosted:
        raise GraftError(f"This needs the model's weights, and {path} was made through an endpoint.")
    with prepared(study.replace(out=path), loaded) as job:
        yield job


@contextmanager
def prepared(study: Study, loaded: "Loaded | None" = None, request: "Request | None" = None) -> Iterator["Job"]:
    """`request` is that of `study`, if it has been made already."""
    from graft.backends.cluster import connected
    from graft.pipeline.prepare import prepare

    if loaded and (study.workers or study.ray_address or study.device_map or study.endpoint):
        raise GraftError("workers, ray_address, device_map and endpoint need a model by name, not a loaded one.")
    with connected(study.ray_address) if study.ray_address else nullcontext():
        yield prepare(request or study, loaded)


def adopted(settings: dict[str, Any], tokenizer: Any) -> "Loaded | None":
    """Takes a loaded model out of `settings`, and leaves its name."""
    if isinstance(settings.get("model"), str | PathLike | None):
        if tokenizer is not None:
            raise GraftError("tokenizer= goes with a loaded model. A named model brings its own.")
        return None
    from graft.interop.loaded import adopt

    loaded = adopt(settings["model"], tokenizer)
    settings["model"] = loaded.name
    return loaded


def reported(path: Location) -> Run:
    run = open_run(path)
    run.report()
    return run
