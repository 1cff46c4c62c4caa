"""Fits a run's direction, saves its vector, and ranks new problems with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from graft.analyses.data import RunData
from graft.analyses.direction.contrast import Labelled
from graft.analyses.direction.numbers import CrossValidation, ridge_probe, steering_vector
from graft.analyses.direction.saved import FOLDER, SavedDirection, outcomes_hash, read_direction, write_direction
from graft.errors import log
from graft.models.tokens import Prompt
from graft.pipeline.fit_record import fit_metadata
from graft.pipeline.prompt_states import PromptStates
from graft.problems.siblings import sibling_groups
from graft.records import Problem, digest
from graft.store.states import StateStore
from graft.util.atomic import replacing
from graft.util.progress import counted
from graft.version import __version__

VECTOR_NAME = "direction"


def fit(
    run: RunData, chosen: Labelled, prompts: Sequence[Prompt], source: PromptStates, depth: int, progress: bool
) -> SavedDirection:
    """Gives the saved direction if it was fitted on the same inputs, and else fits and saves one."""
    keys = [source.key(prompt) for prompt in prompts]
    contrast = chosen.contrast
    outcomes = outcomes_hash(run, bool(contrast.condition or contrast.against))
    inputs = digest(__version__, keys, chosen.labels.tolist(), chosen.groups.tolist(), contrast.to_json())
    saved = read_direction(run.path)
    if saved and (saved.outcomes, saved.inputs) == (outcomes, inputs):
        return saved

    validation = CrossValidation(chosen.labels, chosen.groups, run.seed)
    store = StateStore(run.path / FOLDER / "states")
    source.complete(store, prompts)
    blocks = (store.block(block, keys).astype(float) for block in counted(range(depth), "Probing blocks", progress))
    lengths = np.array([len(prompt) for prompt in prompts], float)
    found = validation.evaluate(blocks, lengths, validation.text_scores(chosen.problems), contrast)
    states = store.block(found.best.layer, keys).astype(float)
    vector = steering_vector(states, chosen.labels).tolist()
    saved = SavedDirection(outcomes, inputs, found, vector, ridge_probe(states, chosen.labels))
    write_direction(run.path, saved)
    return saved


def write_vector(path: Path, saved: SavedDirection, fitted: Sequence[Problem], *, follow_link: bool) -> None:
    metadata = fit_metadata(saved.direction.best.layer, fitted)
    with replacing(path, follow_link=follow_link) as scratch:
        scratch.write_bytes(save({VECTOR_NAME: np.array(saved.vector, np.float32)}, metadata))


def rank(
    saved: SavedDirection,
    fitted: Sequence[Problem],
    problems: Sequence[Problem],
    prompts: Sequence[Prompt | None],
    source: PromptStates,
) -> list[dict[str, Any]]:
    """Gives a row for each problem, from the highest score. One whose prompt is too long has none, and comes last."""
    if all(map(_has_own_prompt, fitted)) and not any(map(_has_own_prompt, problems)):
        log.warning(
            "The run's problems bring their own prompts, and these get the study's. If the two differ, the scores may "
            "mislead: give --data with prompts like the run's."
        )
    weights = np.array(saved.probe.weights)
    unit = np.array(saved.vector) / np.linalg.norm(saved.vector)
    scores: dict[Prompt | None, float] = {}
    projections: dict[Prompt | None, float] = {}
    for prompt, states in source.read([prompt for prompt in prompts if prompt]):
        state = states[saved.direction.best.layer]
        scores[prompt] = float(state @ weights + saved.probe.bias)
        projections[prompt] = float(state @ unit)
    groups = sibling_groups([*fitted, *problems]).tolist()
    seen = set(groups[: len(fitted)])
    order = sorted(range(len(problems)), key=lambda row: -scores.get(prompts[row], -np.inf))
    return [
        {
            "id": problems[row].id,
            "rank": place if prompts[row] else None,
            "score": scores.get(prompts[row]),
            "projection": projections.get(prompts[row]),
            "seen": groups[len(fitted) + row] in seen,
            "question": problems[row].question,
        }
        for place, row in enumerate(order, 1)
    ]


def _has_own_prompt(problem: Problem) -> bool:
    return bool(problem.messages or problem.prompt)
