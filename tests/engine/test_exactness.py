"""Both engines against a plain, uncached, unbatched forward pass."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from graft.arms.branch import BranchArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm
from graft.edits import DEFAULT_GRAFTS
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.kernels.suite import fused_suite
from graft.engine.runner import Runner
from graft.models.anatomy import bos_states
from tests.support.designs import graft_arm
from tests.support.models import ARCHITECTURES, BOS, GENERAL, SMOL, assert_exact, decode, random_prompts, tiny_model

LAYER = 1  # two blocks follow
PROMPTS = random_prompts([70, 33, 20], opening=12)
DECODING = Decoding(max_new_tokens=9, end_tokens=frozenset(range(10)))


def arms_at(layer):
    grafts = [*DEFAULT_GRAFTS, "avg-nosink", "avg*0.5", "identity"]
    return [GREEDY, BranchArm(3), SampleArm(0), *(graft_arm(g, layer) for g in grafts)]


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_default_engine(kind, caplog):
    model = tiny_model(kind)
    engine = build_engine(model, DECODING, [LAYER], BOS)
    assert isinstance(engine, GeneralEngine if kind in GENERAL else FastEngine)
    assert ("general engine" in caplog.text) == (kind in GENERAL)
    assert_exact(model, decode(engine, PROMPTS[:2] if kind in GENERAL else PROMPTS, arms_at(LAYER)))


@pytest.mark.parametrize("kind", ["mistral", "gemma2", "gpt2", "qwen3_5_text", "phi3", "gemma4_text"])
def test_general_engine_in_batches(kind):
    model = tiny_model(kind)
    engine = GeneralEngine(model, [LAYER], DECODING, 8, bos_states(model, BOS, [LAYER]))
    assert_exact(model, decode(engine, PROMPTS[1:], arms_at(LAYER)))


@pytest.mark.parametrize("kind", ["qwen2", "gemma2", "gpt2", "gpt_oss", "gemma4_text"])
def test_accelerator_kernel(kind):
    model = tiny_model(kind)
    engine = FastEngine(Runner(model, [LAYER], fused_suite), DECODING, 16, bos_states(model, BOS, [LAYER]))
    assert_exact(model, decode(engine, PROMPTS, arms_at(LAYER)))


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_shortest_prompts_and_no_bos_token(kind):
    model = tiny_model(kind)
    arms = [GREEDY, *(graft_arm(g, layer) for g in ("bos", "avg") for layer in (0, 1))]
    chains = decode(build_engine(model, DECODING, [0, 1], None), random_prompts([1, 2, 5]), arms)
    assert_exact(model, chains, bos=None)


def test_smollm():
    model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    prompts = [
        tuple(tokenizer.apply_chat_template([{"role": "user", "content": q}], add_generation_prompt=True).input_ids)
        for q in ("What is 6 times 7?", "Ida has 12 plums and eats 5. How many are left?")
    ]
    engine = build_engine(model, Decoding(5, frozenset({2})), [26], tokenizer.bos_token_id)
    assert isinstance(engine, FastEngine)
    arms = [GREEDY, BranchArm(3), SampleArm(0), graft_arm("bos", 26), graft_arm("avg*0.5", 26)]
    together = decode(engine, prompts, arms)
    assert_exact(model, together, tokenizer.bos_token_id, atol=2e-3)

    alone = FastEngine(engine.runner, engine.decoding, 1, engine.bos)
    for key, (_, logits) in decode(alone, prompts[1:], arms[2:4]).items():
        assert torch.equal(logits, together[key][1])


def test_the_comparison_notices_a_graft_left_out_of_the_cache():
    """Sabotage: after the grafted step, give the chain the clean keys and values of that position."""
    model, prompt, arm = tiny_model(), PROMPTS[0], graft_arm("zero", LAYER)
    engine = build_engine(model, Decoding(6), [LAYER])
    logits = []
    engine.observer = lambda _, seen, row: logits.append(row.clone()) if seen == arm else None
    engine.submit("p", prompt, [GREEDY, arm])
    while not logits:
        engine.step()
    clean, grafted = (row.table.pages[-1] for row in engine.scheduler.running)
    for pool in (pool for layer in engine.cache.layers for pool in layer):
        pool[:, grafted] = pool[:, clean]
    tokens = next(chain.tokens for chain in engine.drain() if chain.arm == arm)

    assert_exact(model, {(prompt, arm): (tokens[:1], logits[0][None])})
    with pytest.raises(AssertionError, match="not close"):
        assert_exact(model, {(prompt, arm): (tokens, torch.stack(logits))})


def test_a_model_that_the_fast_path_gets_wrong_is_caught_at_load(caplog):
    model = tiny_model()
    # Stands for an architecture that computes something else under custom attention.
    model.model.layers[0].mlp.register_forward_hook(
        lambda _, args, out: out + 1.0 if model.config._attn_implementation != _.config._attn_implementation else out
    )
    assert isinstance(build_engine(model, DECODING), GeneralEngine)
    assert "differ from a plain forward pass" in caplog.text


def test_the_callers_model_is_untouched():
    model = tiny_model().train()
    modules = [type(module) for module in model.modules()]
    decode(build_engine(model, DECODING, [LAYER], BOS), PROMPTS[:1], arms_at(LAYER))
    assert [type(module) for module in model.modules()] == modules
    assert model.training and model.config._attn_implementation == "eager"
    assert not any(module._forward_hooks for module in model.modules())
