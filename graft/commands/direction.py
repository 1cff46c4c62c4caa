"""`graft direction`."""

from pathlib import Path
from typing import Any

import numpy as np

from graft.analyses.contents import Contents
from graft.analyses.direction.contrast import Sides, labelled
from graft.analyses.direction.saved import FOLDER
from graft.analyses.publish import write_report
from graft.commands.open_run import Location, Run, paths_of
from graft.errors import GraftError
from graft.export import problem_rows
from graft.export.keep import meeting
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.problems import read_problems
from graft.stats.arrays import Mask
from graft.store.guard import check_destination
from graft.study import Role, Study
from graft.tables.writing import write_table

_VECTOR_SUFFIX = ".safetensors"
_TABLE_SUFFIXES = (".jsonl", ".csv", ".parquet")


def direction(
    run: Run | Location,
    *,
    contrast: str | None = None,
    against: str | None = None,
    hold_out: float = 0.0,
    to: Location | None = None,
    data: Location | None = None,
    model: Any = None,
    revision: str | None = None,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Test whether a prompt's state tells solved problems from the stratum: the object that `--json` prints.

    `contrast` and `against` are conditions that choose the two sides instead. `hold_out` is the share of the problems
    to keep out of the fit. With `data`, the object also has its problems' `ranking`. `to` is a .safetensors file for
    the vector, or a table for the ranking. `model` may be loaded, or say where the run's model has moved to.
    """
    if not isinstance(hold_out, int | float) or not 0 <= hold_out < 1:
        raise GraftError(f"--hold-out is a share of the problems, from 0 to below 1, not {hold_out!r}.")
    contents = Contents(paths_of(run)[0])
    if contents.header.hosted:
        raise GraftError(f"A direction needs the model's weights, and {contents.path} was made through an endpoint.")
    if model is None and not contents.header.model_name:
        raise GraftError(f"{contents.path} does not name its model. Give the one that wrote its chains with --model.")
    study = Study.for_command("predict", settings)
    named = {name: value for name, value in {"model": model, "revision": revision}.items() if value is not None}
    loaded = take_loaded_model(named, tokenizer)
    target = Path(to).expanduser() if to else None
    if target:
        _check_suffix(target, bool(data))
        check_destination(target, [contents.path], {**settings, **named, "data": data})
    sides = _sides(contents, contrast, against)
    chosen = labelled(contents, sides, hold_out)
    reading = set(Study.named(Role.SOURCE)) - {"data"}
    new = read_problems(data, needs_gold=False, **study.model_dump(include=reading)).problems if data else []

    reaching_model = Study(**study.model_dump(exclude_unset=True, exclude=reading), **named, grafts="none")
    with reopened(contents.path, reaching_model, loaded) as job:
        from graft.pipeline import directions
        from graft.pipeline.prompt_states import PromptStates

        source = PromptStates(job, progress)
        prompts = source.prompts(contents.problems, contents.ledger)
        new_prompts = source.prompts(new)
        if too_long := [row for row, prompt in enumerate(prompts) if not prompt]:
            chosen = labelled(contents, sides, hold_out, too_long)
        by_key = {problem.key: prompt for problem, prompt in zip(contents.problems, prompts, strict=True) if prompt}
        fitted_prompts = [by_key[problem.key] for problem in chosen.problems]
        saved = directions.fit(contents, chosen, fitted_prompts, source, job.checkpoint.depth, progress)
        vector = contents.path / FOLDER / f"vector{_VECTOR_SUFFIX}"
        directions.write_vector(vector, saved, chosen.problems, follow_link=False)
        if target and target.suffix.lower() == _VECTOR_SUFFIX:
            vector = target
            directions.write_vector(vector, saved, chosen.problems, follow_link=True)
        write_report(contents)
        found = {**saved.direction.to_json(), "vector": str(vector)}
        if data:
            found["ranking"] = directions.rank(saved, chosen.problems, new, new_prompts, source)
    if target and target != vector:
        write_table(target, found["ranking"])
    return found


def _check_suffix(to: Path, has_data: bool) -> None:
    if to.suffix.lower() != _VECTOR_SUFFIX and not (has_data and to.suffix.lower() in _TABLE_SUFFIXES):
        raise GraftError(
            f"Cannot write {to.name}. --to takes a .safetensors file for the vector; or, with --data, a .jsonl, .csv "
            "or .parquet file for the ranking."
        )


def _sides(run: Contents, contrast: str | None, against: str | None) -> Sides:
    solved = run.table.solved(run.design.samples)
    stratum = run.table.failed(run.design.samples)
    if contrast is None and against is None:
        return Sides(solved, stratum)
    table = list(problem_rows(run))
    decided = solved | stratum
    positive, negative = (solved, stratum) if contrast is None else _holds_and_fails(run, table, contrast)
    if against is not None:
        negative, _ = _holds_and_fails(run, table, against)
    if both := int((positive & negative & decided).sum()):
        raise GraftError(f"{both:,} problems are on both sides. Give an --against that none of the first side meets.")
    return Sides(positive & decided, negative & decided, contrast, against)


def _holds_and_fails(run: Contents, table: list[dict[str, Any]], condition: str) -> tuple[Mask, Mask]:
    """A problem that awaits its retries is in neither mask if their outcome could change the answer."""
    answers = []
    for outcome in ("recovered", "unsolved"):
        supposed = [{**row, "verdict": outcome} if row["verdict"] == "incomplete" else row for row in table]
        answers.append(meeting(run, supposed, condition))
    return np.all(answers, axis=0), ~np.any(answers, axis=0)
