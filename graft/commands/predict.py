"""`graft predict`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graft.analyses.contents import Contents
from graft.analyses.fragility.predictor import training as predicting
from graft.analyses.fragility.predictor.words import described
from graft.analyses.publish import write_report
from graft.commands.open_run import Location, Run, paths_of
from graft.errors import GraftError, log
from graft.pipeline.open_job import reopened
from graft.problems import read_problems
from graft.store.guard import check_destination
from graft.study import Role, Study
from graft.tables.writing import write_table


def predict(
    run: Run | Location,
    *,
    data: Location | None = None,
    to: Location | None = None,
    encoder: str | None = None,
    epochs: int | None = None,
    kl: bool | None = None,
    seeds: int | None = None,
    probe: bool | None = None,
    solver: Iterable[Run | Location] | Run | Location = (),
    **settings: Any,
) -> Any:
    """Train and score a run's fragility predictor, and return the object that `graft predict --json` prints.

    With `data`, return its problems' ranking instead, the most fragile first, and write it `to` a table if asked.
    """
    study = Study.for_command("predict", settings)
    contents = Contents(paths_of(run)[0])
    if to and not data:
        raise GraftError("--to writes the ranking of --data. Give both.")
    if any(count is not None and count < 1 for count in (epochs, seeds)):
        raise GraftError("epochs and seeds must be at least 1.")
    solvers = paths_of(solver)
    if to:
        inputs = {**settings, "data": data, "encoder": encoder}
        check_destination(Path(to).expanduser(), [contents.path, *solvers], inputs)
    predicting.check_trainable(contents)
    source = set(Study.named(Role.SOURCE))
    new = read_problems(data, needs_gold=False, **study.model_dump(include=source - {"data"})).problems if data else []
    stated = {"encoder": encoder, "epochs": epochs, "kl": kl, "seeds": seeds, "probe": probe}
    asked: dict[str, Any] = {name: value for name, value in stated.items() if value is not None}
    saved = predicting.saved_predictor(contents) if data and not solvers else None
    if saved and not asked.items() <= saved.options.to_json().items():
        saved = None
    options = saved.options if saved else predicting.Options(**asked)
    measure: predicting.Probing = lambda problems: {}  # noqa: E731
    if options.kl or options.probe:
        reaching_model = Study(**study.model_dump(exclude_unset=True, exclude=source), grafts="none")
        with reopened(contents.path, reaching_model) as job:
            from graft.pipeline.prompt_features import probing

            measure = probing(job, options)
    if not saved:
        saved = predicting.train(contents, options, [Contents(path) for path in solvers], measure, study.device)
        write_report(contents)
    if not data:
        return saved.evaluation.to_json()
    log.info("%s", described(saved.evaluation).reading)
    ranking = predicting.rank(contents, saved, new, measure)
    if to:
        write_table(Path(to).expanduser(), ranking)
    return ranking
