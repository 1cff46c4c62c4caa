"""What a study would cost, from its data and its model's config. Loads no weights and writes nothing."""

from dataclasses import dataclass, field, replace

import torch

from graft.arms.greedy import GREEDY
from graft.arms.needs import Task
from graft.backends.local import prompter_for
from graft.engine.build import default_batch_size
from graft.engine.kernels.matmul import packed_dtype
from graft.engine.pace import tokens_per_second
from graft.models import footprint, hardware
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
    """Counts the chains and tokens still to decode. With weights, it also estimates memory and time."""
    study = job.study
    assert study.max_new_tokens
    ledger = job.ledger()
    plan = first_plan(job.header, job.problems)
    every_arm = Effort(order=plan.design.retries)
    widest_plan = replace(plan, effort=every_arm, solvable=frozenset(problem.id for problem in job.problems))
    unsparing_plan = replace(widest_plan, tenth=None)
    fewest_chains = 0
    most_chains = 0
    for problem in job.work:
        task = task_of(ledger, problem)
        fewest_chains += len(plan.lacking(task))
        # At worst, a sequential problem that is still open gets every sample: a retry is right, and all else wrong.
        is_open = not plan.is_solved(task.results) and bool(widest_plan.lacking(task))
        most_chains += _chains_if_all_miss(unsparing_plan if is_open else widest_plan, task)
    expected = forecast(ledger, settled_plan(job.header, ledger), job.work)
    cost = Cost(
        problems=sum(problem.twin_of is None for problem in job.work),
        fewest_chains=fewest_chains,
        most_chains=most_chains,
        cap=study.max_new_tokens,
        likely_tokens=expected.tokens,
    )
    if study.endpoint:
        return cost

    dtype = getattr(torch, study.dtype)
    on_cpu = job.device == "cpu"
    batch_size = min(study.batch_size or default_batch_size(torch.device(job.device)), most_chains)
    reply_length = expected.tokens / max(expected.chains, 1)
    chains_per_prompt = len([*job.design.samples[: 1 if study.sequential else None], GREEDY])  # they share its cache
    cached_tokens = batch_size * (reply_length + _mean_prompt_length(job) / chains_per_prompt)
    # A CPU keeps its cache in float32, and its weights packed. A tied embedding is held dense as well.
    cache_itemsize = 4 if on_cpu else dtype.itemsize
    weight_itemsize = (packed_dtype(dtype) if on_cpu else dtype).itemsize
    model = skeleton(job.checkpoint.config, study.trust_remote_code)
    dense_bytes = footprint.tied_elements(model) * dtype.itemsize if on_cpu else 0
    cost = replace(
        cost,
        weight_bytes=footprint.weight_bytes(model, job.checkpoint.config, weight_itemsize) + dense_bytes,
        cache_bytes=round(cached_tokens * _cache_bytes_per_token(job, cache_itemsize)),
        batch_size=batch_size,
        dtype=study.dtype,
    )
    if study.workers or study.ray_address:
        return cost  # this process's speed says nothing of theirs

    parameters = sum(parameter.numel() for parameter in model.parameters())
    speed = tokens_per_second(parameters, hardware.choose_device(study.device), dtype)
    return replace(cost, seconds=expected.tokens / speed)


def _mean_prompt_length(job: Job) -> float:
    prompter = prompter_for(job.study, job.checkpoint)
    measured = job.work[:_MEASURED_PROMPTS]
    return sum(len(prompter.encode(problem)) for problem in measured) / max(len(measured), 1)


def _cache_bytes_per_token(job: Job, itemsize: int) -> int:
    """Each block keeps a key and a value for each of its key heads."""
    config = job.checkpoint.config.get_text_config()
    query_heads = getattr(config, "num_attention_heads", 0)
    if not query_heads:  # a state-space model
        return 0
    key_heads: int = getattr(config, "num_key_value_heads", None) or query_heads
    head_dim: int = getattr(config, "head_dim", None) or config.hidden_size // query_heads
    return 2 * job.checkpoint.depth * key_heads * head_dim * itemsize


def _chains_if_all_miss(plan: Plan, task: Task) -> int:
    """Each wrong chain may call for more, as a conversation's turns do."""
    results = dict(task.results)
    while due := plan.lacking(replace(task, results=results)):
        results |= {arm.name: False for arm in due}
    return len(results) - len(task.results)
