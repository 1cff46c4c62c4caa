"""Planted runs for the tests of the rows that trainers read."""

import graft
from tests.support.helpers import write_jsonl

BOXED = "Answer in \\boxed{}."
HASHES = 'Put the answer after "####".'
LINE = "End with Answer: $Answer."


def imported(folder, problems, **settings):
    """Each problem is its columns and its chains by arm, after a wrong sample."""
    rows = [
        {"id": f"p{i}", "question": f"Q{i}?", "gold": "5", **columns, "arm": arm}
        | (chain if isinstance(chain, dict) else {"text": chain, "stop": "eos"})
        for i, (columns, chains) in enumerate(problems)
        for arm, chain in {"sample:0": "\\boxed{-1}", **chains}.items()
    ]
    return graft.import_run(write_jsonl(folder / "math.jsonl", rows), out=folder / "run", k=1, **settings)
