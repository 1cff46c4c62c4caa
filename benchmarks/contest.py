"""One contestant's turn. Each runs in a process of its own, so that its peak memory is its own."""

import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from itertools import pairwise
from statistics import median
from typing import Any

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

from benchmarks.peers import Peer, batches
from benchmarks.workload import Chains, Workload
from graft.arms.sample import samples
from graft.engine.base import Decoding, Engine, Watcher
from graft.engine.build import build_engine
from graft.engine.kernels.fused import without_cudnn
from graft.engine.kernels.packing import bucket
from graft.models.tokens import Prompt

PEERS = {"generate": "generate.Generate", "TransformerLens": "lens.Lens", "nnsight": "traced.Traced"}
_PILOT_STEPS, _WARM_UP_STEPS = 8, 2


@dataclass(frozen=True)
class Turn:
    chains: Chains
    seconds: float  # decoding alone: loading, compiling and warming up are left out for all
    peak_bytes: int | None
    batch_size: int
    setup: dict[str, Any] = field(default_factory=dict)  # what the contestant ran with

    @property
    def tokens(self) -> int:
        return sum(map(len, self.chains.values()))

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds


def _now(workload: Workload) -> float:
    if workload.device.startswith("cuda"):
        torch.cuda.synchronize(workload.device)
    return time.perf_counter()


def _peak(workload: Workload) -> int:
    if workload.device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(workload.device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def decoding_for(workload: Workload) -> Decoding:
    """Return the workload's decoding, with a watcher that ends its chains, and the warm-up's, at their lengths."""
    lengths = workload.warm_up().lengths | workload.lengths

    def watcher(prompt: Prompt) -> Watcher:
        length = lengths.get(prompt, workload.decoding.max_new_tokens)
        return lambda tokens: "length" if len(tokens) >= length else None

    return replace(workload.decoding, watcher=watcher)


def engine_for(workload: Workload) -> Engine:
    model = workload.load()
    return build_engine(model, decoding_for(workload), [workload.layer], workload.bos_token, None, workload.kernels)


def _decode(workload: Workload, engine: Engine) -> Chains:
    for index, prompt in enumerate(workload.prompts):
        engine.submit(str(index), prompt, workload.arms)
        engine.release(str(index))
    chains = {}
    for chain in engine.drain():
        index = int(chain.problem)
        chains[index, chain.arm.name] = chain.tokens[: workload.length(index)]  # a burst may run past the length
    return chains


def _warm_up(workload: Workload, engine: Engine) -> None:
    """Each size of step has a graph of its own, and a batch that drains passes through them all."""
    warm_up = workload.warm_up()
    _decode(warm_up, engine)
    if engine.setup.kernels == "triton":
        most = min(engine.batch_size, len(workload.prompts) * len(workload.arms))
        for rows in sorted({min(bucket(rows), most) for rows in range(1, most + 1)}, reverse=True):
            _decode(replace(warm_up, prompts=warm_up.prompts[:1], arms=samples(rows)), engine)


def engine_turn(workload: Workload, engine: Engine) -> Turn:
    with without_cudnn():
        _warm_up(workload, engine)
        start = _now(workload)
        chains = _decode(workload, engine)
        seconds = _now(workload) - start
    return Turn(chains, seconds, _peak(workload), engine.batch_size, asdict(engine.setup))


def graft_turn(workload: Workload) -> Turn:
    return engine_turn(workload, engine_for(workload))


def peer_turn(workload: Workload, name: str, sizes: Sequence[int], lengths: Chains) -> Turn:
    module, _, kind = PEERS[name].partition(".")
    peer: Peer = getattr(import_module(f"benchmarks.peers.{module}"), kind)(workload)
    with without_cudnn():
        for rows in batches(workload, len(workload.arms), chosen=[0]):
            peer.decode(rows[-2:], _WARM_UP_STEPS)  # a padded batch keeps no cache, so its own prompt will do
        size = sizes[0] if len(sizes) == 1 else min(sizes, key=lambda size: _forecast(peer, size, lengths))
        torch.manual_seed(0)
        start, chains = _now(workload), {}
        for rows in batches(workload, size):
            chains |= peer.decode(rows)
        seconds = _now(workload) - start
    return Turn(chains, seconds, _peak(workload), size)


def _forecast(peer: Peer, size: int, lengths: Chains) -> float:
    """The whole workload's time at this batch size, from a few steps of its middle batch, greedy if any is."""
    workload, stamps = peer.workload, []
    planned = list(batches(workload, size))
    greedy = [rows for rows in planned if rows[0].arm.kind != "sample"] or planned
    pilot = greedy[len(greedy) // 2]
    with peer.head.register_forward_hook(lambda *_: stamps.append(_now(workload))):
        start = _now(workload)
        peer.decode(pilot, _PILOT_STEPS)
    step = median(b - a for a, b in pairwise(stamps)) / len(pilot)
    prefill = (stamps[0] - start) / (len(pilot) * max(len(workload.prompts[row.prompt]) for row in pilot))
    seconds = 0.0
    for rows in planned:
        width = max(len(workload.prompts[row.prompt]) for row in rows)
        seconds += len(rows) * (prefill * width + step * max(len(lengths[row.prompt, row.arm.name]) for row in rows))
    print(f"  batch {size}: forecast {seconds:.0f} s", file=sys.stderr)
    return seconds


def generate_batch_turn(workload: Workload) -> Turn:
    """transformers' continuous batching, which cannot graft. Every chain is in flight at once."""
    model, decoding = workload.load(), workload.decoding
    rows = [(index, arm.name) for index in range(len(workload.prompts)) for arm in workload.arms]
    generation = GenerationConfig(
        do_sample=True,
        temperature=decoding.temperature,
        top_p=decoding.top_p,
        top_k=0,
        max_new_tokens=decoding.max_new_tokens,
        eos_token_id=sorted(decoding.end_tokens),
        pad_token_id=min(decoding.end_tokens),
    )
    pages = sum((len(workload.prompts[index]) + decoding.max_new_tokens) // 32 + 2 for index, _ in rows)
    on_cpu = ContinuousBatchingConfig(page_size=32, num_blocks=2 * pages, max_batch_tokens=256)
    start = _now(workload)
    prompts = [list(workload.prompts[index]) for index, _ in rows]
    with without_cudnn():
        outputs = model.generate_batch(prompts, generation, on_cpu if workload.device == "cpu" else None)
    chains = {row: tuple(out.generated_tokens) for row, out in zip(rows, outputs.values(), strict=True)}
    return Turn(chains, _now(workload) - start, _peak(workload), len(rows))
