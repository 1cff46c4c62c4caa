"""A whole patching map, against a loop of TransformerLens's hooked forward passes.

python -m benchmarks.patching
python -m benchmarks.patching --over head --cells 0   # the loop does every cell too

The loop is a careful one. It reads the donor once, scores the answer's positions alone, and skips the positions
before the prompts differ. Its passes all cost the same, so by default a seeded sample of them is timed and scaled.
"""

import argparse
import random
import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graft.models.checkpoints import open_checkpoint
from graft.models.hardware import choose_dtype
from graft.models.prompts import Prompter
from graft.models.tokens import Prompt
from graft.pipeline.patching import cued
from graft.probes.alignment import shared_opening
from graft.probes.patching import patch_map
from graft.records import Problem

# They differ from their first word on, so neither side is spared any of the question.
QUESTION = "{} has 7 pens and buys 5 more. How many pens is that?"
NAMES, GOLD = ("Anna", "Maria"), "12"
Cell = tuple[int, int]  # a block, and a position or head


class LensLoop:
    def __init__(self, bridge: Any, recipient: Prompt, donor: Prompt, answer: Prompt) -> None:
        self.bridge = bridge
        self.answer = answer
        device = next(bridge.parameters()).device
        self.recipient, self.donor = (
            torch.tensor([[*text, *answer[:-1]]], device=device) for text in (recipient, donor)
        )

    def score(self, ids: Tensor, hooks: Sequence[Any] = ()) -> float:
        count = len(self.answer)
        logits = self.bridge.run_with_hooks(ids, fwd_hooks=list(hooks), logits_to_keep=count, use_cache=False)
        return float(logits[0, -count:].float().log_softmax(-1)[list(range(count)), list(self.answer)].sum())

    @torch.no_grad()
    def changes(self, cells: Sequence[Cell], over: str) -> tuple[list[float], float]:
        """Return each cell's change, and the seconds that a cell took."""
        point = "blocks.{}.attn.hook_z" if over == "head" else "blocks.{}.hook_out"
        donated: dict[str, Tensor] = {}

        def keep(name: str) -> Any:
            return lambda states, hook: donated.update({name: states.clone()})

        def copy_in(name: str, column: int) -> Any:
            index = (0, slice(None), column) if over == "head" else (0, column)

            def edit(states: Tensor, hook: Any) -> Tensor:
                states[index] = donated[name][index]
                return states

            return edit

        names = {point.format(block) for block, _ in cells}
        self.score(self.donor, [(name, keep(name)) for name in names])
        clean = self.score(self.recipient)
        started = time.perf_counter()
        hooks = ((point.format(block), copy_in(point.format(block), column)) for block, column in cells)
        changes = [self.score(self.recipient, [hook]) - clean for hook in hooks]
        return changes, (time.perf_counter() - started) / len(cells)


def measure(name: str, device_name: str, overs: Sequence[str], sampled: int) -> dict[str, dict[str, float]]:
    checkpoint, device = open_checkpoint(name), torch.device(device_name)
    dtype = choose_dtype("auto", device)
    prompter = Prompter(checkpoint.tokenizer, "{question}")
    prompts = [prompter.encode(Problem(who, QUESTION.format(who), GOLD)) for who in NAMES]
    cue, answer = cued(prompter, prompts[0], GOLD)
    recipient, donor = ((*prompt, *cue) for prompt in prompts)
    if len(recipient) != len(donor):
        raise SystemExit(f"This tokenizer gives {NAMES[0]} and {NAMES[1]} different lengths.")
    model = checkpoint.load(device, dtype)
    # The bridge rewires the model that it is given, so it gets its own.
    bridge = TransformerBridge.boot_transformers(name, hf_model=checkpoint.load(device, dtype), dtype=dtype)
    loop = LensLoop(bridge, recipient, donor, answer)
    patch_map(model, recipient, recipient, answer, "position")  # warms up, and has nothing to patch

    results = {}
    for over in overs:
        started = time.perf_counter()
        ours = patch_map(model, recipient, donor, answer, over).changes
        seconds = time.perf_counter() - started
        first = shared_opening(recipient, donor) if over == "position" else 0
        cells = [(block, column) for block in range(len(ours)) for column in range(first, ours.shape[1])]
        chosen = random.Random(0).sample(cells, min(sampled or len(cells), len(cells)))
        theirs, each = loop.changes(chosen, over)
        results[over] = {
            "tokens": len(recipient) + len(answer) - 1,
            "cells": len(cells),
            "compared": len(chosen),
            "graft_seconds": seconds,
            "loop_seconds": each * len(cells),
            "largest_effect": max(map(abs, theirs)),
            "largest_gap": max(abs(float(ours[cell]) - change) for cell, change in zip(chosen, theirs, strict=True)),
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--over", nargs="+", choices=["position", "head"], default=["position", "head"])
    parser.add_argument("--cells", type=int, default=40, help="How many of the loop's passes to time; 0 for all.")
    args = parser.parse_args()
    print(f"{args.model} on {args.device}, with {torch.get_num_threads()} threads.")
    for over, found in measure(args.model, args.device, args.over, args.cells).items():
        print(
            f"By {over}, {found['cells']:,} cells on {found['tokens']} tokens: graft {found['graft_seconds']:.1f} s, "
            f"TransformerLens {found['loop_seconds']:.1f} s (from {found['compared']} passes), "
            f"{found['loop_seconds'] / found['graft_seconds']:.1f} times as fast. "
            f"They differ by at most {found['largest_gap']:.1e} nats, on effects up to {found['largest_effect']:.1e}."
        )


if __name__ == "__main__":
    main()
