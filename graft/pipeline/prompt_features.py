"""The predictor's features that need the run's model: what it makes of a prompt before it answers."""

from collections.abc import Sequence

import numpy as np

from graft.analyses.fragility.predictor.training import Options, Probing
from graft.arms.graft import GraftArm
from graft.backends.local import load_model, prompter_for
from graft.edits import DEFAULT_GRAFTS, Edit
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.pipeline.job import Job
from graft.probes.before import NAMES, before_answering
from graft.probes.first_token import first_token_kl
from graft.records import Problem
from graft.stats.arrays import Floats
from graft.util.progress import counted


def probing(job: Job, options: Options) -> Probing:
    """Loads the model, and returns a function that measures problems.

    It gives the mean log KL over the first layer's grafts, and the probes of a prompt; NaN where a prompt is too long.
    """
    study = job.study
    checkpoint = job.checkpoint
    first_layer = job.design.layers[0]
    arms = [GraftArm(Edit(vector, first_layer)) for vector in DEFAULT_GRAFTS]
    model = load_model(study, checkpoint)
    bos_token = checkpoint.tokenizer.bos_token_id
    engine = build_engine(model, Decoding(1, seed=study.seed), [first_layer], bos_token, kernels=study.kernels)
    prompter = prompter_for(study, checkpoint)

    def measure(problems: Sequence[Problem]) -> dict[str, Floats]:
        prompts = [prompter.encode(problem) for problem in problems]
        fitting = [row for row, prompt in enumerate(prompts) if 0 < len(prompt) < (checkpoint.context or np.inf)]
        features = {}
        if options.kl:
            kls = first_token_kl(engine, counted([prompts[row] for row in fitting], "First-token KL", True), arms)
            mean_log_kl = np.full(len(problems), np.nan)
            mean_log_kl[fitting] = [np.log(np.add(row, 1e-6)).mean() for row in kls]
            features["first_token_kl"] = mean_log_kl
        if options.probe:
            values = np.full((len(problems), len(NAMES)), np.nan)
            for row in counted([row for row in fitting if len(prompts[row]) > 2], "Probing", True):
                values[row] = before_answering(engine, prompts[row], checkpoint.tokenizer.decode)
            features |= dict(zip(NAMES, values.T, strict=True))
        return features

    return measure
