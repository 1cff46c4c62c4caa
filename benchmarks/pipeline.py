"""The pipeline with decoding taken out, and symbolic grading on one core and on all of them.

python -m benchmarks.pipeline

To measure another checkout with this script: PYTHONPATH=CHECKOUT python benchmarks/pipeline.py
"""

import argparse
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from unittest import mock

import psutil

import graft
from graft.arms.base import Arm
from graft.arms.registry import parse_arm
from graft.grading.rules import Rules
from graft.pipeline.regrade import grade_chains
from graft.records import Chain, Problem

if TYPE_CHECKING:
    from graft.pipeline.job import Job

BATCH, CAP = 1024, 512
STEPS = (
    "**Step {n}:** Add the {a} items from before to the {b} new ones.\n\\[ {a} + {b} = {total} \\]\n\n",
    "{n}. Each of the {a} groups holds {b}, which makes \\( {a} \\times {b} = {product} \\) in all.\n",
    "Next we need to find how many are left. We started with {total} and took {a} away, so {b} remain.\n\n",
    "The cost is ${a} × {b} = ${product}, and we keep that figure for the next step.\n",
)
ENDINGS = ("So the total is $\\boxed{%s}$.", "The answer is %s.", "Therefore, that leaves %s of them in the end.")
# An answer, and a gold that it equals where c is a times b.
SYMBOLIC = (
    ("{a}(x + {b})", "{a}x + {c}"),
    ("\\frac{{{c}}}{{\\sqrt{{{a}}}}}", "{b}\\sqrt{{{a}}}"),
    ("(x + {a})(x + {b})", "x^2 + {total}x + {c}"),
    ("\\frac{{{c}\\pi}}{{{a}}}", "{b}\\pi"),
    ("{a}({b} + i)", "{c} + {a}i"),
)
Script = dict[tuple[str, str], tuple[int, ...]]  # tokens, by problem and arm


def written_script(job: "Job", encode: Callable[[str], list[int]]) -> Script:
    """Worked steps, then a box, a statement or a plain sentence. A fifth of the problems are never solved."""
    rng, script = random.Random(0), {}

    def step(n: int) -> str:
        a, b = rng.randrange(2, 400), rng.randrange(2, 90)
        return rng.choice(STEPS).format(n=n, a=a, b=b, total=a + b, product=a * b)

    bodies = [encode("".join(map(step, range(1, rng.randrange(4, 14))))) for _ in range(1000)]
    for problem in job.problems:
        skill = max(rng.random() * 1.25 - 0.25, 0)
        for arm in job.design.arms:
            answer = problem.gold if rng.random() < skill else rng.randrange(1000)
            script[problem.key, arm.name] = (*rng.choice(bodies), *encode(rng.choice(ENDINGS) % answer))
    return script


def recorded_script(job: "Job", encode: Callable[[str], list[int]]) -> Script:
    """Every arm of a problem gives the `response` in its row."""
    replies = {problem.key: tuple(encode(problem.columns["response"])) for problem in job.problems}
    return {(key, arm.name): tokens for key, tokens in replies.items() for arm in job.design.arms}


@dataclass(frozen=True)
class _Setup:
    kernels: str = "none"
    batch_invariant: bool = True


class Replay:
    """Stands in for an engine on a GPU. Each row gains a token a step, so chains end a few at a time."""

    def __init__(self, finished: dict[tuple[str, str], Any], step_seconds: float) -> None:
        self.finished, self.step_seconds = finished, step_seconds
        self.decoding: Any = None
        self.generated = self.pending = self.rows = self.steps = self.chains = 0
        self.waiting: deque[Any] = deque()
        self.ending: dict[int, list[Any]] = defaultdict(list)

    def build(self, model: Any, decoding: Any, *_: Any, **__: Any) -> "Replay":
        self.decoding, self.setup = decoding, _Setup()
        return self

    @property
    def hungry(self) -> bool:
        return self.pending < BATCH * 1.125

    def submit(self, problem: str, prompt: Sequence[int], arms: Sequence[Arm], around: object = None) -> None:
        self.waiting.extend(self.finished[problem, arm.name] for arm in arms)
        self.pending += len(arms)

    def release(self, problem: str) -> None:
        """There is no prefill to free."""

    def step(self) -> list[Any]:
        while self.waiting and self.rows < BATCH:
            chain = self.waiting.popleft()
            self.ending[self.steps + len(chain.tokens)].append(chain)
            self.rows += 1
        if self.step_seconds:
            time.sleep(self.step_seconds)
        self.steps += 1
        self.generated += self.rows
        done = self.ending.pop(self.steps, [])
        self.rows, self.pending, self.chains = self.rows - len(done), self.pending - len(done), self.chains + len(done)
        return done


