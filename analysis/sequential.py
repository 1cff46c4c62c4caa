"""What --sequential would have saved on a full run: python analysis/sequential.py [RUN].

The plan is replayed over the recorded chains, so nothing is decoded. With no RUN it takes the demo. Twins are left out.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import graft
from graft.analyses.contents import Contents
from graft.arms.base import Arm
from graft.arms.needs import Task
from graft.arms.sample import SampleArm
from graft.pipeline.plan import Plan, settled_plan
from graft.problems import seeded_tenth
from graft.records import Problem


def replay(run: Contents, plan: Plan, problem: Problem) -> list[Arm]:
    """The arms that `plan` asks of a problem, when each goes as it was recorded."""
    recorded = run.ledger.results(problem.key)
    entries = run.ledger.current(problem.key)
    chains = {arm: run.ledger.chain(entries[arm]) for arm in run.design.read_arms if arm in entries}
    task = Task(problem, chains=chains)
    asked: list[Arm] = []
    while due := plan.lacking(task):
        for arm in due:
            if arm.name not in recorded:
                raise SystemExit(f"{run.path} lacks {arm.name} of {problem.id}. Finish it without --sequential.")
            task.results[arm.name] = recorded[arm.name]
        asked += due
    return asked


def cost(run: Contents, plan: Plan) -> Counter[str]:
    counts: Counter[str] = Counter()
    for problem in run.problems:
        if problem.key in run.ledger.skipped:
            continue
        for arm in replay(run, plan, problem):
            tokens = run.ledger.entries[problem.key][arm.name].length or 0
            counts.update(chains=1, tokens=tokens)
            if isinstance(arm, SampleArm) and arm.index < run.design.k:
                counts.update(first_k_chains=1, first_k_tokens=tokens)
    return counts


def measure(folder: Path) -> dict[str, dict[str, float]]:
    run = Contents(folder)
    plan = settled_plan(run.header, run.ledger)
    full = cost(run, replace(plan, tenth=None))
    sequential = cost(run, replace(plan, tenth=seeded_tenth(run.problems, run.study.seed)))
    return {
        name: {"full": total, "sequential": sequential[name], "saved": round(1 - sequential[name] / total, 3)}
        for name, total in full.items()
        if total
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, nargs="?")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().run or graft.demo(Path(scratch) / "demo", report=False).path
        print(json.dumps(measure(folder), indent=2))
