"""Large vocabularies, long chains, spread-out models and accelerators."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.cache import PagedCache
from graft.engine.fast import FastEngine
from graft.engine.general import GeneralEngine
from graft.engine.reference import compare, tolerance
from graft.models.anatomy import bos_states
from tests.support.models import BOS, decode, plain_logits, random_prompts, tiny_model

ARMS = [GREEDY, SampleArm(0), parse_arm("avg@1"), parse_arm("gaussian@1")]


def assert_close(model, chains, atol=1e-3):
    for (prompt, arm), (tokens, logits) in chains.items():
        torch.testing.assert_close(logits, plain_logits(model, prompt, tokens, arm), atol=atol, rtol=0)


def test_a_vocabulary_of_150_000():
    model = tiny_model(vocab_size=150_000)
    assert_close(model, decode(build_engine(model, Decoding(4), [1]), random_prompts([9, 20]), ARMS))


def test_a_long_chain_that_ends_past_4096_tokens():
    model = tiny_model(num_hidden_layers=2, max_position_embeddings=8192)
    chains = decode(build_engine(model, Decoding(1100), [0]), random_prompts([3000]), [parse_arm("avg@0")])
    assert [len(tokens) for tokens, _ in chains.values()] == [1100]
    assert_close(model, chains)


def test_pages_in_use_do_not_grow_with_the_number_of_problems():
    def peak(problems):
        engine, prompts = build_engine(tiny_model(), Decoding(6), [1], batch_size=16), random_prompts([40] * problems)
        fewest = start = engine.cache.free_pages
        while prompts or engine.pending:
            while prompts and engine.hungry:
                engine.submit(str(len(prompts) - 1), prompts.pop(), ARMS)
                engine.release(str(len(prompts)))
            engine.step()
            fewest = min(fewest, engine.cache.free_pages)
        assert not engine.scheduler.prefills
        return start - fewest

    assert peak(100) <= 1.2 * peak(10)


def test_a_device_map(tmp_path):
    tiny_model().save_pretrained(tmp_path / "model")
    places = dict.fromkeys(("model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"), "cpu")
    places |= {f"model.layers.{i}": "disk" if i in (1, 2) else "cpu" for i in range(4)}
    spread = AutoModelForCausalLM.from_pretrained(
        tmp_path / "model", device_map=places, offload_folder=tmp_path / "off"
    )
    engine = build_engine(spread, Decoding(4), [1], BOS)
    assert isinstance(engine, FastEngine)
    assert_close(tiny_model(), decode(engine, random_prompts([9, 20]), ARMS))


@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.bfloat16), ("cuda", torch.float32), ("cuda", torch.bfloat16), ("mps", torch.float32)],
)
def test_devices(device, dtype):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    model = tiny_model("qwen2", initializer_range=0.05).to(device, dtype)
    engine = build_engine(model, Decoding(12), [1], BOS, batch_size=16)
    assert isinstance(engine, FastEngine)
    results = compare(engine, model, random_prompts([70, 33, 9]), ARMS, bos_states(model, BOS, [1]))
    assert max(result.error for result in results) < tolerance(dtype)


def test_the_number_of_threads_changes_no_bit():
    model, before, runs = tiny_model(hidden_size=256, intermediate_size=1000), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            runs.append(decode(build_engine(model, Decoding(3), [1]), random_prompts([150, 33]), ARMS))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(logits, runs[1][key][1]) for key, (_, logits) in runs[0].items())


def test_the_general_engine_shrinks_when_memory_runs_out(caplog):
    model, prompts = tiny_model(), random_prompts([9, 20])
    want = decode(GeneralEngine(model, [1], Decoding(5), 4, {}), prompts, ARMS)

    def scarce(_, args):
        if len(args[0]) > 1:
            raise torch.OutOfMemoryError

    model.lm_head.register_forward_pre_hook(scarce)
    got = decode(GeneralEngine(model, [1], Decoding(5), 4, {}), prompts, ARMS)
    assert all(got[key][0] == tokens for key, (tokens, _) in want.items()) and "batch of 1" in caplog.text


def test_a_cache_that_cannot_be_allocated_is_made_smaller(monkeypatch):
    def scarce(shape, tokens, slots):
        if tokens > 2000:
            raise MemoryError
        return PagedCache(shape, tokens, slots)

    monkeypatch.setattr("graft.engine.fast.PagedCache", scarce)
    model = tiny_model()
    assert_close(model, decode(build_engine(model, Decoding(4), [1]), random_prompts([9, 20]), ARMS))
