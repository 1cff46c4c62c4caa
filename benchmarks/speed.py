"""The same chains through graft and its peers, one after another.

python -m benchmarks.speed --data svamp.jsonl
python -m benchmarks.speed --data svamp.jsonl --mixed --peers vllm --vllm-python vllm-env/bin/python
python -m benchmarks.speed --model random:qwen3.5 --cap 64 --peers generate
python -m benchmarks.speed --device cuda --model random:qwen2.5-3b --problems 128 --peers generate
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from benchmarks import contest
from benchmarks.ceiling import matrix_rate, useful_flops
from benchmarks.contest import Turn
from benchmarks.isolation import TurnError, isolated
from benchmarks.peers.vllm_turn import add_vllm_arguments, vllm_turn
from benchmarks.workload import Workload, build

COLUMNS = "Contestant", "Batch", "Tokens", "Seconds", "Tokens/s", "graft is", "Of ceiling", "Peak GB", "Same tokens"
SAMPLERS = "generate_batch", "vllm"  # peers that cannot graft
_CAP, _MIXED_CAP = 200, 2048


def row(name: str, workload: Workload, turn: Turn, ours: Turn, ceiling: float) -> list[str]:
    fixed = [key for key in turn.chains if not key[1].startswith("sample")]
    agree = sum(turn.chains[key] == ours.chains[key] for key in fixed)
    return [
        name,
        str(turn.batch_size),
        f"{turn.tokens:,}",
        f"{turn.seconds:.1f}",
        f"{turn.tokens_per_second:.1f}",
        "" if turn is ours else f"{ours.tokens_per_second / turn.tokens_per_second:.2f}×",
        f"{useful_flops(workload, turn.chains) / turn.seconds / ceiling:.0%}",
        f"{turn.peak_bytes / 1e9:.1f}" if turn.peak_bytes else "",
        f"{agree} of {len(fixed)}" if fixed and turn is not ours else "",
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="builtin")
    parser.add_argument("--problems", type=int, default=12)
    parser.add_argument("--k", type=int, default=6, help="samples of each problem")
    parser.add_argument("--cap", type=int, help=f"{_CAP}, or {_MIXED_CAP} with --mixed")
    parser.add_argument("--mixed", action="store_true", help="long chains of set, mixed lengths, up to the cap")
    parser.add_argument("--samples-only", action="store_true", help="no contestant decodes greedy or grafts")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--kernels", default="auto")
    parser.add_argument("--peers", nargs="*", choices=[*contest.PEERS, *SAMPLERS], help="by default all that can run")
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="each peer uses the one that its pilot favours")
    add_vllm_arguments(parser)
    args = parser.parse_args()

    unable = {}
    if not args.vllm_python:
        unable["vllm"] = "vLLM is not installed here. Name an environment that has it with --vllm-python."
    if args.mixed:
        unable["generate_batch"] = "generate_batch gives all its chains one cap, so it cannot run --mixed."
    if args.peers is None:
        args.peers = [name for name in (*contest.PEERS, *SAMPLERS) if name not in unable]
    for name in unable.keys() & args.peers:
        parser.error(unable[name])
    if args.cap is None:
        args.cap = _MIXED_CAP if args.mixed else _CAP
    args.batch_sizes = args.batch_sizes or ([24, 48, 96] if args.device == "cpu" else [256, 512, 1024])
    if min(args.problems, args.k, args.cap, *args.batch_sizes) < 1:
        parser.error("--problems, --k, --cap and --batch-sizes must be 1 or more.")
    return args


def main() -> None:
    args = parse_arguments()
    workload = build(args.model, args.data, args.problems, args.cap, args.device, args.k)
    workload = replace(workload, dtype=args.dtype, kernels=args.kernels)
    if args.mixed:
        workload = workload.mixed()
    ceiling = isolated(matrix_rate, args.device, args.dtype)
    _describe(workload, ceiling)
    failures = []

    def take_turn(name: str, work: Workload, ours: Turn | None, fn: Callable[..., Turn], *arguments: Any) -> Turn:
        turn: Turn = isolated(fn, work, *arguments)
        print(f"{name}: {turn.setup}", file=sys.stderr)
        print(f"| {' | '.join(row(name, work, turn, ours or turn, ceiling))} |", flush=True)
        return turn

    def compare(work: Workload, peers: list[str], label: str) -> None:
        ours = take_turn("graft" + label, work, None, contest.graft_turn)
        for name in peers:
            try:
                if name == "vllm":
                    shown = "vLLM, eager" if args.vllm_args.get("enforce_eager") else "vLLM"
                    take_turn(shown + label, work, ours, vllm_turn, args.vllm_python, args.vllm_args)
                elif name == "generate_batch":
                    take_turn(name + label, work, ours, contest.generate_batch_turn)
                else:
                    take_turn(name + label, work, ours, contest.peer_turn, name, args.batch_sizes, ours.chains)
            except TurnError as error:
                failures.append(f"{name} failed. {error}")

    samplers = [name for name in args.peers if args.samples_only or name in SAMPLERS]
    grafters = [name for name in args.peers if name not in samplers]
    wants_samples = bool(samplers) or args.samples_only
    if grafters or not wants_samples:
        compare(workload, grafters, "")
    if wants_samples:
        compare(workload.samples_only(), samplers, ", samples only")
    if failures:
        sys.exit("\n".join(failures))


def _describe(workload: Workload, ceiling: float) -> None:
    """Print what is measured, and the table's head."""
    count, cap = len(workload.prompts), workload.decoding.max_new_tokens
    mean = sum(map(len, workload.prompts)) / count
    print(f"{workload.model} on {workload.device}: {count} prompts of {mean:.0f} tokens on average, cap {cap}.")
    if workload.lengths:
        lengths = sorted(workload.lengths.values())
        print(f"Chains have set lengths, from {lengths[0]} to {lengths[-1]}, with a mean of {sum(lengths) // count}.")
    print(f"Ceiling {ceiling / 1e9:.0f} GFLOP/s; torch {version('torch')}, transformers {version('transformers')}.\n")
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}", flush=True)


if __name__ == "__main__":
    main()
