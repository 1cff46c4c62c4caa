"""How far grafts move the first token."""

from collections.abc import Sequence

import numpy as np

from graft.design import Design
from graft.pipeline.job import Job
from graft.progress import counted
from graft.records import Problem
from graft.runs.predicting import Sensitivity
from graft.stats.bootstrap import Floats


def sensitivity(job: Job) -> Sensitivity:
    """The mean log KL over the first layer's grafts; NaN where a prompt is too long."""
    from graft.engine.base import Decoding
    from graft.engine.build import build_engine
    from graft.pipeline.local import load_model, prompter_for
    from graft.probes.first_token import first_token_kl

    study, checkpoint, design = job.study, job.checkpoint, job.header.design
    arms = Design(design.k, design.layers[:1]).graft_arms
    engine = build_engine(
        load_model(study, checkpoint),
        Decoding(1, seed=study.seed),
        design.layers[:1],
        checkpoint.tokenizer.bos_token_id,
    )

    def measure(problems: Sequence[Problem]) -> Floats:
        prompts = list(map(prompter_for(study, checkpoint).encode, problems))
        fits = [row for row, prompt in enumerate(prompts) if 0 < len(prompt) < (checkpoint.context or np.inf)]
        found = np.full(len(problems), np.nan)
        kls = first_token_kl(engine, counted([prompts[row] for row in fits], "First-token KL", True), arms)
        found[fits] = [np.log(np.add(row, 1e-6)).mean() for row in kls]
        return found

    return measure
