"""`graft predict`: trains, scores, saves and applies a run's fragility predictor."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graft.design import GREEDY
from graft.errors import GraftError
from graft.predictor.evaluate import evaluate, held_out
from graft.predictor.inputs import Fit, Inputs, Model
from graft.predictor.linear import Linear
from graft.predictor.saved import FOLDER, Options, SavedPredictor, read_predictor, write_predictor
from graft.progress import counted
from graft.records import Problem, digest
from graft.runs.contents import Contents
from graft.stats.bootstrap import Floats
from graft.stats.fragility import ceiling

FEWEST = 30
Sensitivity = Callable[[Sequence[Problem]], Floats]


def saved_predictor(run: Contents) -> SavedPredictor | None:
    return read_predictor(run.path, run.fragility.labels) if run.fragility else None


def check_trainable(run: Contents) -> None:
    if not run.fragility:
        raise GraftError(f"{run.path} has no twins to learn from. First: graft run --out {run.path} --twins builtin")
    known = run.fragility.ccd[np.isfinite(run.fragility.ccd)]
    if len(known) < FEWEST:
        raise GraftError(
            f"The predictor needs at least {FEWEST} solvable problems with twins, and {run.path} has {len(known)}. "
            f"Add {FEWEST - len(known)} more, with a larger --limit."
        )
    if not np.ptp(known):
        raise GraftError(
            f"Every solvable problem has a CCD of {known[0]:g}, so there is nothing to rank. Add problems."
        )


def train(
    run: Contents, options: Options, solvers: Sequence[Path], kl: Sensitivity | None, device: str
) -> SavedPredictor:
    """Evaluate on held-out folds, then fit on every solvable problem and save."""
    fragility = run.fragility
    assert fragility
    rows = np.flatnonzero(np.isfinite(fragility.ccd))
    problems, target = [run.problems[row] for row in rows], fragility.ccd[rows]
    baselines = {name: values[rows] for name, values in fragility.hardness.items()}
    baselines |= _other_solvers(run, problems, solvers)
    fit: Fit = Linear.fit
    if options.encoder:
        from graft.predictor.encoder import fine_tuner

        fit = fine_tuner(options.encoder, device, options.epochs)
    others = {"first_token_kl": kl(problems)} if kl else {}
    inputs = Inputs.of(problems, others.get("first_token_kl"))
    predicted = held_out(fit, inputs, target, counted(range(run.seed, run.seed + options.seeds), "Training", True))
    limit, fragile = ceiling(fragility.twins, run.seed), target > fragility.threshold
    evaluation = evaluate(predicted, target, baselines, others, fragile, limit, run.seed, options.encoder or "TF-IDF")
    model = fit(inputs, target - target.mean(), run.seed)
    shutil.rmtree(run.path / FOLDER, ignore_errors=True)
    weights = model.save(run.path / FOLDER / "encoder")
    saved = SavedPredictor(fragility.labels, options, evaluation, float(target.mean()), weights)
    write_predictor(run.path, saved)
    return saved


def rank(
    run: Contents, saved: SavedPredictor, problems: Sequence[Problem], kl: Sensitivity | None
) -> list[dict[str, Any]]:
    """The most fragile first."""
    load: Callable[[dict[str, Any], Path], Model] = Linear.load
    if saved.options.encoder:
        from graft.predictor.encoder import Encoder

        load = Encoder.load
    model = load(saved.model, run.path / FOLDER / "encoder")
    scores = saved.mean + model.predict(Inputs.of(problems, kl(problems) if kl else None))
    return [
        {
            "id": problems[row].id,
            "rank": place,
            "predicted_ccd": float(scores[row].clip(0, 1)),
            "question": problems[row].question,
        }
        for place, row in enumerate(np.argsort(-scores, kind="stable"), 1)
    ]


def _other_solvers(run: Contents, problems: Sequence[Problem], paths: Sequence[Path]) -> dict[str, Floats]:
    keys = [digest(problem.question, problem.options) for problem in problems]
    misses = np.full((2, len(paths), len(problems)), np.nan)
    for i, path in enumerate(paths):
        if path.resolve() == run.path.resolve():
            raise GraftError(f"--solver takes other models' runs, and {path} is this one.")
        other = Contents(path)
        if not (shared := [place for place, key in enumerate(keys) if key in other.rows]):
            raise GraftError(f"{path} has none of this run's solvable problems. Give a run on the same data.")
        table = other.table.rows(np.array([other.rows[keys[place]] for place in shared]))
        for kind, arms in enumerate((other.design.samples, [GREEDY])):
            misses[kind, i, shared] = np.where(table.complete(arms), 1 - table.right(arms).mean(1), np.nan)
    means = np.ma.masked_invalid(misses).mean(1).filled(np.nan) if paths else np.full((2, len(problems)), np.nan)
    return dict(zip(("solver_difficulty", "base_incorrect"), means, strict=True))
