"""What a study would cost, from its data and its model's config. Loads no weights and writes nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from graft.arms.greedy import GREEDY
from graft.arms.needs import Task
from graft.backends.local import prompter_for
from graft.engine.build import default_batch_size
from graft.engine.kernels.matmul import packed_dtype
from graft.engine.pace import tokens_per_second
from graft.models import hardware, quantised
from graft.models.skeleton import skeleton
from graft.pipeline.forecast import forecast
from graft.pipeline.job import Job
from graft.pipeline.plan import Effort, Plan, first_plan, settled_plan
from graft.pipeline.work import task_of

_MEASURED_PROMPTS = 200


@dataclass(frozen=True)
class Cost:
    problems: int
    fewest_chains: int  # still to run, if no undecided problem joins the stratum
    most_chains: int  # if they all do
    cap: int
    likely_tokens: int
    weight_bytes: int = 0
    cache_bytes: int = 0  # for a full batch of chains of the likely length; the engine makes do with less
    batch_size: int = 0
    dtype: str = ""
    seconds: float | None = field(default=None, compare=False)  # timed, so never twice the same


def estimate(job: Job) -> Cost:
    study, design, problems = job.study, job.design, job.work
    assert study.max_new_tokens
    ledger, plan = job.ledger(), first_plan(job.header)
    widest = replace(plan, effort=Effort(), solvable=frozenset(problem.id for problem in job.problems))
    fewest = most = 0
    for problem in problems:
        task = task_of(ledger, problem)
        fewest += len(plan.lacking(task))
        most += _chains_if_all_miss(widest, task)
    ahead = forecast(ledger, settled_plan(job.header, ledger), problems)
    likely = ahead.tokens
    originals = sum(problem.twin_of is None for problem in problems)
    if study.endpoint:
        return Cost(originals, fewest, most, study.max_new_tokens, likely)

    config = job.checkpoint.config.get_text_config()
    dtype, on_cpu = getattr(torch, study.dtype), job.device == "cpu"
    size = 4 if on_cpu else dtype.itemsize  # in the cache
    heads = getattr(config, "num_attention_heads", 0)  # none in a state-space model
    width = heads and (getattr(config, "head_dim", None) or config.hidden_size // heads)
    per_token = 2 * job.checkpoint.depth * (getattr(config, "num_key_value_heads", None) or heads) * width * size
    prompter, measured = prompter_for(study, job.checkpoint), problems[:_MEASURED_PROMPTS]
    prompt = sum(len(prompter.encode(problem)) for problem in measured) / max(len(measured), 1)
    batch = min(study.batch_size or default_batch_size(torch.device(job.device)), most)
    cached = batch * (likely / max(ahead.chains, 1) + prompt / len([*design.samples, GREEDY]))
    copy = packed_dtype(dtype).itemsize if on_cpu else 0
    model = skeleton(job.checkpoint.config, study.trust_remote_code)
    weights = _weight_bytes(model, job.checkpoint.config, dtype.itemsize + copy)
    counts, memory = (originals, fewest, most, study.max_new_tokens, likely), (weights, round(cached * per_token))
    if study.workers or study.ray_address:
        return Cost(*counts, *memory, batch, study.dtype)
    pace = tokens_per_second(sum(map(torch.numel, model.parameters())), hardware.choose_device(study.device), dtype)
    return Cost(*counts, *memory, batch, study.dtype, likely / pace)


def _chains_if_all_miss(plan: Plan, task: Task) -> int:
    """Each wrong chain may call for more, as a conversation's turns do."""
    results = dict(task.results)
    while due := plan.lacking(replace(task, results=results)):
        results |= {arm.name: False for arm in due}
    return len(results) - len(task.results)


def _weight_bytes(model: Any, config: Any, size: int) -> int:
    """Of the text model, at `size` bytes for each weight that is not quantised. A merged adapter adds none."""
    count: int = sum(parameter.numel() for parameter in model.parameters())
    if not (bits := quantised.bits_of(config)):
        return count * size
    projections = [m for m in model.modules() if isinstance(m, torch.nn.Linear | Conv1D)]
    narrow: int = sum(m.weight.numel() for m in projections if m is not model.get_output_embeddings())
    return (count - narrow) * size + narrow * bits // 8
