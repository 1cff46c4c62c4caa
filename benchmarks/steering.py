"""Decoding under edits at every step, against the same rows with none.

`steered` adds a different vector in every row at one block. `ablated` removes a different direction in every row and
at every block.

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
from graft.models.anatomy import depth_of


def measure(work: Workload, repeats: int) -> dict[str, Any]:
    """Return each median speed in tokens a second, and the share of the plain one that each edit kept by turn."""
    model = work.load()
    depth = depth_of(model.config)
    # With no end token and one chain a prompt, all sides decode the same rows, and no row is shared.
    engine = build_engine(model, replace(work.decoding, end_tokens=frozenset()), range(depth), work.bos_token)
    edited = {  # `unit` is drawn for each prompt and block
        "steered": parse_arm(f"add:unit*8@{work.layer}/every"),
        "ablated": parse_arm(f"ablate:unit@0..{depth - 1}/every"),
    }
    arms = {"plain": GREEDY, **edited}

    def seconds(arm: Arm) -> float:
        started = time.perf_counter()
        for index, prompt in enumerate(work.prompts):
            engine.submit(str(index), prompt, [arm])
            engine.release(str(index))
        engine.drain()
        return time.perf_counter() - started

    seconds(arms["ablated"])  # kernels compile, and graphs are captured
    turns = [{name: seconds(arm) for name, arm in arms.items()} for _ in range(repeats)]
    tokens = len(work.prompts) * work.decoding.max_new_tokens
    speeds = {name: tokens / median(turn[name] for turn in turns) for name in arms}
    shares = {name: sorted(turn["plain"] / turn[name] for turn in turns) for name in edited}
    return {"tokens_per_second": speeds, "shares_kept": shares}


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
    for name, shares in measured["shares_kept"].items():
        print(f"{name} keeps {median(shares):.0%} of the plain speed ({shares[0]:.0%} to {shares[-1]:.0%}).")


if __name__ == "__main__":
    main()
