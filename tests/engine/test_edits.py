"""Ablation, clamping, several blocks, heads, spans, named tokens and sampled grafts, against hooks written here."""

import re
from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine import reference
from graft.engine.base import Decoding
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.runner import Runner
from graft.errors import GraftError
from graft.models.anatomy import joint_of
from graft.models.taps import Tap
from graft.probes.states import StateReader
from graft.records import seed_of
from graft.vectors import definitions
from graft.vectors.saved import SavedVector
from graft.vectors.surroundings import Surroundings
from tests.support.models import assert_identical, decode, random_prompts, tiny_model
from tests.support.places import editing

CALM = torch.randn(48, generator=torch.Generator().manual_seed(5))
K = 3
NAMES = [
    "ablate:calm@0..3/every",
    "clamp:calm*-3@1..2/prompt:1..-2",
    "clamp:null-1:calm*2@0..1.attn/step:2",
    "add:null-0:calm*0.5@1..2/every",
    "ablate:avg*0.5@0..2/every",
    "avg@0..2",
    "avg*0.5@0..2.mlp/prompt:2..40",
    "shuf@0..1/prompt:-3..-1",
    "clamp:identity*4@0..1/every",
    "zero@1.head:3/every",
    "ablate:avg@0..2.head:2/prompt:0..-1",
    "avg@1.head:1",
    "zero@0..1/token:a",
    "ablate:calm@1..2/token:B%20",
    "zero@1/token:never",
    "clamp:calm*3@0..1/every#1",
    "zero@1/token:a#0",
]
ARMS = [GREEDY, *map(parse_arm, NAMES)]


@pytest.fixture(autouse=True)
def saved(monkeypatch):
    monkeypatch.setitem(definitions._VECTORS, "calm", SavedVector(CALM))
    monkeypatch.setitem(definitions._VECTORS, "flat", SavedVector(torch.zeros(48)))


def spell(tokens):
    return "".join(["a", "B", " ", "AB"][token % 4] for token in tokens)


def decoding(cap=7, **settings):
    return Decoding(cap, k=K, decode=spell, **settings)


def taps_of(arms):
    return [tap for arm in arms if arm.edit for tap in Tap.all_of(arm.edit)]


def engine_for(model, arms, general=False, batch_size=64, cache_tokens=8192):
    if general:
        return GeneralEngine(model, taps_of(arms), decoding(), batch_size, {})
    return FastEngine(Runner(model, taps_of(arms)), decoding(), batch_size, {}, cache_tokens)


def positions(place, prompt, tokens):
    last, end = len(prompt) - 1, len(prompt) + len(tokens) - 1
    kind, _, rest = place.replace("%20", " ").partition(":")
    if kind == "token":
        return [len(prompt) + i for i in range(len(tokens) - 1) if rest in spell(tokens[: i + 1])][:1]
    if kind == "prompt":
        first, final = (int(i) + len(prompt) * (int(i) < 0) for i in rest.split(".."))
        return [i for i in range(len(prompt)) if first <= i <= final]
    return list(range(last, end)) if kind == "every" else [last + int(rest or 0)]


@torch.no_grad()
def hooked(model, prompt, tokens, name):
    """The logits behind `tokens`, from the arm's name and the manual's formulas."""
    pattern = r"(?:(add|ablate|clamp):)?(?:null-(\d):)?(\w+)(?:\*(.+))?@(\d)(?:\.\.(\d))?(?:\.([\w:]+))?(?:/([^#]+))?"
    operation, null, vector, strength, first, last, component, place = re.match(pattern, name).groups()
    s = float(strength or 1)

    def change(layer, states):
        before = states.clone()
        for at in positions(place or "last", prompt, tokens):
            h = before[at]
            order = torch.randperm(len(h), generator=rng(seed_of(0, list(prompt), vector, layer)))
            mean = before[: len(prompt)].mean(0)
            v = {"calm": CALM, "avg": mean, "zero": 0 * h, "identity": h, "shuf": h[order]}[vector]
            if null:
                v = v.norm() * normalize(torch.randn(len(h), generator=rng(seed_of(0, "null", int(null)))), dim=0)
            u = normalize(v, dim=0)
            moves = {None: s * (v - h), "add": s * v, "ablate": -s * (h @ u) * u, "clamp": (s - h @ u) * u}
            states[at] = h + moves[operation]

    with ExitStack() as stack:
        for layer in range(int(first), int(last or first) + 1):
            if component and component.startswith("head"):
                stack.enter_context(on_head(model, layer, int(component[5:]), change))
            else:
                stack.enter_context(editing(model, layer, component, lambda _, made, i=layer: change(i, made)))
        return model(torch.tensor([[*prompt, *tokens[:-1]]]), use_cache=False).logits[0, len(prompt) - 1 :]


