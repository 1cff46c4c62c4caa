"""`graft locate`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from graft.analyses.contents import Contents
from graft.analyses.locating.numbers import Located
from graft.arms.registry import parse_arm
from graft.commands.open_run import Location, Run, paths_of
from graft.edits import DEFAULT_GRAFTS, Edit
from graft.errors import GraftError, suggest
from graft.grading.rules import Rules
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.pipeline.regrade import grade_chains
from graft.records import Chain, Grade, Problem
from graft.store.drawn import write_drawn
from graft.study import Study


class Drawn(NamedTuple):
    located: Located
    figures: dict[str, Path]

    def to_json(self) -> dict[str, Any]:
        return {**self.located.to_json(), "figures": {name: str(path) for name, path in self.figures.items()}}


def locate(
    run: Run | Location,
    problem: str | int,
    *,
    arm: str = "greedy",
    samples: int = 16,
    boundaries: int = 20,
    layer: int | float | str | Sequence[int | float] | None = None,
    grafts: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Where a wrong chain went wrong, and which blocks turn it: the object that `graft locate --json` prints.

    It draws `samples` continuations from each of at most `boundaries` sentence boundaries. `layer` is every block by
    default, and `grafts` the run's. `settings` say how to reach the run's model, as for `probe`.
    """
    sizes = {"samples": samples, "boundaries": boundaries, "layer": layer, "grafts": grafts}
    return locate_chain(run, str(problem), arm, sizes, settings, tokenizer, progress).to_json()


def locate_chain(
    run: Run | Location,
    name: str,
    arm: str,
    sizes: dict[str, Any],
    settings: dict[str, Any],
    tokenizer: Any = None,
    progress: bool = True,
) -> Drawn:
    for size in ("samples", "boundaries"):
        if not isinstance(sizes[size], int) or sizes[size] < 1:
            raise GraftError(f"{size} must be a whole number of at least 1, not {sizes[size]!r}.")
    contents = Contents(paths_of(run)[0])
    if contents.header.hosted:
        raise GraftError(f"Locating needs the model's weights, and {contents.path} was made through an endpoint.")
    loaded = take_loaded_model(settings, tokenizer)
    study = Study.for_command("probe", settings)
    problem, _ = contents.find(name)
    chain, grade = _wrong_chain(contents, problem, arm, study.checker)
    study = study.replace(grafts=_grafts(contents, sizes["grafts"]), at="last", component="block")
    layer = sizes["layer"]
    if layer is None:
        depth = contents.header.model.blocks if contents.header.model else None
        if not depth:  # an import has not opened its model yet
            with reopened(contents.path, study, loaded) as job:
                depth = job.checkpoint.depth
        layer = range(depth)
    with reopened(contents.path, study.replace(layer=layer), loaded) as job:
        from graft.pipeline.locating import Locator

        asked = sizes | {"arm": chain.arm, "model": study.model if "model" in study.model_fields_set else None}
        flags = [f"--{flag}={_listed(value)}" for flag, value in asked.items() if value is not None]
        if name.startswith("-"):
            flags.append("--")  # or the id would be read as a flag
        resume = f"{job.command('locate')} {shlex.join([*flags, name])}"
        locator = Locator(job, problem, chain, contents.ledger.prompt_tokens(problem.key))
        located = locator.locate(grade.answer, sizes["samples"], sizes["boundaries"], resume, progress)
    return Drawn(located, _draw(located, locator.job.folder.path))


def _wrong_chain(contents: Contents, problem: Problem, arm: str, checker: str | None) -> tuple[Chain, Grade]:
    ledger = contents.ledger
    arm = parse_arm(arm.strip()).name
    entries = ledger.current(problem.key)
    wrong = [name for name, right in ledger.results(problem.key).items() if right is False]
    others = f"Name a wrong one with --arm. {suggest('', sorted(wrong))}" if wrong else "It has no wrong chain."
    if not entries:
        raise GraftError(f"Problem {problem.id} has no chains yet. First: graft run --out {contents.path}")
    if arm not in entries:
        raise GraftError(f"Problem {problem.id} has no chain {arm}. {others}")
    # Graded afresh, by the rules that will grade its continuations.
    rules = Rules.given(contents.study.strict, checker, contents.header.checker)
    ((chain, graded),) = grade_chains([(problem, ledger.chain(entries[arm]))], rules)
    if graded.grade.correct:
        raise GraftError(f"The chain {arm} of problem {problem.id} is right, so there is nothing to locate. {others}")
    if graded.grade.correct is None:
        cause = graded.grade.error or graded.grade.outcome
        raise GraftError(f"The chain {arm} of problem {problem.id} could not be graded ({cause}). {others}")
    if not chain.text.strip():
        raise GraftError(f"The chain {arm} of problem {problem.id} is empty, so it has no place to find. {others}")
    return chain, graded.grade


def _grafts(contents: Contents, given: str | Sequence[str] | None) -> Sequence[str]:
    if given is None:
        return [name for name in contents.design.study.grafts if not Edit.parse(name).donor] or DEFAULT_GRAFTS
    names = Study(grafts=given).grafts
    if donors := [name for name in names if Edit.parse(name).donor]:
        raise GraftError(f"{donors[0]} is another problem's state, which locating does not graft. Leave it out.")
    return names


def _listed(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ",".join(map(str, value)) or "none"


def _draw(located: Located, folder: Path) -> dict[str, Path]:
    """Returns each figure's PNG, which has a PDF beside it."""
    from graft.analyses.locating.figures import NAMES, figures

    drawn = figures(located)
    # None removes the figure of a call that found another place.
    write_drawn(folder, {f"{name}.{kind}": drawn.get(name, {}).get(kind) for name in NAMES for kind in ("png", "pdf")})
    return {name: folder / f"{name}.png" for name in drawn}
