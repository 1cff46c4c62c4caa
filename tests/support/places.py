"""Any graft as a hook on an uncached forward pass, written from the definitions and with none of the engine's code."""

from contextlib import contextmanager, nullcontext

import torch

from graft.arms.registry import parse_arm
from graft.models.taps import Tap
from graft.records import seed_of

PLACES = ["last", "prompt:0", "prompt:3", "prompt:-2", "prompt:90", "step:1", "step:4", "step:90", "every"]
GRAFTS = ["zero", "avg-rest*0.5", "add:noise*0.3", "shuf", "prev", "add:random:first*2", "add:gaussian*-0.5"]
# Read from transformers' source: the module whose output joins the stream, where that is not the component's own.
POST_NORMS = {"attn": "post_attention_layernorm", "mlp": "post_feedforward_layernorm"}
JOINING = {
    **dict.fromkeys(("gemma2", "gemma3_text", "gemma4_text", "olmo2"), POST_NORMS),
    "bloom": {"attn": "self_attention.dense", "mlp": "mlp.dense_4h_to_h"},
    "mpt": {"mlp": "ffn.down_proj"},
}
MODULES = {
    "attn": ("self_attn", "linear_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}


def some_arms(layers, every=1, components=("block", "attn", "mlp")):
    """Each place on each component. The grafts take turns, so that each meets most places."""
    spots = [(component, place) for component in components for place in PLACES]
    names = [f"{GRAFTS[i % len(GRAFTS)]}@{layers[i % len(layers)]}.{c}/{place}" for i, (c, place) in enumerate(spots)]
    return [parse_arm(name) for name in names[::every]]


def taps_of(arms):
    return [Tap.of(arm.edit) for arm in arms if arm.edit]


def positions(arm, prompt, length):
    last, (kind, _, number) = len(prompt) - 1, arm.edit.place.name.partition(":")
    if kind == "prompt":
        return [int(number) % len(prompt)] if -len(prompt) <= int(number) <= last else []
    return list(range(last, length)) if kind == "every" else [i for i in [last + int(number or 0)] if i < length]


@contextmanager
def editing(model, layer, component, edit):
    """Calls `edit` on the first row's inputs to the component and on what it adds, which it may change in place."""
    body = model.base_model
    block = next(getattr(body, name) for name in ("h", "layers", "blocks") if hasattr(body, name))[layer]
    module = next((getattr(block, name) for name in MODULES.get(component, ()) if hasattr(block, name)), block)
    path = JOINING.get(model.config.model_type, {}).get(component)
    multiplier, given = 1 if module is block else getattr(block, "residual_multiplier", 1), []

    def before(_, args, kwargs):
        given.append(args[0] if args else kwargs["hidden_states"])

    def after(_, __, output):
        made = output[0] if isinstance(output, tuple) else output
        made *= multiplier
        edit(*(states[0, 0] if states.ndim == 4 else states[0] for states in (given.pop(), made)))
        made /= multiplier

    joining = block.get_submodule(path) if path else module
    with module.register_forward_pre_hook(before, with_kwargs=True), joining.register_forward_hook(after):
        yield


@torch.no_grad()
def forward(model, ids, arm, edit):
    with editing(model, arm.edit.layer, arm.edit.component, edit) if arm.edit else nullcontext():
        return model(torch.tensor([list(ids)], device=model.device), use_cache=False).logits[0]


def expected_logits(model, prompt, tokens, arm, own=None):
    """`own` gives the vector at a position, or None for no change, where the arm's is not built in."""

    def rng(name):
        return torch.Generator().manual_seed(seed_of(0, list(prompt), name, arm.edit.layer))

    def direction(name, h):
        return torch.nn.functional.normalize(torch.randn(len(h), generator=rng(name)), dim=0).to(h)

    def edit(given, made):
        clean, name = made.clone(), arm.edit.vector.removeprefix("random:")
        for at in positions(arm, prompt, len(made)):
            h = clean[at]
            vectors = {
                "zero": 0 * h,
                "avg-rest": clean[[i for i in range(len(prompt)) if i != at]].mean(0),
                "noise": 1.9 * torch.randn(len(h), generator=rng(name)).to(h),
                "shuf": h[torch.randperm(len(h), generator=rng(name))],
                "prev": given[at],
                "first": clean[0],
                "gaussian": direction(name, h) * h.norm(),
            }
            if (v := own(at) if own else vectors[name]) is not None:
                v = v if name == arm.edit.vector else direction(arm.edit.vector, h) * v.norm()
                made[at] = h + arm.edit.strength * (v if arm.edit.operation == "add" else v - h)

    ids, last = [*prompt, *tokens[:-1]], len(prompt) - 1
    if model.config.model_type == "phi3":  # a position's logits depend on the length of the whole text
        return torch.stack([forward(model, ids[: i + 1], arm, edit)[i] for i in range(last, len(ids))])
    return forward(model, ids, arm, edit)[last:]


def assert_hooked(model, chains, atol=3e-4):
    for (prompt, arm), (tokens, logits) in chains.items():
        want = expected_logits(model, prompt, tokens, arm)[len(arm.opening) :]
        torch.testing.assert_close(logits, want, atol=atol, rtol=0, msg=lambda text, arm=arm: f"{arm.name}: {text}")
        assert list(tokens) == [*arm.opening, *want.argmax(-1).tolist()], arm.name
