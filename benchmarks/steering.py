"""Decoding with a different steering vector in every row, at every step, against the same rows with none.

python -m benchmarks.steering
python -m benchmarks.steering --device cuda --model random:qwen2.5-3b --problems 128
"""

import argparse
import time
from dataclasses import replace
from statistics import median
from typing import Any

from benchmarks.workload import Workload, build
from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.engine.build import build_engine


def measure(work: Workload, repeats: int) -> dict[str, Any]:
    """Return both median speeds in tokens a second, and the share of the speed that steering kept in each turn."""
    # With no end token and one chain a prompt, both sides decode the same rows, and no row is shared.
    engine = build_engine(work.load(), replace(work.decoding, end_tokens=frozenset()), [work.layer], work.bos_token)
    arms = {"plain": GREEDY, "steered": parse_arm(f"add:unit*8@{work.layer}/every")}  # `unit` is drawn for each prompt

    def seconds(arm: Arm) -> float:
        started = time.perf_counter()
        for index, prompt in enumerate(work.prompts):
            engine.submit(str(index), prompt, [arm])
            engine.release(str(index))
        engine.drain()
        return time.perf_counter() - started

    seconds(arms["steered"])  # kernels compile, and graphs are captured
    turns = [{name: seconds(arm) for name, arm in arms.items()} for _ in range(repeats)]
    tokens = len(work.prompts) * work.decoding.max_new_tokens
    speeds = {name: tokens / median(turn[name] for turn in turns) for name in arms}
    return {"tokens_per_second": speeds, "shares_kept": sorted(turn["plain"] / turn["steered"] for turn in turns)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--problems", type=int, default=48)
    parser.add_argument("--cap", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    work = build(args.model, "builtin", args.problems, args.cap, args.device)
    measured = measure(work, args.repeats)
    print(f"{args.model} on {args.device}: {len(work.prompts)} rows of {args.cap} tokens.")
    for name, speed in measured["tokens_per_second"].items():
        print(f"{name}: {speed:,.0f} tokens/s")
    shares = measured["shares_kept"]
    print(f"Steering keeps {median(shares):.0%} of the speed ({shares[0]:.0%} to {shares[-1]:.0%}).")


if __name__ == "__main__":
    main()
