"""What the rule that ends loops would have saved and cost: python analysis/loops.py RUN.

RUN must have been decoded with --no-end-loops, so that each chain went on to its own end or to the cap.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import graft
from graft.arms.registry import parse_arm
from graft.backends.watching import cut
from graft.endings import Endings
from graft.engine.base import Finished
from graft.models.checkpoints import open_checkpoint
from graft.models.prompts import Prompter


def measure(folder: Path) -> Counter[str]:
    run = graft.open_run(folder)
    if run.settings["end_loops"]:
        raise SystemExit(f"{folder} ended its loops. Decode a run with --no-end-loops.")
    decode = Prompter(open_checkpoint(run.settings["model"]).tokenizer, "").decode
    counts: Counter[str] = Counter()
    for chain in run.table("chains").itertuples():
        whole = Finished(chain.problem_id, parse_arm(chain.arm), tuple(chain.tokens), chain.stop)
        ended, _ = cut(whole, chain.text, Endings(stop=()), decode, "")
        loops, right, at_cap = ended.stop == "loop", bool(chain.correct), chain.stop == "length"
        counts.update(
            chains=1,
            right=right,
            at_cap=at_cap,
            tokens=len(whole.tokens),
            ended=loops,
            ended_of_right=loops and right,
            ended_of_at_cap=loops and at_cap,
            tokens_saved=len(whole.tokens) - len(ended.tokens),
        )
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    print(json.dumps({name: int(count) for name, count in measure(parser.parse_args().run).items()}, indent=2))
