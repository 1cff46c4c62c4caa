"""What batch invariance buys and costs: graft's kernels against torch's stock ones, in the same engine.

python -m benchmarks.invariance --data svamp.jsonl
python -m benchmarks.invariance --device cuda --model random:qwen2.5-3b --problems 128 --batch-sizes 1024 128
"""

import argparse
from dataclasses import replace
from typing import Any

from benchmarks.contest import decoding_for, engine_turn
from benchmarks.workload import Chains, Workload, build
from graft.engine.base import Engine
from graft.engine.build import build_engine
from graft.engine.fast import FastEngine
from graft.engine.kernels.suite import fused_suite
from graft.engine.runner import Runner
from graft.models.anatomy import bos_states


def engine_for(workload: Workload, model: Any, stock: bool, batch_size: int) -> Engine:
    decoding = decoding_for(workload)
    if not stock:
        return build_engine(model, decoding, [workload.layer], workload.bos_token, batch_size)
    runner = Runner(model, [workload.layer], fused_suite)
    if model.device.type == "cpu":
        runner.shape = replace(runner.shape, dtype=model.dtype)
    return FastEngine(runner, decoding, batch_size, bos_states(model, workload.bos_token, [workload.layer]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="builtin")
    parser.add_argument("--problems", type=int, default=3)
    parser.add_argument("--cap", type=int, default=24)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[64, 3, 1])
    args = parser.parse_args()
    workload = replace(build(args.model, args.data, args.problems, args.cap, args.device), dtype="bfloat16")
    model = workload.load()
    print(f"| Kernels | Batch | Tokens/s | Chains unlike those at batch {args.batch_sizes[0]} |\n|---|---|---|---|")
    for name, stock in (("graft's", False), ("stock", True)):
        first: Chains = {}
        for size in args.batch_sizes:
            turn = engine_turn(workload, engine_for(workload, model, stock, size))
            chains, rate = turn.chains, turn.tokens_per_second
            unlike = f"{sum(first[key] != chains[key] for key in first)} of {len(first)}" if first else ""
            print(f"| {name} | {size} | {rate:.0f} | {unlike} |", flush=True)
            first = first or chains


if __name__ == "__main__":
    main()
