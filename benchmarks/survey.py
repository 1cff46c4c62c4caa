"""Checks and times the engine on a GPU, and writes one JSON file that holds no path and no host name.

benchmarks/gpu
benchmarks/gpu --vllm-python vllm-env/bin/python --to h100.json
benchmarks/gpu --device cpu --model random:tiny --problems 4 --cap 32
"""

import argparse
import json
import os
import re
import socket
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from benchmarks import contest, steering, survey_parts
from benchmarks.ceiling import useful_flops
from benchmarks.contest import Turn
from benchmarks.isolation import TurnError, isolated
from benchmarks.peers.vllm_turn import add_vllm_arguments, vllm_turn
from benchmarks.workload import RANDOM, Workload, build

_SPARE_SECONDS = 30  # for this process's own imports, and for ending a part
_SHORT_PROBLEMS, _SHORT_CAP = 32, 128  # `generate` would take the whole time over long chains
_GENERATE_BATCH = 256
_MESSAGE_LENGTH = 300
# Pairs of turns that decode some of the same chains, in different batches.
_SAME_CHAINS = ("long", "long_samples"), ("long", "lone_chain"), ("long", "short")
# graft's turn and a peer's, on the same workload.
_RIVALS = ("long_samples", "long_samples_vllm"), ("short", "short_generate"), ("short", "short_torch_kernels")


@dataclass(frozen=True)
class Part:
    name: str
    share: float  # of the time, which is kept for it whatever the parts before it do
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # a turn's workload is the first


def parts_for(args: argparse.Namespace) -> list[Part]:
    """Return the parts, with those that tell most first, since each may use the time that the others left."""
    usual = replace(build(args.model, "builtin", args.problems, args.cap, args.device), dtype=args.dtype)
    long = usual.mixed()
    samples = long.samples_only()
    lone = replace(samples, prompts=[max(long.prompts, key=long.lengths.__getitem__)], arms=samples.arms[:1])
    short_decoding = replace(long.decoding, max_new_tokens=min(args.cap, _SHORT_CAP))
    short = replace(long, prompts=long.prompts[:_SHORT_PROBLEMS], decoding=short_decoding, lengths={})
    parts = [
        Part("hardware", 4, survey_parts.hardware, (long,)),
        Part("kernels", 11, survey_parts.kernels_check, (long,)),
        Part("long", 8, contest.graft_turn, (long,)),
        Part("long_samples", 6, contest.graft_turn, (samples,)),
    ]
    if args.vllm_python:
        parts.append(Part("long_samples_vllm", 14, vllm_turn, (samples, args.vllm_python, args.vllm_args)))
    parts += [
        Part("short", 3, contest.graft_turn, (short,)),
        Part("short_generate", 4, contest.peer_turn, (short, "generate", [_GENERATE_BATCH], {})),
        Part("lone_chain", 3, contest.graft_turn, (lone,)),
        Part("short_torch_kernels", 2, contest.graft_turn, (replace(short, kernels="torch"),)),
        Part("steering", 1, steering.measure, (short, 3)),
    ]
    if args.device.startswith("cuda"):
        parts.append(Part("kernel_tests", 2, survey_parts.kernel_tests, ()))
    return parts


def survey(parts: Sequence[Part], header: dict[str, Any], seconds: float, to: Path) -> dict[str, Any]:
    """Run each part in a process of its own. The file is whole after each one."""
    deadline, per_share = time.monotonic() + seconds, seconds / sum(part.share for part in parts)
    results: dict[str, Any] = {}
    turns: dict[str, tuple[Workload, Turn]] = {}
    for place, part in enumerate(parts):
        kept_for_later = per_share * sum(later.share for later in parts[place + 1 :])
        allowed = max(deadline - time.monotonic() - kept_for_later, 0)
        print(f"{part.name}: up to {allowed:.0f} s", file=sys.stderr, flush=True)
        try:
            result = isolated(part.function, *part.arguments, seconds=allowed)
        except TurnError as error:
            print(f"{part.name} failed. {error}", file=sys.stderr)
            result = {"error": str(error)}
        if isinstance(result, Turn):
            turns[part.name] = part.arguments[0], result
            result = _figures(*turns[part.name], results.get("hardware", {}).get("matrix_flops_per_second"))
        results[part.name] = result
        report = anonymous({**header, "parts": results, "graft_is": _ratios(turns), "invariance": _invariance(turns)})
        to.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return report


