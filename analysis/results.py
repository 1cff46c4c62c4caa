"""The results page's figures, from the committed summaries; with --runs, first those summaries from runs.

python analysis/results.py --runs runs/small
python analysis/results.py --run blind-spot-svamp=FOLDER

A run that was cut short is summarised by its finished seeded prefix, which is a random sample of its problems.
"""

import argparse
import json
from itertools import takewhile
from pathlib import Path
from typing import Any

from graft.analyses.base import Summary
from graft.analyses.contents import Contents
from graft.analyses.presenting import sections
from graft.analyses.repeating import shown_settings
from graft.pipeline.plan import settled_plan
from graft.pipeline.work import is_unfinished, work_of
from graft.report.style import encode
from graft.store.ledger import Ledger

ROOT = Path(__file__).parent.parent
FIGURES = {
    "svamp": ("recovery", "spending", "divergence"),
    "sweep": ("places",),
    "fragility": ("ccd", "predictor"),
    "robustness": ("robustness",),
    "direction": ("direction", "steering"),
    "blind-spot-svamp": ("recovery",),
    "blind-spot-gsm8k": ("recovery",),
}


def shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def finished_prefix(run: Contents) -> Contents:
    """The problems before the first unfinished one, in seeded order. Later ones that are done are the easier ones."""
    plan = settled_plan(run.header, run.ledger)
    work = work_of(run.study, run.problems, run.twins)
    unfinished = {problem.twin_of or problem.id for problem in work if is_unfinished(run.ledger, plan, problem)}
    if not unfinished:
        return run
    done = {problem.key for problem in takewhile(lambda problem: problem.id not in unfinished, work)}
    if not done:
        raise SystemExit(f"{run.path} has not finished its first problem. Resume it.")
    problems = [problem for problem in run.ledger.problems.values() if problem.key in done]
    prefix = Contents(run.path, Ledger(run.path, problems, run.header.rules, run.study.max_new_tokens))
    prefix.tenth = run.tenth  # a tenth of the prefix alone would be filled up to ten with other problems
    return prefix


def summarise(folder: Path) -> str:
    """JSON with a line for each key, and no problem's text or local path."""
    run = Contents(folder)
    settings = shown_settings(run.header)
    summary = shortened(finished_prefix(run).summary.to_json())
    summary |= {"model": settings["model"], "data": settings["data"], "settings": settings}
    lines = (f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in summary.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path, help="the folder that holds a run for each study")
    parser.add_argument("--run", action="append", default=[], metavar="STUDY=FOLDER", help="one study's run")
    parser.add_argument("--summaries", type=Path, default=ROOT / "experiments/results")
    parser.add_argument("--figures", type=Path, default=ROOT / "docs/figures")
    args = parser.parse_args()
    runs = {study: args.runs / study for study in FIGURES if args.runs and (args.runs / study).exists()}
    for study, _, location in (given.partition("=") for given in args.run):
        if study not in FIGURES or not location:
            parser.error(f"--run takes STUDY=FOLDER, where STUDY is one of {', '.join(FIGURES)}")
        runs[study] = Path(location)
    for folder in (args.summaries, args.figures):
        folder.mkdir(parents=True, exist_ok=True)
    for study, names in FIGURES.items():
        file = args.summaries / f"{study}.json"
        if study in runs:
            file.write_text(summarise(runs[study]))
        if not file.exists():
            continue
        summary = Summary.from_json(json.loads(file.read_text()))
        for section in sections(summary):
            if section.name in names and (figure := section.figure()):
                (args.figures / f"{study}-{section.name}.png").write_bytes(encode(figure, "png"))
                print(f"{study}: {section.reading}")


if __name__ == "__main__":
    main()
