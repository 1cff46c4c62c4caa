"""One contestant's turn. Each runs in a process of its own, so that its peak memory is its own."""

import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from statistics import median

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

from benchmarks.peers import Peer, batches
from benchmarks.workload import Chains, Workload
from graft.engine.build import build_engine

PEERS = {"generate": "generate.Generate", "TransformerLens": "lens.Lens", "nnsight": "traced.Traced"}
_PILOT_STEPS = 8


@dataclass(frozen=True)
class Turn:
    chains: Chains
    seconds: float  # decoding alone: loading and set-up are left out for all
    peak_bytes: int
    batch_size: int


def _now(workload: Workload) -> float:
    if workload.device.startswith("cuda"):
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak(workload: Workload) -> int:
    if workload.device.startswith("cuda"):
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def graft_turn(workload: Workload) -> Turn:
    engine = build_engine(
        workload.load(), workload.decoding, [workload.layer], workload.bos_token, None, workload.kernels
    )
    print(f"  {engine.setup}", file=sys.stderr)
    start = _now(workload)
    for index, prompt in enumerate(workload.prompts):
        engine.submit(str(index), prompt, workload.arms)
        engine.release(str(index))
    chains = {(int(chain.problem), chain.arm.name): chain.tokens for chain in engine.drain()}
    return Turn(chains, _now(workload) - start, _peak(workload), engine.batch_size)


def peer_turn(workload: Workload, name: str, sizes: Sequence[int], lengths: Chains) -> Turn:
    module, _, kind = PEERS[name].partition(".")
    peer: Peer = getattr(import_module(f"benchmarks.peers.{module}"), kind)(workload)
    size = sizes[0] if len(sizes) == 1 else min(sizes, key=lambda size: _forecast(peer, size, lengths))
    torch.manual_seed(0)
    start, chains = _now(workload), {}
    for rows in batches(workload, size):
        chains |= peer.decode(rows, workload.decoding.max_new_tokens)
    return Turn(chains, _now(workload) - start, _peak(workload), size)


def _forecast(peer: Peer, size: int, lengths: Chains) -> float:
    """The whole workload's time at this batch size, from a few steps of its middle greedy batch."""
    workload, stamps = peer.workload, []
    planned = list(batches(workload, size))
    greedy = [rows for rows in planned if rows[0].arm.kind != "sample"]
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
    outputs = model.generate_batch(
        [list(workload.prompts[index]) for index, _ in rows], generation, on_cpu if workload.device == "cpu" else None
    )
    chains = {row: tuple(out.generated_tokens) for row, out in zip(rows, outputs.values(), strict=True)}
    return Turn(chains, _now(workload) - start, _peak(workload), len(rows))
