"""Every place, component and operation, against a hook."""

from dataclasses import replace

import pytest
import torch

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.engine.base import Decoding
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.runner import Runner
from graft.vectors.surroundings import Surroundings
from tests.support.models import ARCHITECTURES, GENERAL, assert_identical, decode, random_prompts, tiny_model
from tests.support.places import assert_hooked, expected_logits, forward, some_arms, taps_of


def engine_for(model, arms, batch_size=64, cap=7, general=False, **cache):
    if general or model.config.model_type in GENERAL:
        return GeneralEngine(model, taps_of(arms), Decoding(cap), batch_size, {})
    return FastEngine(Runner(model, taps_of(arms)), Decoding(cap), batch_size, {}, **{"cache_tokens": 8192} | cache)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_each_family_equals_a_hook(kind):
    components = ["block"] if kind == "gemma3n_text" else ["block", "attn", "mlp"]
    model, arms = tiny_model(kind), [GREEDY, *some_arms([1] if kind == "lfm2" else [0, 1, 1, 2], 1, components)]
    assert_hooked(model, decode(engine_for(model, arms), random_prompts([33]), arms))


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_no_bit_depends_on_the_batch_or_on_what_is_left_to_run(kind):
    model, arms, prompts = tiny_model(kind), [GREEDY, *some_arms([0, 1])], random_prompts([34, 5], opening=4)
    whole = decode(engine_for(model, arms), prompts, arms)
    cramped = engine_for(model, arms, 5, cache_tokens=192)
    cramped.scheduler.chunk = 11
    assert_identical(decode(cramped, prompts[::-1], arms), whole)
    assert_identical(decode(engine_for(model, arms, 1), prompts[1:], arms[1::2]), whole)


@pytest.mark.parametrize("general", [False, True])
def test_a_place_that_is_not_there_is_not_applied(general):
    absent, present = ["prompt:6", "prompt:-7", "step:7"], ["prompt:5", "prompt:-6", "step:6"]
    arms = [GREEDY, *(parse_arm(f"zero@1/{place}") for place in absent + present)]
    engine = engine_for(tiny_model(), arms, general=general)
    engine.submit("p", random_prompts([6])[0], arms)
    chains = {chain.arm: chain for chain in engine.drain()}
    assert [chains[arm].applied for arm in arms[1:]] == [False] * 3 + [True] * 3
    assert {chains[arm].tokens for arm in arms[:4]} == {chains[GREEDY].tokens}


def test_a_late_graft_forks_from_greedys_cache():
    arms = [GREEDY, *(parse_arm(f"{name}@1/step:40") for name in ("zero", "shuf", "noise"))]
    engine = engine_for(tiny_model(), arms, cap=50)
    decode(engine, random_prompts([20]), arms)
    assert engine.computed <= 20 + 50 + 3 * 10


@pytest.mark.parametrize(("kind", "general"), [("llama", False), ("phi3", True), ("llama", True)])
def test_a_chain_goes_on_from_its_opening(kind, general):
    model, opening = tiny_model(kind), (9, 8, 7)
    names = ["greedy", "zero@1/step:3", "shuf@1.mlp/step:1", "zero@1/step:5", "prev@1/every", "zero@1/prompt:2"]
    arms = [replace(parse_arm(name), opening=opening) for name in names]
    assert_hooked(model, decode(engine_for(model, arms, general=general), random_prompts([32]), arms))


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text", "lfm2"])
def test_a_donor_lends_its_state_at_the_same_place(kind):
    model, (prompt, text) = tiny_model(kind), random_prompts([9, 16])  # the donor has 13 tokens, and a chain of 3
    starts = {"last": 12, "prompt:2": 2, "prompt:-3": 10, "step:2": 14, "every": 12, "step:4": 16}
    arms = [parse_arm(f"other*0.5@1.mlp/{place}") for place in starts]
    engine, theirs, seen = engine_for(model, arms), [], {}
    forward(model, text, arms[0], lambda _, made: theirs.extend(made.clone()))
    engine.observer = lambda _, arm, row: seen.setdefault(arm, []).append(row.clone())
    engine.submit("p", prompt, arms, Surroundings(donors={"other": engine.donor(text, 13)}))
    for chain in engine.drain():
        shift = starts[chain.arm.edit.place.name] - chain.arm.edit.place.positions(len(prompt))[0]
        want = expected_logits(
            model, prompt, chain.tokens, chain.arm, lambda at, s=shift: [*theirs, *[None] * 9][at + s]
        )
        torch.testing.assert_close(torch.stack(seen[chain.arm]), want, atol=3e-4, rtol=0)
        assert chain.applied == (chain.arm.edit.place.name != "step:4")
