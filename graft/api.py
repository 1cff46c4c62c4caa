"""The public functions that need a model."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from typing import TYPE_CHECKING, Any

from graft.errors import GraftError
from graft.runs import Run, open_run
from graft.store.folder import Folder
from graft.study import Study

if TYPE_CHECKING:
    from graft.interop.loaded import Loaded
    from graft.pipeline.job import Job

# What may be said again about an existing run without changing what it holds.
_ACCESS = (
    *("model", "revision", "trust_remote_code", "vectors", "checker"),
    *("device", "device_map", "kernels", "batch_size"),
)


def run(
    study: Study | str | PathLike[str] | None = None, *, tokenizer: Any = None, progress: bool = True, **settings: Any
) -> Run:
    """Run the chains that are missing, write the report, and return the run.

    `study` is a `Study` or a TOML file. `settings` are fields of `Study`, and override it. `model` may also be a
    loaded transformers, TransformerLens or nnsight model, with its `tokenizer` if none is saved beside it.
    """
    loaded = _adopt(settings, tokenizer)
    with prepared(as_study(study, settings), loaded) as job:
        from graft.pipeline.execute import execute

        execute(job, progress)
    return _reported(job)


def probe(
    run: Run | str | PathLike[str],
    *,
    limit: int | None = None,
    steps: int = 32,
    token_or_cache: bool = True,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Measure what the grafts do on `limit` stratum problems (or all), over the first `steps` of greedy's chain.

    `settings` say how to reach the run's model: `model` (which may be loaded), `device`, `vectors` and the like.
    """
    if steps < 1 or (limit is not None and limit < 1):
        raise GraftError("limit and steps must be at least 1.")
    with reopened(run, tokenizer, settings) as job:
        from graft.pipeline import decoder, probing

        flags = f" --limit {limit}" * bool(limit) + f" --steps {steps}" + " --no-token-or-cache" * (not token_or_cache)
        with decoder.decoding(job, job.command("probe") + flags, progress) as running:
            probing.probe(running, limit, steps, token_or_cache)
    return _reported(job)


@contextmanager
def reopened(
    run: Run | str | PathLike[str], tokenizer: Any, settings: dict[str, Any], **changes: Any
) -> Iterator["Job"]:
    """An existing run, with its model."""
    if extra := [name for name in settings if name not in _ACCESS]:
        raise GraftError(f"{extra[0]} cannot be set here. Choose from: {', '.join(_ACCESS)}.")
    path = (run if isinstance(run, Run) else open_run(run)).path
    if Folder(path).read_header().hosted:
        raise GraftError(f"This needs the model's weights, and {path} was made through an endpoint.")
    loaded = _adopt(settings, tokenizer)
    with prepared(Study(out=path, **settings, **changes), loaded) as job:
        yield job


@contextmanager
def prepared(study: Study, loaded: "Loaded | None" = None) -> Iterator["Job"]:
    # Imported late, so that bad settings are refused before torch loads.
    from graft.pipeline.cluster import connected
    from graft.pipeline.prepare import prepare

    if loaded and (study.workers or study.ray_address or study.device_map or study.endpoint):
        raise GraftError("workers, ray_address, device_map and endpoint need a model by name, not a loaded one.")
    with connected(study.ray_address) if study.ray_address else nullcontext():
        yield prepare(study, loaded)


def as_study(study: Study | str | PathLike[str] | None, settings: dict[str, Any]) -> Study:
    if not isinstance(study, Study | str | PathLike | None):
        raise GraftError(f"A {type(study).__name__} is not a study. Pass a loaded model as model=.")
    if not isinstance(study, Study):
        study = Study() if study is None else Study.from_file(study)
    return study.replace(**settings)


def _adopt(settings: dict[str, Any], tokenizer: Any) -> "Loaded | None":
    """Takes a loaded model out of `settings`, and leaves its name."""
    if isinstance(settings.get("model"), str | PathLike | None):
        if tokenizer is not None:
            raise GraftError("tokenizer= goes with a loaded model. A named model brings its own.")
        return None
    from graft.interop.loaded import adopt

    loaded = adopt(settings["model"], tokenizer)
    settings["model"] = loaded.name
    return loaded


def _reported(job: "Job") -> Run:
    finished = open_run(job.folder.path)
    finished.report()
    return finished