def rng(seed):
    return torch.Generator().manual_seed(seed)


def on_head(model, layer, head, change):
    is_gpt2 = model.config.model_type == "gpt2"
    projection = model.transformer.h[layer].attn.c_proj if is_gpt2 else model.model.layers[layer].self_attn.o_proj
    return projection.register_forward_pre_hook(
        lambda _, args: change(layer, args[0][0].unflatten(1, (4, -1))[:, head])
    )


def assert_hooked(model, chains, atol=5e-4):
    for (prompt, arm), (tokens, logits) in chains.items():
        if arm.edit:
            want = hooked(model, prompt, tokens, arm.stem)[len(arm.opening) :]
            torch.testing.assert_close(logits, want, atol=atol, rtol=0, msg=lambda text, a=arm: f"{a.name}: {text}")
            assert arm.sampled or list(tokens) == [*arm.opening, *want.argmax(-1).tolist()], arm.name


def headless(arms):
    return [arm for arm in arms if "head" not in arm.name]


# Llama's and Gemma's four query heads share two key heads, and are 16 wide in a stream of 48.
@pytest.mark.parametrize(
    ("kind", "general"),
    [("llama", False), ("llama", True), ("gemma2", False), ("gpt2", False), ("qwen3_5_text", False)],
)
def test_each_edit_equals_a_hook(kind, general):
    model, arms = tiny_model(kind), headless(ARMS) if kind == "qwen3_5_text" else ARMS
    chains = decode(engine_for(model, arms, general), random_prompts([34, 6]), arms)
    assert_hooked(model, chains)
    assert any(
        tokens != chains[prompt, GREEDY][0] for (prompt, arm), (tokens, _) in chains.items() if "token" in arm.name
    )


def test_the_reference_pass_equals_a_hook():
    model, (prompt, tokens) = tiny_model(), random_prompts([9, 12])
    for arm in ARMS[1:]:
        got = reference.plain_logits(model, prompt, tokens, arm, 0, {}, spell)
        torch.testing.assert_close(got, hooked(model, prompt, tokens, arm.name), atol=5e-4, rtol=0)


def test_exported_states_carry_every_blocks_edit():
    model, (prompt, tokens) = tiny_model(), random_prompts([9, 12])
    for arm in ARMS[1::3]:
        edit = arm.edit.located(tokens, spell)
        states = StateReader(model, [edit], None, 0).read((*prompt, *tokens[:-1]), 9, [Tap(3)], edit)
        got = model.lm_head(model.model.norm(states[Tap(3)][8:]))
        torch.testing.assert_close(got, hooked(model, prompt, tokens, arm.name), atol=5e-4, rtol=0)


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_no_bit_depends_on_the_batch_or_on_preemption(kind):
    model, prompts = tiny_model(kind), random_prompts([30, 5], opening=4)
    arms = ARMS if kind == "llama" else headless(ARMS)[::2]
    whole = decode(engine_for(model, arms), prompts, arms)
    cramped = engine_for(model, arms, batch_size=6, cache_tokens=160)
    cramped.scheduler.chunk = 11
    cramped.scheduler._may_run_out = lambda room: False  # so that too many rows start
    assert_identical(decode(cramped, prompts[::-1], arms), whole)
    assert cramped.recomputed


