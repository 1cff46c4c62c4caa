"""What `graft direction` holds in memory, and how fast it reads states.

python -m benchmarks.direction
python -m benchmarks.direction --statistics 2000 20000

The first reads a random model's states for more problems and for longer prompts, each in a process of its own. It sets
the growth of the peak beside the size of the last-token states and of whole prompts' states, and the time beside a loop
of hooked passes. The second times the statistics of one block, and finding siblings, on made-up problems.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from graft.analyses.direction.numbers import CrossValidation
from graft.analyses.direction.results import LabelContrast
from graft.problems.siblings import sibling_groups
from graft.records import Problem
from graft.store.states import StateStore

_BLOCKS, _WIDTH, _VOCABULARY = 16, 128, 1000
_LOOPED = 20  # prompts that the loop is timed on
_CONTRAST = LabelContrast(None, None, 0, 0, 0, 0, 0, 0)


class Reading(NamedTuple):
    growth: int  # of the peak, in bytes, from when the engine was ready
    speed: float  # over the loop's
    error: float  # the largest relative difference from the loop's states


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def read_states(problems: int, length: int) -> Reading:
    """A third of each prompt is an opening that they all share."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from graft.probes.last_token import LastTokenReader

    torch.manual_seed(0)
    sizes = {"hidden_size": _WIDTH, "intermediate_size": 2 * _WIDTH, "vocab_size": _VOCABULARY}
    config = LlamaConfig(num_hidden_layers=_BLOCKS, num_attention_heads=4, num_key_value_heads=1, **sizes)
    model = LlamaForCausalLM(config).eval()
    rng = np.random.default_rng(0)
    tokens = rng.integers(_VOCABULARY, size=(problems, length))
    tokens[:, : length // 3] = tokens[0, : length // 3]
    prompts = [tuple(row) for row in tokens.tolist()]
    keys = {prompt: str(row) for row, prompt in enumerate(prompts)}

    looped = []
    hook = model.model.layers[-1].register_forward_hook(lambda _, __, output: looped.append(output[0, -1].clone()))
    started = time.process_time()
    with torch.inference_mode():
        for prompt in prompts[:_LOOPED]:
            model.model(torch.tensor([prompt]), use_cache=False)
    loop_seconds = (time.process_time() - started) / _LOOPED * problems
    hook.remove()

    reader = LastTokenReader(model, length)
    before = psutil.Process().memory_info().rss
    with tempfile.TemporaryDirectory() as folder:
        store = StateStore(Path(folder))
        started = time.process_time()
        store.add((keys[prompt], states.numpy()) for prompt, states in reader.read(prompts))
        seconds = time.process_time() - started
        names = list(keys.values())
        noise = rng.normal(size=problems)
        validation = CrossValidation(rng.random(problems) < 0.5, np.arange(problems), 0, shuffles=199)
        validation.evaluate((store.block(block, names) for block in range(_BLOCKS)), noise, noise, _CONTRAST)
        last = store.block(_BLOCKS - 1, names[:_LOOPED])
    want = torch.stack(looped).numpy()
    return Reading(peak_bytes() - before, loop_seconds / seconds, float(abs(last - want).max() / abs(want).max()))


def time_statistics(problems: int, width: int) -> str:
    rng = np.random.default_rng(0)
    stories = rng.zipf(1.2, size=(problems // 2, 40)) % 20_000
    letters = str.maketrans("0123456789", "abcdefghij")
    texts = [" ".join(map(str, story)).translate(letters) for story in stories.tolist()]
    made_up = [Problem(str(row), f"{texts[row // 2]} {'ab'[row % 2]}", "") for row in range(len(texts) * 2)]
    before = peak_bytes()
    started = time.process_time()
    groups = sibling_groups(made_up)
    sibling_seconds = time.process_time() - started
    sibling_bytes = peak_bytes() - before

    states = rng.normal(size=(len(groups), width))
    validation = CrossValidation(rng.random(len(groups)) < 0.5, groups, 0)
    started = time.process_time()
    validation.evaluate([states], states[:, 0], states[:, 1], _CONTRAST)
    block_seconds = time.process_time() - started
    return f"| {problems:,} | {sibling_seconds:.1f} | {sibling_bytes / 1e6:.0f} | {block_seconds:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--length", type=int, default=60)
    parser.add_argument("--statistics", type=int, nargs="+", metavar="PROBLEMS")
    parser.add_argument("--width", type=int, default=960, help="Of the states that --statistics makes up.")
    args = parser.parse_args()
    fresh = {"max_workers": 1, "mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    with ProcessPoolExecutor(**fresh) as process:
        if args.statistics:
            print("| Problems | Siblings (CPU seconds) | Siblings (MB) | One block (CPU seconds) |\n|---|---|---|---|")
            for problems in args.statistics:
                print(process.submit(time_statistics, problems, args.width).result(), flush=True)
            return
        print("| Problems | Tokens | Last-token states (MB) | Whole prompts' | Peak's growth | Speed | Error |")
        print("|---|---|---|---|---|---|---|")
        sizes = [(args.problems, args.length), (4 * args.problems, args.length), (args.problems, 4 * args.length)]
        for problems, length in sizes:
            found = process.submit(read_states, problems, length).result()
            kept = 4 * _BLOCKS * problems * _WIDTH / 1e6
            memory = f"{kept:.1f} | {kept * length:.0f} | {found.growth / 1e6:.0f}"
            print(f"| {problems:,} | {length} | {memory} | {found.speed:.1f}× | {found.error:.0e} |", flush=True)


if __name__ == "__main__":
    main()
