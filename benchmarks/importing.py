"""Time and peak memory of curating a large log, each beside a bare loop that only parses and grades it.

python -m benchmarks.importing [--problems 10000 100000] [--parts bare keep] [--steps 50] [--history-problems 1000]
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import graft
from benchmarks.commands import measure

SAMPLES = 8
BARE = "bare loop"
PARTS = ("bare", "report", "keep", "not-in", "duplicates")  # besides the import, which makes the run for them
ENDINGS = ("So the total is $\\boxed{%d}$.", "The answer is %d.", "That leaves %d crates in the yard.")
GOODS = ("crates", "barrels", "sacks", "pallets", "drums", "bales", "cartons", "tins")
DEEDS = ("receives", "ships", "loses", "buys", "sells", "stores", "lends", "returns")


def problem_of(index: int) -> tuple[str, int, float]:
    """Its question, its gold and how often it is solved. A fifth of the problems never are."""
    rng = random.Random(index)
    days = (f"On day {day} it {rng.choice(DEEDS)} {rng.randrange(100)} {rng.choice(GOODS)}." for day in range(1, 7))
    question = f"Yard {index} starts out empty. {' '.join(days)} How much does it hold at the end?"
    return question, rng.randrange(10_000), max(rng.random() * 1.25 - 0.25, 0)


def write_rollouts(path: Path, problems: Iterable[int], step: int = 1) -> None:
    """Writes a verl dump with chains of about 1 KB."""
    rng = random.Random(step)
    with path.open("w") as file:
        for question, gold, skill in map(problem_of, problems):
            for _ in range(SAMPLES):
                numbers = (rng.randrange(1000) for _ in range(16))
                work = "".join(f"Next we add the {n} crates of that day to the running total.\n" for n in numbers)
                answer = gold if rng.random() < skill else gold + rng.randrange(1, 50)
                row = {"input": f"user\n{question}\nassistant\n", "output": work + rng.choice(ENDINGS) % answer}
                file.write(json.dumps({**row, "gts": str(gold), "score": float(answer == gold), "step": step}) + "\n")


def write_problems(path: Path, problems: Iterable[int]) -> None:
    with path.open("w") as file:
        for question, gold, _ in map(problem_of, problems):
            file.write(json.dumps({"question": question, "gold": str(gold)}) + "\n")


def bare_loop(path: Path) -> float:
    """The seconds that it takes to parse each row and grade its chain, with no start-up."""
    graft.grade("So it is $\\boxed{1}$.", "1")
    start = time.perf_counter()
    with path.open() as file:
        for row in map(json.loads, file):
            graft.grade(row["output"], row["gts"])
    return time.perf_counter() - start


def measure_commands(problems: int, parts: Collection[str], folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each command's name, seconds and peak gigabytes, as soon as it ends."""
    log, tests, run = folder / "1.jsonl", folder / "tests.jsonl", folder / "run"
    write_rollouts(log, range(problems))
    write_problems(tests, range(0, problems, 10))
    keep = ("export", run, "--what", "keep", "--where", "verdict != 'unsolved'", "--to", folder / "kept.jsonl")
    every_problem = ("export", run, "--what", "problems", "--to", folder / "all.jsonl")
    commands = {
        "report": ("`report` again", ("report", run)),
        "keep": ("`keep`", keep),
        "not-in": ("`keep --not-in`, a tenth as many", (*keep, "--not-in", tests)),
        "duplicates": ("`problems`, with `duplicate_of`", every_problem),
    }
    if "bare" in parts:
        yield BARE, bare_loop(log), 0
    yield "`import`, with its report", *measure("import", log, "--out", run)
    for part, (name, arguments) in commands.items():
        if part in parts:
            yield name, *measure(*arguments)


def print_sizes(sizes: list[int], parts: Collection[str]) -> None:
    print("| Problems | Command | Seconds | Over the bare loop | Over the size before | Peak (GB) |")
    print("|---|---|---|---|---|---|")
    latest: dict[str, float] = {}  # seconds, by command
    for problems in sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name, seconds, peak in measure_commands(problems, parts, Path(folder)):
                growth = f"{seconds / latest[name]:.1f}" if name in latest else ""
                latest[name] = seconds
                over_bare = f"{seconds / latest[BARE]:.2f}" if BARE in latest else ""
                memory = f"{peak:.2f}" if peak else ""
                print(f"| {problems:,} | {name} | {seconds:.1f} | {over_bare} | {growth} | {memory} |", flush=True)


def print_history(steps: int, problems: int) -> None:
    """Every step visits the same problems. Each file is removed once it is in, so none can be read again."""
    measured = []
    with tempfile.TemporaryDirectory() as folder:
        for step in range(1, steps + 1):
            log = Path(folder, f"{step}.jsonl")
            write_rollouts(log, range(problems), step)
            measured.append(measure("import", log, "--out", Path(folder, "run"), "--steps", "all"))
            log.unlink()
    seconds, peaks = zip(*measured, strict=True)
    some = max(steps // 10, 1)
    early, late = statistics.median(seconds[1 : 1 + some]), statistics.median(seconds[-some:])
    print("\n| Steps | Problems a step | An early addition (s) | A late one (s) | Late over early | Peak (GB) |")
    print("|---|---|---|---|---|---|")
    print(f"| {steps} | {problems:,} | {early:.1f} | {late:.1f} | {late / early:.2f} | {max(peaks):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="to measure besides the import")
    parser.add_argument("--steps", type=int, default=50, help="of the history; 0 leaves it out")
    parser.add_argument("--history-problems", type=int, default=1000)
    arguments = parser.parse_args()
    print_sizes(arguments.problems, arguments.parts)
    if arguments.steps > 1:
        print_history(arguments.steps, arguments.history_problems)


if __name__ == "__main__":
    main()