def time_runs(args: argparse.Namespace) -> None:
    """From the first write of a run to its last, as `graft run` does it. Loading and the report are left out."""
    import torch

    from graft.engine.base import Finished
    from graft.models.checkpoints import Checkpoint
    from graft.pipeline.execute import execute
    from graft.pipeline.prepare import prepare

    model = SimpleNamespace(device=torch.device("cuda"), dtype=torch.bfloat16)
    rates, finished = [], {}
    for _ in range(args.repeats):
        with tempfile.TemporaryDirectory() as folder:
            data = with_questions(args.replies, Path(folder, "replies.jsonl")) if args.replies else "builtin"
            cap = 4 * CAP if args.replies else CAP
            study = graft.Study(model=args.model, data=data, out=Path(folder, "run"), max_new_tokens=cap, probes=0)
            job = prepare(study.replace(limit=args.problems))
            if not finished:
                write = recorded_script if args.replies else written_script
                script = write(job, lambda text, job=job: job.checkpoint.tokenizer.encode(text, verbose=False))
                end = min(job.checkpoint.end_tokens)
                for (key, arm), tokens in script.items():
                    ending = ((*tokens, end), "eos") if len(tokens) < cap else (tokens[:cap], "length")
                    finished[key, arm] = Finished(key, parse_arm(arm), *ending)
            engine = Replay(finished, args.step_ms / 1000)
            with (
                mock.patch.object(Checkpoint, "load", return_value=model),
                mock.patch("graft.backends.local.build_engine", engine.build),
            ):
                start, used = time.perf_counter(), time.process_time()
                execute(job, show_progress=False)
                seconds, used = time.perf_counter() - start, time.process_time() - used
        rates.append(engine.chains / seconds)
        waited = f", {engine.steps * engine.step_seconds / seconds:.1%} of it in steps" if args.step_ms else ""
        print(
            f"{engine.chains:,} chains of {engine.generated / engine.chains:.0f} tokens in {engine.steps:,} steps: "
            f"{seconds:.2f} s{waited}, {used / engine.chains * 1e6:.0f} µs of CPU a chain",
            flush=True,
        )
    print(f"Pipeline: {statistics.median(rates):,.0f} chains/s (median of {len(rates)})", flush=True)


def with_questions(source: Path, target: Path) -> Path:
    """Graded replies come without their questions, so each borrows a built-in one."""
    questions = [problem.question for problem in graft.load_problems("builtin")]
    rows = map(json.loads, source.read_text(encoding="utf-8").strip().split("\n"))
    lines = (json.dumps({**row, "question": f"{n}. {questions[n % len(questions)]}"}) for n, row in enumerate(rows))
    target.write_text("\n".join(lines))
    return target


def symbolic_rate(rows: int, cores: list[int]) -> float:
    """Rows a second as import and regrade grade them, start-up included. No two are alike, so no cache helps."""
    psutil.Process().cpu_affinity(cores)
    rng, chains, right = random.Random(0), [], []
    for n, pair in enumerate(rng.sample(range(300 * 300), rows)):
        a, b, miss = pair // 300 + 2, pair % 300 + 2, rng.random() < 0.5
        answer, gold = (form.format(a=a, b=b, c=a * b + miss, total=a + b) for form in rng.choice(SYMBOLIC))
        chains.append((Problem(str(n), str(n), gold), Chain(str(n), "greedy", ENDINGS[0] % answer, stop="eos")))
        right.append(not miss)
    start = time.perf_counter()
    grades = [graded.grade.correct for _, graded in grade_chains(chains, Rules())]
    seconds = time.perf_counter() - start
    assert grades == right, "the grader is wrong"
    return rows / seconds


def time_symbolic(rows: int) -> None:
    cores, rates = psutil.Process().cpu_affinity(), []
    for allowed in (cores[:1], cores):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rates.append(fresh.submit(symbolic_rate, rows, allowed).result())
    one, every = rates
    print(f"Symbolic grading: {one:,.0f} rows/s on one core, {every:,.0f} on {len(cores)}: {every / one:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="only its tokenizer is used")
    parser.add_argument("--problems", type=int, default=2000, help="at most; 600 are built in")
    parser.add_argument("--replies", type=Path, help="JSONL with gold and response, in place of generated chains")
    parser.add_argument("--step-ms", type=float, default=0, help="how long each step waits, as on a device")
    parser.add_argument("--repeats", type=int, default=5, help="of the run; 0 skips it")
    parser.add_argument("--symbolic", type=int, default=3000, help="rows; 0 skips them")
    args = parser.parse_args()
    print(f"Measuring {Path(graft.__file__).parent}")
    if args.repeats:
        time_runs(args)
    if args.symbolic:
        time_symbolic(args.symbolic)


if __name__ == "__main__":
    main()
