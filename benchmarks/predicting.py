"""Time and peak memory of `graft predict`, which trains, scores and reports, at two sizes.

python -m benchmarks.predicting
"""

import argparse
import random
import string
import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from benchmarks.commands import measure
from graft.tables.writing import write_jsonl

TWINS, WORDS, VOCABULARY = 4, 40, 20_000


def rollouts(problems: int) -> Iterator[dict[str, Any]]:
    """Solved questions in words of Zipf's frequencies. The twins of those that say "unless" fail more often."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(VOCABULARY)]
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    for index in range(problems):
        frail = rng.random() < 0.3
        question = " ".join(
            [*rng.choices(words, cum_weights=weights, k=WORDS), "unless" if frail else "if", str(index)]
        )
        original = {"id": f"p{index}", "question": question, "gold": "5", "arm": "greedy", "text": "\\boxed{5}"}
        yield original
        yield original | {"arm": "sample:0", "text": f"\\boxed{{{rng.choice('5556')}}}"}
        for n in range(TWINS):
            twin = {"id": f"p{index}-{n}", "question": f"{question} ({n})", "twin_of": f"p{index}", "rewrite": "typos"}
            yield original | twin | {"text": f"\\boxed{{{4 if rng.random() < 0.1 + 0.4 * frail else 5}}}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, nargs="+", default=[10_000, 100_000])
    print("| Problems | Seconds | Peak (GB) |\n|---|---|---|")
    for problems in parser.parse_args().problems:
        with tempfile.TemporaryDirectory() as folder:
            source, run = Path(folder, "twins.jsonl"), Path(folder, "run")
            write_jsonl(source, rollouts(problems))
            measure("import", source, "--out", run)
            seconds, peak = measure("predict", run)
        print(f"| {problems:,} | {seconds:.0f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
