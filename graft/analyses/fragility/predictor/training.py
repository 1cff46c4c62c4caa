"""`graft predict`: trains, scores, saves and applies a run's fragility predictor."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graft.analyses.data import RunData
from graft.analyses.fragility.ccd import ceiling
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.fragility.predictor.evaluate import evaluate, held_out, learnt
from graft.analyses.fragility.predictor.inputs import Fit, Inputs, Model
from graft.analyses.fragility.predictor.linear import Linear
from graft.analyses.fragility.predictor.saved import FOLDER, Options, SavedPredictor, read_predictor, write_predictor
from graft.analyses.fragility.predictor.scores import Transfer
from graft.analyses.fragility.rerolling import centred_ccd
from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.errors import GraftError
from graft.records import Problem, digest
from graft.stats.arrays import Floats
from graft.util.progress import counted

FEWEST = 30
Probing = Callable[[Sequence[Problem]], dict[str, Floats]]  # features from the solver, before it answers
_RANKED = ("first_token_kl", "first_token_entropy", "prompt_surprisal")


def saved_predictor(run: RunData) -> SavedPredictor | None:
    fragility = fragility_of(run)
    return read_predictor(run.path, fragility.labels) if fragility else None


def check_trainable(run: RunData) -> None:
    fragility = fragility_of(run)
    if not fragility:
        raise GraftError(f"{run.path} has no twins to learn from. First: graft run --out {run.path} --twins builtin")
    known = fragility.ccd[np.isfinite(fragility.ccd)]
    if len(known) < FEWEST:
        raise GraftError(
            f"The predictor needs at least {FEWEST} solvable problems with twins, and {run.path} has {len(known)}. "
            f"Add {FEWEST - len(known)} more, with a larger --limit."
        )
    if not np.ptp(known):
        raise GraftError(
            f"Every solvable problem has a CCD of {known[0]:g}, so there is nothing to rank. Add problems."
        )


def train(run: RunData, options: Options, others: Sequence[RunData], probe: Probing, device: str) -> SavedPredictor:
    """Evaluate on held-out folds, then fit on every solvable problem and save."""
    fragility = fragility_of(run)
    assert fragility
    rows = np.flatnonzero(np.isfinite(fragility.ccd))
    problems, target = [run.problems[row] for row in rows], centred_ccd(fragility.twins)[rows]
    excess = centred_ccd(fragility.twins, fragility.misses)[rows]
    for other in others:
        if other.path.resolve() == run.path.resolve():
            raise GraftError(f"--solver takes other models' runs, and {other.path} is this one.")
    baselines = {name: values[rows] for name, values in fragility.hardness.items()}
    baselines |= _other_solvers(problems, others)
    fit: Fit = Linear.fit
    if options.encoder:
        from graft.analyses.fragility.predictor.encoder import fine_tuner

        fit = fine_tuner(options.encoder, device, options.epochs)
    probed, seeds = probe(problems), range(run.seed, run.seed + options.seeds)
    inputs = Inputs.of(problems, _stacked(probed))
    predicted = held_out(fit, inputs, target, counted(seeds, "Training", True))
    beyond = (
        (held_out(fit, inputs, excess, counted(seeds, "Beyond a re-roll", True)), excess) if _varies(excess) else None
    )
    limit, fragile = ceiling(fragility.twins, run.seed), fragility.ccd[rows] > fragility.threshold
    shown = {name: probed[name] for name in _RANKED if name in probed}
    evaluation = evaluate(
        predicted, target, baselines, shown, fragile, limit, run.seed, options.encoder or "TF-IDF", beyond
    )
    transfer = [
        _transfer(problems, (target, excess), other, fit, probe, seeds) for other in others if fragility_of(other)
    ]
    evaluation = replace(evaluation, transfer=transfer or None)
    model = fit(inputs, target - target.mean(), run.seed)
    # The old description goes first, so that a kill cannot leave it beside the new weights.
    (run.path / FOLDER / "predictor.json").unlink(missing_ok=True)
    shutil.rmtree(run.path / FOLDER / "encoder", ignore_errors=True)
    weights = model.save(run.path / FOLDER / "encoder")
    saved = SavedPredictor(fragility.labels, options, evaluation, float(target.mean()), weights)
    write_predictor(run.path, saved)
    return saved


def rank(run: RunData, saved: SavedPredictor, problems: Sequence[Problem], probe: Probing) -> list[dict[str, Any]]:
    """The most fragile first."""
    load: Callable[[dict[str, Any], Path], Model] = Linear.load
    if saved.options.encoder:
        from graft.analyses.fragility.predictor.encoder import Encoder

        load = Encoder.load
    model = load(saved.model, run.path / FOLDER / "encoder")
    scores = saved.mean + model.predict(Inputs.of(problems, _stacked(probe(problems))))
    return [
        {
            "id": problems[row].id,
            "rank": place,
            "predicted_ccd": float(scores[row].clip(0, 1)),
            "question": problems[row].question,
        }
        for place, row in enumerate(np.argsort(-scores, kind="stable"), 1)
    ]


def _stacked(features: dict[str, Floats]) -> Floats | None:
    return np.column_stack(list(features.values())) if features else None


def _varies(target: Floats) -> bool:
    return bool(len(known := target[np.isfinite(target)]) >= FEWEST and np.ptp(known))


def _transfer(
    problems: list[Problem], targets: tuple[Floats, Floats], other: RunData, fit: Fit, probe: Probing, seeds: range
) -> Transfer:
    """A problem that both solve is still held out of the model that scores it."""
    fragility = fragility_of(other)
    assert fragility
    rows = np.flatnonzero(np.isfinite(fragility.ccd))
    both, found = [*problems, *(other.problems[row] for row in rows)], []
    inputs, unknown = Inputs.of(both, _stacked(probe(both))), np.full(len(rows), np.nan)
    for ours, less in zip(targets, (None, fragility.misses), strict=True):
        theirs = centred_ccd(fragility.twins, less)[rows]
        usable = _varies(ours) and np.isfinite(theirs).any()
        predicted = held_out(fit, inputs, np.append(ours, unknown), seeds)[:, len(problems) :] if usable else unknown
        found.append(learnt(predicted, theirs, seeds.start))
    limit = ceiling(fragility.twins, seeds.start)
    over = found[0].value / limit if found[0] and limit else None
    return Transfer(str(other.path), other.header.model_name, len(rows), found[0], over, found[1])


def _other_solvers(problems: Sequence[Problem], others: Sequence[RunData]) -> dict[str, Floats]:
    keys = [digest(problem.question, problem.options) for problem in problems]
    misses = np.full((2, len(others), len(problems)), np.nan)
    for i, other in enumerate(others):
        if not (shared := [place for place, key in enumerate(keys) if key in other.rows]):
            raise GraftError(f"{other.path} has none of this run's solvable problems. Give a run on the same data.")
        table = other.table.rows(np.array([other.rows[keys[place]] for place in shared]))
        tries: list[list[Arm]] = [other.design.samples, [GREEDY]]
        for kind, arms in enumerate(tries):
            misses[kind, i, shared] = np.where(table.decided(arms), table.miss_rate(arms), np.nan)
    means = np.ma.masked_invalid(misses).mean(1).filled(np.nan) if others else np.full((2, len(problems)), np.nan)
    return dict(zip(("solver_difficulty", "base_incorrect"), means, strict=True))
