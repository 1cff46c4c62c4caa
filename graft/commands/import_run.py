"""`graft import`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from graft.commands.open_run import Location, Run, paths_of, reported
from graft.errors import GraftError
from graft.pipeline.importing import build_run
from graft.problems import is_local
from graft.rollouts import ImportOptions
from graft.study import Study


def import_run(
    files: Location | Iterable[Location],
    out: Location,
    *,
    step: int | None = None,
    steps: str | None = None,
    arms: str | Sequence[str] | None = None,
    response_column: str | None = None,
    data: Location | None = None,
    grades: str | None = None,
    reward_column: str | None = None,
    reward_threshold: float | None = None,
    **settings: Any,
) -> Run:
    """Make the run `out` from one model's rollouts, and report on it.

    `step` picks one training step from a log. `steps` is "all" or a span such as "10-50", and keeps each step apart.
    `response_column` and `reward_column` are paths in a row, such as "result.choices.0.text".
    `data` holds the problems of a log that has only their prompts or ids.
    `grades="source"` takes the log's own rewards as the grades. One of at least `reward_threshold` is right.
    `arms` has one name for each file, such as "sample", "greedy" or "zero@26", for rows that state none.
    `settings` say how to read the files, and what is known of how the chains were made, such as `temperature`.
    """
    if not (paths := paths_of(files)):
        raise GraftError("There is nothing to import. Give at least one file.")
    # A study has no temperature of 0: such chains are greedy.
    if settings.get("temperature") == 0:
        del settings["temperature"]
        arms = arms or ["greedy"] * len(paths)
    if isinstance(arms, str):
        arms = arms.split(",")
    if data is not None and is_local(str(data)):
        data = Path(data).expanduser().resolve()
    options = ImportOptions(
        step=step,
        steps=steps,
        arms=None if arms is None else tuple(arms),
        response_column=response_column,
        data=None if data is None else str(data),
        grades=grades,
        reward_column=reward_column,
        reward_threshold=reward_threshold,
    )
    study = Study.for_command("import", settings)
    if options.has_source_grades and (study.checker or study.strict):
        flag = "--checker" if study.checker else "--strict"
        raise GraftError(f"--grades source grades nothing, so {flag} would have no effect. Give only one of them.")
    build_run(paths, Path(out).expanduser(), study, options)
    return reported(out)
