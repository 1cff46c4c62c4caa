"""`graft predict`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graft.arms.graft import GraftArm
from graft.commands.opening import Location, paths_of, reopened
from graft.edits import DEFAULT_GRAFTS, Edit
from graft.errors import GraftError, log
from graft.problems import read_problems
from graft.records import Problem
from graft.report.sections.predictor import described
from graft.runs import Run, predicting
from graft.runs.contents import Contents
from graft.runs.publish import write_report
from graft.stats.bootstrap import Floats
from graft.store.guard import check_destination
from graft.study import Role, Study
from graft.tables.writing import write_table
from graft.util.progress import counted

if TYPE_CHECKING:
    from graft.pipeline.job import Job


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
    study, contents = Study.for_command("predict", settings), Contents(paths_of(run)[0])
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
        with reopened(run, Study(**study.model_dump(exclude_unset=True, exclude=source), grafts="none")) as job:
            measure = probing(job, options)
    if not saved:
        saved = predicting.train(contents, options, solvers, measure, study.device)
        write_report(contents)
    if not data:
        return saved.evaluation.to_json()
    log.info("%s", described(saved.evaluation).reading)
    ranking = predicting.rank(contents, saved, new, measure)
    if to:
        write_table(Path(to).expanduser(), ranking)
    return ranking


def probing(job: "Job", options: predicting.Options) -> predicting.Probing:
    """The mean log KL over the first layer's grafts, and the probes of a prompt; NaN where a prompt is too long."""
    from graft.backends.local import load_model, prompter_for
    from graft.engine.base import Decoding
    from graft.engine.build import build_engine
    from graft.probes.before import NAMES, before_answering
    from graft.probes.first_token import first_token_kl

    study, checkpoint, design = job.study, job.checkpoint, job.design
    arms = [GraftArm(Edit(vector, design.layers[0])) for vector in DEFAULT_GRAFTS]
    model, bos_token = load_model(study, checkpoint), checkpoint.tokenizer.bos_token_id
    engine = build_engine(model, Decoding(1, seed=study.seed), design.layers[:1], bos_token, kernels=study.kernels)

    prompter = prompter_for(study, checkpoint)

    def measure(problems: Sequence[Problem]) -> dict[str, Floats]:
        prompts, found = list(map(prompter.encode, problems)), {}
        fits = [row for row, prompt in enumerate(prompts) if 0 < len(prompt) < (checkpoint.context or np.inf)]
        if options.kl:
            found["first_token_kl"] = kl = np.full(len(problems), np.nan)
            kls = first_token_kl(engine, counted([prompts[row] for row in fits], "First-token KL", True), arms)
            kl[fits] = [np.log(np.add(row, 1e-6)).mean() for row in kls]
        if options.probe:
            values = np.full((len(problems), len(NAMES)), np.nan)
            for row in counted([row for row in fits if len(prompts[row]) > 2], "Probing", True):
                values[row] = before_answering(engine, prompts[row], checkpoint.tokenizer.decode)
            found |= dict(zip(NAMES, values.T, strict=True))
        return found

    return measure
