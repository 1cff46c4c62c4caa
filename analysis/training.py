"""The early zeros of a real training run: python analysis/training.py ACCURACY.json.

The file is One-Shot-RLVR's (github.com/ypwang61/One-Shot-RLVR, Apache-2.0). It maps each problem's id to its accuracy
on 8 samples at each visit, and has no text. A visit's number, from 1, stands for its step.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graft
from graft.analyses.history.numbers import HistoryResults
from graft.analyses.history.words import early_zeros_section, findings
from graft.report.style import encode
from graft.tables.writing import write_table

ROOT = Path(__file__).parent.parent
SAMPLES = 8


def rows(accuracies: dict[str, list[float]]) -> Iterator[dict[str, Any]]:
    """Gives a row for each visit, with a placeholder for each text."""
    for problem, visits in accuracies.items():
        for step, accuracy in enumerate(visits, 1):
            right = round(accuracy * SAMPLES)
            yield {
                "id": problem,
                "prompt": f"Problem {problem}",
                "step": step,
                "responses": [f"Sample {sample}" for sample in range(SAMPLES)],
                "rewards": [1] * right + [0] * (SAMPLES - right),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accuracies", type=Path)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/training"), help="the run, which is made if it is absent"
    )
    parser.add_argument("--summary", type=Path, default=ROOT / "experiments/training/summary.json")
    parser.add_argument("--figure", type=Path, default=ROOT / "docs/figures/training-early-zeros.png")
    args = parser.parse_args()
    if not args.out.exists():
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch) / "one-shot-rlvr.jsonl"
            write_table(log, rows(json.loads(args.accuracies.read_text())))
            graft.import_run(log, args.out, steps="all", grades="source")
    summary = graft.open_run(args.out).typed_summary

    for file in (args.summary, args.figure):
        file.parent.mkdir(parents=True, exist_ok=True)
    args.summary.write_text(json.dumps(summary.of(HistoryResults).to_json()) + "\n")
    for section in early_zeros_section(summary):
        if figure := section.figure():
            args.figure.write_bytes(encode(figure, "png"))
    print(*findings(summary), sep="\n")


if __name__ == "__main__":
    main()
