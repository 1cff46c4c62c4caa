"""The same chains through graft and its peers, one after another.

python -m benchmarks.speed --data svamp.jsonl
python -m benchmarks.speed --model random:qwen3.5 --cap 64 --peers generate
python -m benchmarks.speed --device cuda --model random:qwen2.5-3b --problems 128 --peers generate
"""

import argparse
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from benchmarks import contest
from benchmarks.ceiling import matrix_rate, useful_flops
from benchmarks.contest import Turn
from benchmarks.workload import Workload, build
from graft.arms.sample import SampleArm

COLUMNS = "Contestant", "Batch", "Tokens", "Seconds", "Tokens/s", "graft is", "Of ceiling", "Peak GB", "Same tokens"


def isolated(fn: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(fn, *arguments).result()


def tokens_per_second(turn: Turn) -> float:
    return sum(map(len, turn.chains.values())) / turn.seconds


def row(name: str, workload: Workload, turn: Turn, ours: Turn, ceiling: float) -> list[str]:
    fixed = [key for key in turn.chains if not key[1].startswith("sample")]
    agree = sum(turn.chains[key] == ours.chains[key] for key in fixed)
    return [
        name,
        str(turn.batch_size),
        f"{sum(map(len, turn.chains.values())):,}",
        f"{turn.seconds:.0f}",
        f"{tokens_per_second(turn):.0f}",
        "" if turn is ours else f"{tokens_per_second(ours) / tokens_per_second(turn):.1f}×",
        f"{useful_flops(workload, turn.chains) / turn.seconds / ceiling:.0%}",
        f"{turn.peak_bytes / 1e9:.1f}",
        f"{agree} of {len(fixed)}" if fixed and turn is not ours else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="builtin")
    parser.add_argument("--problems", type=int, default=12)
    parser.add_argument("--cap", type=int, default=200)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--kernels", default="auto")
    names = [*contest.PEERS, "generate_batch"]
    parser.add_argument("--peers", nargs="*", choices=names, default=names)
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="each peer uses the one that its pilot favours")
    args = parser.parse_args()
    sizes = args.batch_sizes or ([24, 48, 96] if args.device == "cpu" else [256, 512, 1024])
    workload = build(args.model, args.data, args.problems, args.cap, args.device)
    workload = replace(workload, dtype=args.dtype, kernels=args.kernels)
    samples = replace(workload, arms=[arm for arm in workload.arms if isinstance(arm, SampleArm)])
    rates, results = [], []

    def take_turn(name: str, work: Workload, ours: Turn | None, fn: Callable[..., Turn], *arguments: Any) -> Turn:
        rates.append(isolated(matrix_rate, args.device))
        turn = isolated(fn, work, *arguments)
        print(f"{name}: {tokens_per_second(turn):.0f} tokens/s", file=sys.stderr)
        results.append((name, work, turn, ours or turn))
        return turn

    ours = take_turn("graft", workload, None, contest.graft_turn)
    for name in args.peers:
        if name in contest.PEERS:
            take_turn(name, workload, ours, contest.peer_turn, name, sizes, ours.chains)
    if "generate_batch" in args.peers:
        ours = take_turn("graft, samples only", samples, None, contest.graft_turn)
        take_turn("generate_batch, samples only", samples, ours, contest.generate_batch_turn)

    mean = sum(map(len, workload.prompts)) / len(workload.prompts)
    print(f"{args.model} on {args.device}: {args.problems} prompts of {mean:.0f} tokens on average, cap {args.cap}.")
    print(
        f"Ceiling {max(rates) / 1e9:.0f} GFLOP/s; torch {version('torch')}, transformers {version('transformers')}.\n"
    )
    for cells in (COLUMNS, ["---"] * len(COLUMNS), *(row(*result, max(rates)) for result in results)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
