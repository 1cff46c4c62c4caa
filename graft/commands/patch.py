"""`graft patch`."""

from pathlib import Path
from typing import Any, cast, get_args

from graft.analyses.contents import Contents
from graft.analyses.patching.numbers import FOLDER, Over, Patched, file_name
from graft.analyses.patching.words import section
from graft.arms.greedy import GREEDY
from graft.commands.open_run import Location, Run, paths_of
from graft.errors import GraftError, suggest
from graft.pipeline.donors import Candidates
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.records import Problem
from graft.store.measures import write_figure, write_measure
from graft.study import Study


def patch(
    run: Run | Location,
    problem: str | int,
    from_: str | int = "twin",
    *,
    over: str = "position",
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Copy a donor's states into a problem's prompt, one at a time: the object that `graft patch --json` prints.

    `from_` is "twin", for one that is solved, or a problem's id. `over` is "position" or "head". `settings` say how to
    reach the run's model, as for `probe`.
    """
    patched, figure = patch_problem(run, str(problem), str(from_), over, settings, tokenizer, progress)
    return as_json(patched, figure)


def as_json(patched: Patched, figure: Path) -> dict[str, Any]:
    return {**patched.to_json(), "figure": str(figure)}


def patch_problem(
    run: Run | Location,
    name: str,
    source: str,
    over: str,
    settings: dict[str, Any],
    tokenizer: Any = None,
    progress: bool = True,
) -> tuple[Patched, Path]:
    """Return the map and the path of its figure, both of which the run folder keeps."""
    if over not in get_args(Over):
        raise GraftError(f"There is no map over {over!r}. {suggest(str(over), get_args(Over))}")
    contents = Contents(paths_of(run)[0])
    problem, _ = contents.find(name)
    donor = _solved_twin(contents, problem) if source == "twin" else contents.find(source)[0]
    if donor.key == problem.key:
        raise GraftError(f"Problem {problem.id} cannot be its own donor. Give --from another problem, or twin.")
    if not problem.gold.strip():
        raise GraftError(f"Patching measures the gold's log-probability, and problem {problem.id} has no gold.")
    loaded = take_loaded_model(settings, tokenizer)
    with reopened(contents.path, Study.for_command("probe", settings), loaded) as job:
        from graft.pipeline import patching
        from graft.report.style import encoded

        patched = patching.patch(job, contents, problem, donor, cast(Over, over), progress)
    stem = file_name(problem, donor, patched.over)
    write_measure(contents.path, FOLDER, stem, patched)
    figure = section(patched).figure()
    assert figure
    return patched, write_figure(contents.path, FOLDER, stem, encoded(figure))


def _solved_twin(contents: Contents, problem: Problem) -> Problem:
    """Return the first that greedy solves, as for the graft `twin`, or else the first with a right sample."""
    family = Candidates(contents.problems, contents.twins).of(problem, "twin")
    if not family:
        raise GraftError(
            f"Problem {problem.id} has no twin. Give --from a problem's id, or add twins: "
            f"graft run --out {contents.path} --twins builtin"
        )
    for arms in ([GREEDY], contents.table.samples):
        for twin in family:
            results = contents.ledger.results(twin.key)
            if any(results.get(arm.name) for arm in arms):
                return twin
    raise GraftError(
        f"No twin of problem {problem.id} is solved. Give --from a problem's id. Or, to copy this problem's states "
        f"into a twin: graft patch {contents.path} {family[0].id} --from {problem.id}"
    )
