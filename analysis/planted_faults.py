"""Precision and recall on faults planted in real problem sets: python analysis/planted_faults.py FILE...

The problems are real. The copies are made by rule, and the models' answers are simulated.
"""

import argparse
import json
import logging
import random
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

import graft
from graft.messages import with_options
from graft.problems.duplicates import duplicate_of, found_in
from graft.records import Problem
from graft.rewrites.names import GENDER

PLANTED = 100  # of each kind, in each set
MODELS, SAMPLES, PROBLEMS = 3, 4, 300
WRONG_GOLDS = 0.1
SYNONYMS = {
    **{"buys": "purchases", "bought": "purchased", "needs": "requires", "wants": "would like", "each": "every"},
    **{"gets": "receives", "made": "produced", "makes": "produces", "has": "owns", "had": "owned", "gave": "handed"},
    **{"Find": "Determine", "Compute": "Calculate", "What is": "Work out", "How many": "What number of"},
    **{"the following": "these", "such that": "for which", "If": "Supposing that", "uses": "employs"},
}
WRAPPERS = (
    "{}\n\nPlease reason step by step, and put your final answer within \\boxed{{}}.",
    "You are a careful tutor. Help with this exercise in at most 300 words.\n\n{}\n\nBe concise.",
    "<|im_start|>system\nBe helpful.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
)
Change = Callable[[Problem, random.Random], Problem]


def _asking(problem: Problem, question: str) -> Problem:
    return replace(problem, question=question)


def respelt(problem: Problem, rng: random.Random) -> Problem:
    text = problem.question.replace("\\frac", "\\dfrac").replace("'", "’").replace(" ", rng.choice(["  ", "\u00a0"]))
    return _asking(problem, text.lower())


def wrapped(problem: Problem, rng: random.Random) -> Problem:
    return replace(problem, question=rng.choice(WRAPPERS).format(with_options(problem)), options=None)


def mistyped(problem: Problem, rng: random.Random) -> Problem:
    words = re.findall(r"(?<= )[a-z]{5,}\b", problem.question)
    text = problem.question
    for word in rng.sample(words, min(2, len(words))):
        at = rng.randrange(1, len(word) - 1)
        text = text.replace(word, word[:at] + rng.choice(["", "e", word[at] * 2]) + word[at + 1 :], 1)
    return _asking(problem, text)


def reworded(problem: Problem, rng: random.Random) -> Problem:
    """Synonyms, another name for the first person, and a new opening."""
    text = re.sub(rf"\b(?:{'|'.join(SYNONYMS)})\b", lambda word: SYNONYMS[word[0]], problem.question)
    names = [word for word in re.findall(r"\b[A-Z][a-z]+\b", text) if word in GENDER]
    if names:
        text = re.sub(rf"\b{names[0]}\b", rng.choice(["Imani", "Tobias", "Yuki"]), text)
    return _asking(problem, rng.choice(["Consider this: ", "Here, ", ""]) + text)


def other_number(problem: Problem, rng: random.Random) -> Problem:
    """The gold stays, so only the text can tell it apart."""
    if not (numbers := list(re.finditer(r"\d+", problem.question))):
        return problem
    number = rng.choice(numbers)
    new = rng.choice([str(int(number[0]) + 1), f"-{number[0]}", f"{number[0]}/7", "ninety-seven"])
    return _asking(problem, problem.question[: number.start()] + new + problem.question[number.end() :])


def other_question(problem: Problem, rng: random.Random) -> Problem:
    """The last question asks about something else that the story names. The gold stays here too."""
    story, _, question = problem.question.rpartition(". ")
    things = [word for word in re.findall(r"\d ([a-z]{4,}s)\b", story) if word not in question]
    if not things or re.search(r"\d", question):
        return problem
    return _asking(problem, f"{story}. How many {rng.choice(things)} were mentioned?")


COPIES: tuple[Change, ...] = (respelt, wrapped, mistyped, reworded)
DECOYS: tuple[Change, ...] = (other_number, other_question)


