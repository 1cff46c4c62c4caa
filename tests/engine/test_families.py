"""Hybrid, sink-attention, shared-cache and longrope models, and interventions other than the default."""

import random

import pytest
import torch

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.runner import Runner
from graft.models.taps import Tap
from tests.support.designs import graft_arm
from tests.support.models import (
    BOS,
    NEW_FAMILIES,
    assert_exact,
    assert_identical,
    decode,
    hooked_logits,
    random_prompts,
    tiny_model,
)

PROMPTS = random_prompts([37, 33, 2], opening=12)  # Phi's is past its switch, crosses it, and stays short of it


@pytest.mark.parametrize("kind", NEW_FAMILIES)
def test_exact_at_every_block_and_in_any_batch(kind, caplog):
    model, arms = tiny_model(kind), [GREEDY, SampleArm(0), *(graft_arm("avg", layer) for layer in range(4))]
    engine = build_engine(model, Decoding(6), range(4), BOS)
    assert isinstance(engine, FastEngine) and engine.setup.batch_invariant and "engine" not in caplog.text
    together = decode(engine, PROMPTS, arms)
    assert_exact(model, together, atol=5e-4)
    alone = FastEngine(engine.runner, engine.decoding, 1, engine.bos)
    alone.scheduler.chunk = 13
    assert_identical(decode(alone, PROMPTS[1:], arms[1:4]), together)


@pytest.mark.parametrize("kind", ["llama", "gpt2", *NEW_FAMILIES])
def test_no_bit_depends_on_the_batch_in_bfloat16(kind):
    model, arms = tiny_model(kind).bfloat16(), [GREEDY, SampleArm(0), parse_arm("avg@1")]
    engine = build_engine(model, Decoding(5), [1], BOS)
    assert isinstance(engine, FastEngine) and engine.setup.batch_invariant
    alone = FastEngine(engine.runner, engine.decoding, 1, engine.bos)
    assert_identical(decode(alone, PROMPTS[1:2], arms), decode(engine, PROMPTS, arms))


def test_a_rotary_switch_goes_to_the_general_engine_and_equals_an_uncached_pass(caplog):
    model, arms = tiny_model("phi3"), [GREEDY, SampleArm(0), parse_arm("avg@1")]
    engine = build_engine(model, Decoding(6), [1], BOS)
    assert isinstance(engine, GeneralEngine) and "rotary embedding" in caplog.text
    assert_exact(model, decode(engine, PROMPTS, arms))


def test_a_donor_has_the_states_from_either_side_of_a_rotary_switch():
    model, (text,) = tiny_model("phi3"), random_prompts([39])
    want = []
    for length in range(34, len(text) + 1):
        hooked_logits(model, list(text[:length]), 1, lambda _, states: want.append(states[-1].clone()))
    donor = GeneralEngine(model, [1], Decoding(6), 1, {}).donor(text, 34)
    torch.testing.assert_close(donor.states[Tap(1)][33:], torch.stack(want), atol=2e-4, rtol=0)


def test_phi_with_one_rotary_table_has_the_fast_engine():
    model = tiny_model("phi3", rope_parameters={"rope_type": "default"})
    engine = build_engine(model, Decoding(6), [1], BOS)
    assert isinstance(engine, FastEngine) and engine.setup.batch_invariant
    assert_exact(model, decode(engine, PROMPTS[1:], [GREEDY, parse_arm("avg@1")]))


@pytest.fixture(scope="module")
def restarting():
    runner, arms = (
        Runner(tiny_model("qwen3_5_text"), [1]),
        [GREEDY, SampleArm(0), SampleArm(1), parse_arm("avg@1")],
    )
    decoding = Decoding(7, frozenset(range(15)), temperature=0.3)
    return runner, decoding, arms, decode(FastEngine(runner, decoding, 64, {}), PROMPTS, arms)


@pytest.mark.parametrize("seed", range(3))
def test_scarce_slots_and_pages_and_a_failed_pass_change_nothing(restarting, seed, monkeypatch):
    (runner, decoding, arms, want), rng, passes = restarting, random.Random(seed), []
    engine = FastEngine(runner, decoding, 16, {}, rng.choice([128, 256]), [3, 5, 9][seed])
    forward, doomed = runner.forward, rng.randrange(2, 8)

    def failing(*args):
        passes.append(forward(*args))  # so the recurrent states have moved on
        if len(passes) == doomed:
            raise MemoryError
        return passes[-1]

    monkeypatch.setattr(runner, "forward", failing)
    free = engine.cache.free_pages, engine.cache.free_slots
    assert_identical(decode(engine, rng.sample(PROMPTS, 3), rng.sample(arms, 4)), want)
    for index in range(3):
        engine.release(str(index))
    assert (engine.cache.free_pages, engine.cache.free_slots) == free and not engine.scheduler.prefills
