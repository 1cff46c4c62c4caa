"""`graft run`."""

from os import PathLike
from typing import Any

from graft.commands.open_run import Location, Run
from graft.errors import GraftError
from graft.pipeline.open_job import prepared, take_loaded_model
from graft.pipeline.request import Request
from graft.pipeline.up_to_date import UpToDateCheck
from graft.study import Study


def run(study: Study | Location | None = None, *, tokenizer: Any = None, progress: bool = True, **settings: Any) -> Run:
    """Run the chains that are missing, write the report, and return the run.

    `study` is a `Study` or a TOML file. `settings` are fields of `Study`, and override it. `model` may also be a
    loaded transformers, TransformerLens or nnsight model, with its `tokenizer` if none is saved beside it.
    """
    loaded = take_loaded_model(settings, tokenizer)
    request = Request(as_study(study, settings))
    up_to_date = UpToDateCheck(request, model_is_loaded=loaded is not None)
    if contents := up_to_date.finished_run():
        return Run(contents)
    with prepared(request.asked, loaded, request) as job:
        from graft.pipeline.execute import execute

        plan = execute(job, progress)
    with up_to_date.reporting(job, plan) as contents:
        finished = Run(contents)
        finished.report()
    return finished


def as_study(study: Study | Location | None, settings: dict[str, Any]) -> Study:
    if not isinstance(study, Study | str | PathLike | None):
        raise GraftError(f"A {type(study).__name__} is not a study. Pass a loaded model as model=.")
    if not isinstance(study, Study):
        study = Study() if study is None else Study.from_file(study)
    study = study.replace(**settings)
    # Stating it keeps the stored value out, so that a run without the flag draws what an earlier one spared.
    return study.replace(sequential=study.sequential)