def duplicates_row(problems: Sequence[Problem], with_golds: bool) -> list[str]:
    """Each kind is planted in turn, and looked for among all the set's problems."""
    rng = random.Random(0)
    found, planted = {}, {}
    for change in (*COPIES, *DECOYS):
        changed = [(problem, change(problem, rng)) for problem in rng.sample(list(problems), len(problems))]
        copies = [copy for problem, copy in changed if copy.question != problem.question][:PLANTED]
        copies = [copy if with_golds else replace(copy, gold="", other_golds=None) for copy in copies]
        found[change], planted[change] = sum(found_in(copies, problems)), len(copies)
    right = sum(found[change] for change in COPIES)
    precision, recall = right / sum(found.values()), right / sum(planted[change] for change in COPIES)
    return [*(f"{found[change]}/{planted[change]}" for change in found), f"{precision:.1%}", f"{recall:.1%}"]


def _slip(problem: Problem, rng: random.Random) -> str:
    if problem.options:
        return rng.choice([letter for letter in ascii_uppercase[: len(problem.options)] if letter != problem.gold])
    return str(rng.randrange(100_000, 200_000))


def simulated_runs(problems: Sequence[Problem], shared: float, folder: Path) -> tuple[list[Path], set[str]]:
    """Returns a run for each model, and the ids of the wrong golds.

    Every problem has a chance of a right sample. Most of a model's misses are its one favourite slip, which with the
    chance `shared` is the slip that the problem invites from every model.
    """
    rng = random.Random(0)
    problems = rng.sample(list(problems), PROBLEMS)
    wrong_golds = {problem.id: _slip(problem, rng) for problem in problems[: int(WRONG_GOLDS * PROBLEMS)]}
    logs: list[list[str]] = [[] for _ in range(MODELS)]
    for problem in problems:
        rate, trap = rng.betavariate(0.7, 0.4), _slip(problem, rng)
        for log in logs:
            favourite = trap if rng.random() < shared else _slip(problem, rng)
            slips = (favourite if rng.random() < 0.7 else _slip(problem, rng) for _ in range(SAMPLES))
            answers = [problem.gold if rng.random() < rate else slip for slip in slips]
            row = {"id": problem.id, "question": problem.question, "options": problem.options}
            responses = [f"Try {n} gives \\boxed{{{answer}}}" for n, answer in enumerate(answers)]
            log.append(json.dumps(row | {"gold": wrong_golds.get(problem.id, problem.gold), "responses": responses}))
    runs = []
    for model, log in enumerate(logs):
        (source := folder / f"{model}.jsonl").write_text("\n".join(log))
        runs.append(graft.import_run(source, folder / str(model), model=f"model-{model}").path)
    return runs, set(wrong_golds)


def golds_row(problems: Sequence[Problem], shared: float) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        runs, wrong = simulated_runs(problems, shared, Path(folder))
        pooled, alone = graft.golds(runs)["suspects"], graft.golds(runs[0])["suspects"]
    cells = []
    for suspects in (alone, pooled, [suspect for suspect in pooled if suspect["models"] == MODELS]):
        hits = sum(suspect["problem_id"] in wrong for suspect in suspects)
        cells.append(f"{hits / max(len(suspects), 1):.0%}, {hits / len(wrong):.0%}")
    return cells


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--only", choices=["duplicates", "golds"])
    arguments = parser.parse_args()
    logging.getLogger("graft").setLevel(logging.ERROR)
    sets = {file.stem: graft.load_problems(file) for file in arguments.files}
    if arguments.only != "golds":
        _print_row("Set", "Golds", *(change.__name__ for change in (*COPIES, *DECOYS)), "Precision", "Recall")
        for name, problems in sets.items():
            for with_golds in (True, False):
                _print_row(name, "yes" if with_golds else "no", *duplicates_row(problems, with_golds))
        for name, problems in sets.items():
            pairs = [(it.id, first) for it, first in zip(problems, duplicate_of(problems), strict=True) if first]
            print(f"{name}, with nothing planted, has {len(pairs)} duplicates in {len(problems)}: {pairs}")
    if arguments.only != "duplicates":
        _print_row("Set", "Shared slips", "One model", f"{MODELS} models", "Where all agree")
        for name, problems in sets.items():
            for shared in (0.1, 0.5):
                _print_row(name, f"{shared:.0%}", *golds_row(problems, shared))


if __name__ == "__main__":
    main()