@pytest.mark.parametrize("general", [False, True])
def test_a_token_is_found_in_an_opening_and_one_that_never_comes_is_not_applied(general):
    model, (prompt,) = tiny_model(), random_prompts([6])
    arms = [replace(parse_arm("zero@0..1/token:a"), opening=opening) for opening in [(9, 8, 7), (9, 9, 8)]]
    assert_hooked(model, decode(engine_for(model, arms, general), [prompt], arms))
    engine = engine_for(model, arms, general)
    engine.submit("p", prompt, [parse_arm("zero@1/token:never"), *arms])
    assert {chain.arm.edit.place.text: chain.applied for chain in engine.drain()} == {"never": False, "a": True}


def test_a_sampled_graft_has_its_resamples_draws():
    arms = [SampleArm(K + 2), *map(parse_arm, ["identity@1#2", "identity@1#1", "zero@1/step:3#2"])]
    chains = decode(engine_for(tiny_model(), arms), random_prompts([6]), arms)
    resample, same, other, late = (next(t for (_, a), (t, _) in chains.items() if a == arm) for arm in arms)
    assert same == resample != other
    assert late[:3] == resample[:3] and late != resample


def test_a_donors_span_is_aligned_where_it_counts_from_and_its_token_is_its_own():
    model, (text,) = tiny_model(), random_prompts([12])
    edits = {place: parse_arm(f"other@1/{place}").edit for place in ("prompt:1..-1", "prompt:-9..-2", "token:a")}
    token = edits["token:a"]
    donor = engine_for(model, [parse_arm("other@1")]).donor(text, 8)._replace(places=[token.place._replace(number=3)])
    around, states = Surroundings(donors={"other": donor}), donor.states[Tap(1)]
    assert around.positions(edits["prompt:1..-1"], 20) == range(1, 8)
    assert around.positions(edits["prompt:-9..-2"], 20) == range(12, 19)
    assert torch.equal(around.donated(edits["prompt:-9..-2"], 20, 18), states[6])
    assert torch.equal(around.donated(token.located([9, 8], spell), 20, 21), states[10])


def test_a_zero_vector_and_a_missing_head_are_refused():
    arms = [parse_arm("ablate:flat@1..2/every")]
    with pytest.raises(GraftError, match="'flat' is zero at block 1"):
        decode(engine_for(tiny_model(), arms), random_prompts([4]), arms)
    with pytest.raises(GraftError, match="head:0 to head:3"):
        joint_of(tiny_model(), Tap(1, "head:4"))
    with pytest.raises(GraftError, match="no attention heads"):
        joint_of(tiny_model("qwen3_5_text"), Tap(0, "head:0"))


def test_graphs_carry_out_fixed_edits_with_no_host_and_wind_back_to_a_token(monkeypatch, quick_interpreter):
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("the real card cannot be pretended")
    from graft.engine.bursts import BurstEngine, triton_runner
    from tests.support.pretend_cuda import pretend_cuda

    def small():
        return tiny_model(num_hidden_layers=2, num_key_value_heads=1)

    fixed = ["ablate:calm@0..1/every", "clamp:avg*2@1.head:3/every", "clamp:calm*3@0..1/every#1", "zero@0..1/token:a"]
    arms, prompts = list(map(parse_arm, [*fixed, "ablate:avg@0..1/prompt:2..-1"])), random_prompts([6])
    settings, on_host = decoding(5, presence_penalty=2.0), []
    want = decode(FastEngine(Runner(small(), taps_of(arms)), settings, 8, {}, 1024), prompts, arms)
    write_on_host = Runner._write_on_host
    monkeypatch.setattr(Runner, "_write_on_host", lambda *args: on_host.append(args[2]) or write_on_host(*args))
    with pretend_cuda(monkeypatch) as cards:
        engine = BurstEngine(triton_runner(cards.place(small()), taps_of(arms), 8), settings, 8, {}, 1024)
        got = {key: (tokens, logits.cpu()) for key, (tokens, logits) in decode(engine, prompts, arms).items()}
    assert cards.replays and on_host == [Tap(1)]  # once, for the last arm's mean of edited states
    assert "a" in spell(got[prompts[0], arms[3]][0][:3])
    for key, (tokens, logits) in got.items():
        assert tokens == want[key][0]
        torch.testing.assert_close(logits, hooked(small(), prompts[0], tokens, key[1].name), atol=5e-4, rtol=0)
