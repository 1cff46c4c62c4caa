"""Hybrid, sink-attention, shared-cache and longrope models, and interventions other than the default."""

import random

import pytest
import torch

from graft.design import GREEDY
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.fast import FastEngine
from graft.engine.interventions import Intervention, Place, Tap
from graft.engine.runner import Runner
from graft.records import Arm
from tests.models import BOS, NEW_FAMILIES, assert_exact, assert_identical, decode, random_prompts, tiny_model

PROMPTS = random_prompts([37, 33, 2], opening=12)  # Phi's is past its switch, crosses it, and stays short of it


@pytest.mark.parametrize("kind", NEW_FAMILIES)
def test_exact_at_every_block_and_in_any_batch(kind, caplog):
    model, arms = tiny_model(kind), [GREEDY, Arm("sample"), *(Arm.of_graft("avg", layer) for layer in range(4))]
    engine = build_engine(model, Decoding(6), range(4), BOS)
    assert isinstance(engine, FastEngine) and engine.setup.batch_invariant and "engine" not in caplog.text
    together = decode(engine, PROMPTS, arms)
    assert_exact(model, together, atol=5e-4)
    alone = FastEngine(engine.runner, engine.decoding, 1, engine.bos)
    alone.scheduler.chunk = 13
    assert_identical(decode(alone, PROMPTS[1:], arms[1:4]), together)


@pytest.mark.parametrize("kind", ["llama", "gpt2", *NEW_FAMILIES])
def test_no_bit_depends_on_the_batch_in_bfloat16(kind):
    model, arms = tiny_model(kind).bfloat16(), [GREEDY, Arm("sample"), Arm.parse("avg@1")]
    engine = build_engine(model, Decoding(5), [1], BOS)
    assert isinstance(engine, FastEngine) and engine.setup.batch_invariant
    alone = FastEngine(engine.runner, engine.decoding, 1, engine.bos)
    assert_identical(decode(alone, PROMPTS[1:2], arms), decode(engine, PROMPTS, arms))


@pytest.fixture(scope="module", params=["qwen3_5_text", "phi3"])
def restarting(request):
    runner, arms = Runner(tiny_model(request.param), [1]), [GREEDY, Arm("sample"), Arm("sample", 1), Arm.parse("avg@1")]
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


@pytest.mark.parametrize(
    ("graft", "module", "where"),
    [
        (Intervention("avg", 1, "add", 2.0, "mlp", Place("every")), "mlp", slice(8, None)),
        (Intervention("avg", 1, "replace", 0.5, "attn", Place("step", 2)), "self_attn", slice(10, 11)),
        (Intervention("avg", 1, "add", -1.0, "block", Place("prompt", -1)), "", slice(8, 9)),
    ],
)
def test_any_intervention_is_the_same_masked_write(graft, module, where, monkeypatch):
    model, (prompt,), arm = tiny_model(), random_prompts([9]), Arm.parse("avg@1")
    monkeypatch.setattr(Intervention, "of", lambda asked: graft if asked == arm else None)
    engine = FastEngine(Runner(model, [Tap(1, graft.component)]), Decoding(6), 4, {})
    tokens, logits = decode(engine, [prompt], [GREEDY, arm])[prompt, arm]

    def edit(_, __, output):
        states = (output[0] if isinstance(output, tuple) else output)[0]
        vector = states[:9].mean(0)
        states[where] += graft.strength * (vector if graft.operation == "add" else vector - states[where])

    model.model.layers[1].get_submodule(module).register_forward_hook(edit)
    with torch.no_grad():
        torch.testing.assert_close(logits, model(torch.tensor([prompt + tokens[:-1]])).logits[0, 8:], atol=2e-4, rtol=0)
