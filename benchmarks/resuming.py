"""Time and peak memory of `graft run` on a run that has nothing left to do, at two sizes.

python -m benchmarks.resuming
"""

import argparse
import json
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands import measure

TOKENS, STEPS = 128, 8  # of each chain


def plant_run(model: str, source: Path, out: Path, problems: int) -> None:
    """Made-up chains for every arm that the default study asks for. A fifth of the problems are never solved."""
    from graft.arms.needs import Task
    from graft.pipeline.plan import first_plan
    from graft.pipeline.prepare import prepare
    from graft.records import Chain, Grade
    from graft.store.ledger import Graded, Prompted, Record
    from graft.study import Study

    question = "Yard %d receives crates on each of several days, and ships some on. How many are left?"
    source.write_text("".join(json.dumps({"question": question % n, "answer": n}) + "\n" for n in range(problems)))
    job = prepare(Study(model=model, data=str(source), out=out)).committed()
    ledger, plan = job.ledger(), first_plan(job.header, job.problems)
    rng = random.Random(0)
    tokens = tuple(rng.randrange(256) for _ in range(TOKENS))
    with ledger.writing():
        for problem in job.problems:
            task, skill = Task(problem), max(rng.random() * 1.25 - 0.25, 0)
            records: list[Record] = [Prompted(problem.key, tokens[:64])]
            while arms := plan.missing(task):
                for arm in arms:
                    right = task.results[arm.name] = rng.random() < skill
                    answer = str(int(problem.gold) + (0 if right else rng.randrange(1, 50)))
                    steps = f"Next we add the {rng.randrange(1000)} crates of that day to the running total.\n" * STEPS
                    chain = Chain(problem.key, arm.name, f"{steps}\\boxed{{{answer}}}", tokens, "eos", ledger.cap)
                    grade = Grade("correct" if right else "wrong", answer, "box")
                    records += [chain, Graded(problem.key, chain.hash, grade)]
            ledger.add(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--problems", type=int, nargs="+", default=[10_000, 100_000])
    args = parser.parse_args()
    print("| Problems | Records (GB) | Read and report (s) | Resume (s) | Resume with --data (s) | Peak (GB) |")
    print("|---|---|---|---|---|---|")
    for problems in args.problems:
        with tempfile.TemporaryDirectory() as folder:
            source, run = Path(folder, "yards.jsonl"), Path(folder, "run")
            with ProcessPoolExecutor(1) as planter:  # a command's peak would count this process's memory
                planter.submit(plant_run, args.model, source, run, problems).result()
            size = sum(shard.stat().st_size for shard in run.glob("*/*.jsonl")) / 1e9
            # The first command stands for the end of the run that made the chains.
            taken = [measure("run", "--out", run, "--probes=0", *flags) for flags in ((), (), ("--data", source))]
        times = " | ".join(f"{seconds:.1f}" for seconds, _ in taken)
        print(f"| {problems:,} | {size:.2f} | {times} | {max(peak for _, peak in taken):.2f} |", flush=True)


if __name__ == "__main__":
    main()
