"""A run's peak memory, against its weights as they are multiplied and the cache that it used.

python -m benchmarks.memory --model HuggingFaceTB/SmolLM2-1.7B-Instruct

Each dtype is measured in a process of its own, from the load to the end of a few short chains and a plain pass.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch

from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import samples
from graft.edits import Edit, resolve_layer
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.cache import PAGE
from graft.engine.fast import FastEngine
from graft.engine.kernels.matmul import packed_dtype
from graft.models.checkpoints import open_checkpoint

_WEIGHT_FACTOR, _OVERHEAD = 1.3, 1.5e9


@dataclass(frozen=True)
class Footprint:
    """All in bytes, but the last."""

    weights: int
    cache: int
    peak: int
    start_seconds: float

    @property
    def limit(self) -> float:
        return _WEIGHT_FACTOR * self.weights + self.cache + _OVERHEAD


def measure(name: str, dtype_name: str, sample_count: int, cap: int) -> Footprint:
    dtype, started = getattr(torch, dtype_name), time.perf_counter()
    checkpoint = open_checkpoint(name)
    model = checkpoint.load(torch.device("cpu"), dtype)
    layer = resolve_layer(None, checkpoint.depth)
    engine = build_engine(model, Decoding(cap), [layer], checkpoint.tokenizer.bos_token_id)
    start_seconds = time.perf_counter() - started
    assert isinstance(engine, FastEngine), "only the fast engine's cache can be counted"

    prompt = tuple(checkpoint.tokenizer.encode("What is 17 times 23?"))
    engine.submit("problem", prompt, [GREEDY, GraftArm(Edit("avg", layer)), *samples(sample_count)])
    fewest_free = engine.cache.free_pages
    while engine.pending:
        engine.step()
        fewest_free = min(fewest_free, engine.cache.free_pages)
    with torch.inference_mode():
        model(input_ids=torch.tensor([prompt]), use_cache=False)  # as a probe makes one

    weights = sum(weight.numel() for weight in model.parameters()) * packed_dtype(dtype).itemsize
    cache = (engine.cache.capacity - fewest_free * PAGE) * engine.runner.shape.bytes_per_token
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Footprint(weights, cache, peak, start_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--cap", type=int, default=4)
    args = parser.parse_args()
    print("| dtype | Weights as multiplied (GB) | Cache in use | Peak | Limit | Seconds to start |")
    print("|---|---|---|---|---|---|")
    for dtype in args.dtypes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found = process.submit(measure, args.model, dtype, args.samples, args.cap).result()
        sizes = " | ".join(f"{size / 1e9:.2f}" for size in (found.weights, found.cache, found.peak, found.limit))
        print(f"| {dtype} | {sizes} | {found.start_seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
