"""Grafts at any place and component, written out by hand on an uncached pass."""

import torch

from graft.records import seed_of
from tests.support.places import editing


def positions(at, prompt_length, length):
    kind, _, number = at.partition(":")
    if kind == "prompt":
        index = int(number) + (prompt_length if int(number) < 0 else 0)
        return [index] if 0 <= index < prompt_length else []
    first = prompt_length - 1 + int(number or 0)
    return list(range(first, length if kind == "every" else min(first + 1, length)))


def edit_of(graft, prompt, layer):
    """From the module's input, its output, and its mean output over the prompt."""

    def draw(name, h):
        return torch.randn(len(h), generator=torch.Generator().manual_seed(seed_of(0, list(prompt), name, layer)))

    return {
        "zero": lambda x, h, mean: 0 * h,
        "prev": lambda x, h, mean: x,
        "avg*0.5": lambda x, h, mean: (h + mean) / 2,
        "add:avg*-3": lambda x, h, mean: h - 3 * mean,
        "add:gaussian*2": lambda x, h, mean: h + 2 * h.norm() * draw("gaussian", h) / draw("gaussian", h).norm(),
    }[graft]


@torch.no_grad()
def by_hand(model, prompt, tokens, graft=None, layer=0, component="block", at="last", read=None):
    """The logits over `prompt` and `tokens`; or the outputs of the module `read`, a layer and a component."""
    ids, seen = [*prompt, *tokens], []

    def hook(entering, out):
        mean = out[: len(prompt)].mean(0)
        for position in positions(at, len(prompt), len(ids)) if graft else ():
            out[position] = edit_of(graft, prompt, layer)(entering[position], out[position], mean)

    def keep(_, out):
        seen.append(out.clone())

    with editing(model, layer, component, hook), editing(model, *(read or (0, "block")), keep):
        logits = model(torch.tensor([ids]), use_cache=False).logits[0]
    return seen[0] if read else logits


def is_greedy(model, prompt, tokens, *graft):
    return by_hand(model, prompt, tokens[:-1], *graft)[len(prompt) - 1 :].argmax(-1).tolist() == list(tokens)