def _figures(workload: Workload, turn: Turn, ceiling: float | None) -> dict[str, Any]:
    return {
        "chains": len(turn.chains),
        "longest": max(map(len, turn.chains.values())),
        "tokens": turn.tokens,
        "seconds": turn.seconds,
        "tokens_per_second": turn.tokens_per_second,
        "share_of_ceiling": useful_flops(workload, turn.chains) / turn.seconds / ceiling if ceiling else None,
        "peak_bytes": turn.peak_bytes,
        "batch_size": turn.batch_size,
        "setup": turn.setup,
    }


def _ratios(turns: dict[str, tuple[Workload, Turn]]) -> dict[str, float]:
    speeds = {name: turn.tokens_per_second for name, (_, turn) in turns.items()}
    return {theirs: speeds[ours] / speeds[theirs] for ours, theirs in _RIVALS if {ours, theirs} <= speeds.keys()}


def _invariance(turns: dict[str, tuple[Workload, Turn]]) -> dict[str, dict[str, int]]:
    """Count the chains that differ between two turns, as far as the shorter one goes."""
    chains = {
        name: {(workload.prompts[index], arm): tokens for (index, arm), tokens in turn.chains.items()}
        for name, (workload, turn) in turns.items()
    }
    counts = {}
    for first, second in _SAME_CHAINS:
        if first in chains and second in chains:
            pairs = [(chains[first][key], tokens) for key, tokens in chains[second].items()]
            different = sum(a[: len(b)] != b[: len(a)] for a, b in pairs)
            counts[f"{first} and {second}"] = {"compared": len(pairs), "different": different}
    return counts


def anonymous(value: Any) -> Any:
    """Cut each text at its first path, address or host name, since no rule can tell where a path ends."""
    if isinstance(value, dict):
        return {key: anonymous(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(anonymous, value))
    if not isinstance(value, str):
        return value
    host = re.escape(socket.gethostname().partition(".")[0])
    text = value[:_MESSAGE_LENGTH]
    private = re.search(rf"[/\\@]|\d+(\.\d+){{3}}|(?<![^\W_]){host}(?![^\W_])", value, re.IGNORECASE)
    if not private:
        return text
    return re.sub(r"\S*$", "", text[: private.start()], count=1) + "[cut]"


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/gpu", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--to", type=Path, default=Path("graft-gpu.json"))
    parser.add_argument("--model", choices=RANDOM, default="random:qwen2.5-3b")
    parser.add_argument("--problems", type=int, default=64)
    parser.add_argument("--cap", type=int, default=2048)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--minutes", type=float, default=10, help="the limit on all parts together")
    add_vllm_arguments(parser)
    args = parser.parse_args(argv)
    if min(args.problems, args.cap, args.minutes) < 1:
        parser.error("--problems, --cap and --minutes must be 1 or more.")
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device. To try it on a CPU: --device cpu --model random:tiny --cap 32")
    if args.to.is_dir() or not os.access(args.to.parent, os.W_OK):
        parser.error(f"{args.to} cannot be written. Name a file in a folder that exists.")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    settings = {name: getattr(args, name) for name in ("model", "problems", "cap", "dtype", "minutes")}
    header = {"format": 1, "settings": settings, "versions": survey_parts.versions()}
    report = survey(parts_for(args), header, args.minutes * 60 - _SPARE_SECONDS, args.to)
    failed = [name for name, result in report["parts"].items() if "error" in result]
    print(f"Wrote {args.to}. " + (f"These parts failed: {', '.join(failed)}." if failed else "Every part ran."))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
