"""`graft probe`."""

from typing import Any

from graft.commands.open_run import Location, Run, paths_of, reported
from graft.errors import GraftError
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.study import Study


def probe(
    run: Run | Location,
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
    loaded = take_loaded_model(settings, tokenizer)
    (path,) = paths_of(run)
    with reopened(path, Study.for_command("probe", settings), loaded) as job:
        from graft.pipeline import dispatch, probing

        flags = f" --limit {limit}" if limit else ""
        flags += f" --steps {steps}"
        if not token_or_cache:
            flags += " --no-token-or-cache"
        with dispatch.dispatching(job, job.command("probe") + flags, progress) as running:
            probing.probe(running, limit, steps, token_or_cache)
    return reported(job.folder.path)
