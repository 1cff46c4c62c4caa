"""The machine's matrix-product rate, and the arithmetic that a set of chains cannot do without."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import nn

from benchmarks.workload import Chains, Workload
from graft.arms.registry import parse_arm
from graft.engine.kernels.matmul import packed, packed_dtype
from graft.models.hardware import choose_dtype


@torch.inference_mode()
def matrix_rate(device: str, dtype_name: str = "auto") -> float:
    """FLOP/s sustained for a second, at the best of two sizes and, on a CPU, of torch's two libraries."""
    on_cpu, best = device == "cpu", 0.0
    dtype = choose_dtype(dtype_name, torch.device(device))
    if on_cpu:
        dtype = packed_dtype(dtype)
    for size in (1024, 2048) if on_cpu else (4096, 8192):
        layer = nn.Linear(size, size, bias=False, device=device, dtype=dtype)
        x = torch.randn_like(layer.weight)
        with_onednn = on_cpu and torch.backends.mkldnn.is_available()
        for kernel in [layer, packed(layer.weight, None)] if with_onednn else [layer]:
            best = max(best, 2 * size**3 / _seconds(partial(kernel, x)))
    return best


def _seconds(product: Callable[[], torch.Tensor]) -> float:
    product()[0, 0].item()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < 1:
        product()[0, 0].item()
        calls += 1
    return (time.perf_counter() - start) / calls


def useful_flops(workload: Workload, chains: Chains) -> float:
    """2 × matrix parameters × tokens, with no padding and every shared prefix counted once.

    Prompt tokens need no logits, so the output matrix is not counted for them.
    """
    body, head = workload.matrix_parameters()
    prompts = _distinct_prefixes(prompt[:-1] for prompt in workload.prompts)
    # The step that yields a token reads the tokens before it; chains with the same graft and past share it.
    steps = _distinct_prefixes(
        ((index, name if parse_arm(name).kind == "graft" else None), *tokens[:-1])
        for (index, name), tokens in chains.items()
    )
    return 2.0 * (body * prompts + (body + head) * steps)


def _distinct_prefixes(sequences: Iterable[Sequence[object]]) -> int:
    nodes: dict[tuple[int, object], int] = {}
    for sequence in sequences:
        node = -1
        for item in sequence:
            node = nodes.setdefault((node, item), len(nodes))
    return len(nodes)
