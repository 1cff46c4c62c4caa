"""`graft run`."""

from os import PathLike
from typing import Any

from graft.commands.opening import Location, adopted, prepared
from graft.commands.shortcut import Shortcut
from graft.errors import GraftError
from graft.pipeline.request import Request
from graft.runs import Run
from graft.study import Study


def run(study: Study | Location | None = None, *, tokenizer: Any = None, progress: bool = True, **settings: Any) -> Run:
    """Run the chains that are missing, write the report, and return the run.

    `study` is a `Study` or a TOML file. `settings` are fields of `Study`, and override it. `model` may also be a
    loaded transformers, TransformerLens or nnsight model, with its `tokenizer` if none is saved beside it.
    """
    loaded = adopted(settings, tokenizer)
    request = Request(as_study(study, settings))
    shortcut = Shortcut(request, loaded is not None)
    if finished := shortcut.take():
        return finished
    with prepared(request.asked, loaded, request) as job:
        from graft.pipeline.execute import execute

        plan = execute(job, progress)
    return shortcut.report(job, plan)


def as_study(study: Study | Location | None, settings: dict[str, Any]) -> Study:
    if not isinstance(study, Study | str | PathLike | None):
        raise GraftError(f"A {type(study).__name__} is not a study. Pass a loaded model as model=.")
    if not isinstance(study, Study):
        study = Study() if study is None else Study.from_file(study)
    return study.replace(**settings)
