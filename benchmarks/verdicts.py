"""The time to a verdict on every problem: `graft run --sequential` against batched `generate` with hooks.

python -m benchmarks.verdicts --data svamp.jsonl --problems 100
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import torch

import graft
from benchmarks.isolation import isolated
from benchmarks.peers import batches
from benchmarks.peers.generate import Generate
from benchmarks.workload import build
from graft.engine.kernels.fused import without_cudnn
from graft.models.checkpoints import open_checkpoint

VERDICTS = "solved", "recovered", "unsolved"


@dataclass(frozen=True)
class Outcome:
    verdicts: dict[str, str]  # by the problem's id
    lengths: list[int]  # of every chain that was decoded
    seconds: float


def graft_verdicts(args: argparse.Namespace) -> Outcome:
    """Time all of `graft.run`, its check at load and its report too. Controls and probes are off, as for the peer."""
    import_module("graft.pipeline.execute")  # the peer's imports are not timed either
    with tempfile.TemporaryDirectory() as folder:
        study = graft.Study(
            model=args.model,
            data=args.data,
            limit=args.problems,
            k=args.k,
            max_new_tokens=args.cap,
            device=args.device,
            dtype=args.dtype,
            sequential=True,
            controls="none",
            probes=0,
            out=Path(folder, "run"),
        )
        start = time.perf_counter()
        run = graft.run(study, progress=False)
        seconds = time.perf_counter() - start
        problems, chains = run.table("problems"), run.table("chains")
    verdicts = dict(zip(problems["problem_id"], problems["verdict"], strict=True))
    return Outcome(verdicts, list(map(len, chains["tokens"])), seconds)


def generate_verdicts(args: argparse.Namespace) -> Outcome:
    """Draw k samples of every problem; then decode greedy and the grafts where those all miss."""
    grade = graft.grade
    start = time.perf_counter()
    problems = graft.load_problems(args.data, limit=args.problems)
    workload = replace(build(args.model, args.data, args.problems, args.cap, args.device, args.k), dtype=args.dtype)
    tokenizer, peer = open_checkpoint(args.model).tokenizer, Generate(workload)
    lengths = []

    def is_right(index: int, tokens: tuple[int, ...]) -> bool:
        problem = problems[index]
        has_ended = tokens[-1] in workload.decoding.end_tokens
        text = tokenizer.decode(tokens[:-1] if has_ended else tokens, skip_special_tokens=True)
        golds = [problem.gold, *(problem.other_golds or ())]
        stop = "eos" if has_ended else "length"
        return bool(grade(text, golds, problem.options, question=problem.question, stop=stop).correct)

    def reached(chosen: list[int], sampled: bool) -> set[int]:
        stage = replace(workload, arms=[arm for arm in workload.arms if arm.sampled == sampled])
        right = set()
        for rows in batches(stage, args.batch_size, chosen):
            for (index, _), tokens in peer.decode(rows).items():
                lengths.append(len(tokens))
                if is_right(index, tokens):
                    right.add(index)
        return right

    torch.manual_seed(0)
    everyone = list(range(len(problems)))
    with without_cudnn():
        solved = reached(everyone, sampled=True)
        recovered = reached([index for index in everyone if index not in solved], sampled=False)
    verdicts = {
        problem.id: "solved" if index in solved else "recovered" if index in recovered else "unsolved"
        for index, problem in enumerate(problems)
    }
    return Outcome(verdicts, lengths, time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="builtin")
    parser.add_argument("--problems", type=int, default=40, help="at least 10 get every sample, even so")
    parser.add_argument("--k", type=int, default=6)
    parser.add_argument("--cap", type=int, default=200)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--batch-size", type=int, help="of generate: 96 on a CPU, else 512")
    args = parser.parse_args()
    args.batch_size = args.batch_size or (96 if args.device == "cpu" else 512)
    ours = isolated(graft_verdicts, args)
    print(f"{args.model} on {args.device}: {len(ours.verdicts)} problems, k {args.k}, cap {args.cap}.\n")
    print("| Contestant | Chains | Tokens | Seconds | graft is | Solved | Recovered | Unsolved |\n|" + "---|" * 8)
    _print_row("graft, sequential", ours, ours)
    _print_row("generate", isolated(generate_verdicts, args), ours)


def _print_row(name: str, outcome: Outcome, ours: Outcome) -> None:
    counts = Counter(outcome.verdicts.values())
    ratio = "" if outcome is ours else f"{outcome.seconds / ours.seconds:.2f}×"
    cells = [name, len(outcome.lengths), f"{sum(outcome.lengths):,}", f"{outcome.seconds:.1f}", ratio]
    cells += [counts[verdict] for verdict in VERDICTS]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
