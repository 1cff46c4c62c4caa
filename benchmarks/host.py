"""The host's time for a step of 1,024 rows, with the model taken out.

python -m benchmarks.host

Scheduling, paging, vectors, orders for the device and bookkeeping all run. Only the forward pass and the device's
sampler are replaced, by tokens drawn beforehand. Chains end and start all the time, as in a long run.
"""

import argparse
import time
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.workload import usual_arms
from graft.engine.base import Decoding
from graft.engine.bursts import BurstEngine
from graft.engine.fast import FastEngine
from graft.engine.runner import Runner

_VOCABULARY, _WIDTH, _LAYER = 300, 2048, 0  # with one end token, chains are about 300 tokens long


def hollow_runner(rows: int) -> Any:
    """Its vectors have a real model's width, and its cache is too thin for copying pages to count."""
    shape = {"hidden_size": _WIDTH, "intermediate_size": 8, "num_attention_heads": 1, "head_dim": 2}
    config = AutoConfig.for_model("llama", vocab_size=_VOCABULARY, num_hidden_layers=1, **shape)
    runner: Any = Runner(AutoModelForCausalLM.from_config(config), [_LAYER])
    logits, states = torch.randn(8 * rows, _VOCABULARY), torch.randn(8192, _WIDTH)

    def forward(cache: Any, packing: Any, tokens: Any, keep: Any, writes: Any, read: Any = None) -> Any:
        if read:
            read(runner.taps[0], states, states)
        first = int(torch.randint(7 * rows, ()))
        return logits[first : first + len(keep)]

    runner.forward = forward
    return runner


def milliseconds_a_step(kind: type[FastEngine], rows: int, steps: int) -> float:
    torch.manual_seed(0)
    engine: Any = kind(hollow_runner(rows), Decoding(1024, frozenset({0})), rows, {})
    engine.scheduler.chunk = 4096  # as on a GPU
    if kind is BurstEngine:
        drawn = iter(torch.randint(_VOCABULARY, (8 * steps, len(engine.stepper.picked))))
        engine.stepper.advance = lambda size: engine.stepper.picked.copy_(next(drawn))
    arms = usual_arms(_LAYER)
    prompts = enumerate(torch.randint(1, _VOCABULARY, (20 * steps + rows, 120)).tolist())

    def run(tokens: int) -> float:
        start, before = time.perf_counter(), engine.generated
        while engine.generated - before < tokens:
            while engine.hungry:
                index, prompt = next(prompts)
                engine.submit(str(index), tuple(prompt), arms)
                engine.release(str(index))
            engine.step()
        return 1e3 * (time.perf_counter() - start) * rows / (engine.generated - before)

    run(rows * steps)  # until the chains are of every age
    return run(rows * steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(f"| Engine | Host ms for a step of {args.rows:,} rows |\n| --- | --- |")
    for name, kind in (("Bursts (Triton's kernels)", BurstEngine), ("Single steps (torch's kernels)", FastEngine)):
        print(f"| {name} | {milliseconds_a_step(kind, args.rows, args.steps):.1f} |", flush=True)


if __name__ == "__main__":
    main()
