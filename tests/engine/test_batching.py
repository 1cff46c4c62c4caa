"""In float32 on a CPU, nothing about scheduling changes a single bit."""

import math
import random
from unittest.mock import Mock

import pytest
import torch

from graft.arms.branch import BranchArm
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.fast import FastEngine
from graft.engine.forecast import Forecast
from graft.engine.kernels import matmul as products
from graft.engine.runner import Runner
from graft.errors import GraftError
from tests.support.models import BOS, assert_identical, decode, random_prompts, tiny_model

PROMPTS = random_prompts([90, 64, 33, 32, 7], opening=20)
ARMS = [
    GREEDY,
    *(SampleArm(i) for i in range(4)),
    BranchArm(2),
    parse_arm("avg@1"),
    parse_arm("shuf@1"),
]
DECODING = Decoding(max_new_tokens=22, end_tokens=frozenset(range(8)), temperature=0.4)


@pytest.fixture(scope="module")
def runner():
    return Runner(tiny_model("mistral", sliding_window=50), [1])


@pytest.fixture(scope="module")
def baseline(runner):
    return decode(FastEngine(runner, DECODING, 1, {}), PROMPTS, ARMS)


@pytest.mark.parametrize("seed", range(5))
def test_any_batch_order_chunk_and_cache_size(runner, baseline, seed):
    rng = random.Random(seed)
    engine = FastEngine(runner, DECODING, rng.choice([3, 7, 64]), {}, rng.choice([192, 256, 600, 9000]))
    engine.scheduler.chunk = rng.choice([5, 37, 512])
    assert_identical(decode(engine, rng.sample(PROMPTS, len(PROMPTS)), rng.sample(ARMS, len(ARMS))), baseline)
    for index in range(len(PROMPTS)):
        engine.release(str(index))
    assert engine.cache.free_pages * 32 == engine.cache.capacity


@pytest.mark.parametrize("kind", ["llama", "qwen3", "gemma2", "gpt2"])
def test_other_architectures(kind):
    model, short = tiny_model(kind), Decoding(8)
    one = decode(build_engine(model, short, [1], BOS, 1), PROMPTS[2:3], ARMS)
    assert_identical(one, decode(build_engine(model, short, [1], BOS, 64), PROMPTS[1:4], ARMS))


def test_without_packed_weights(monkeypatch):
    monkeypatch.setattr(products, "can_pack", lambda _: False)
    runner = Runner(tiny_model(intermediate_size=64), [1])
    one, many = (decode(FastEngine(runner, Decoding(8), n, {}), PROMPTS[1:4], ARMS) for n in (1, 64))
    assert_identical(many, one)


def test_later_chains_reuse_the_prefill_and_equal_chains_share_a_row(runner):
    engine, prompt = FastEngine(runner, Decoding(5, temperature=1e-4), 64, {}), PROMPTS[0]
    engine.submit("p", prompt, [GREEDY, SampleArm(0), SampleArm(1)])
    engine.drain()
    assert (engine.computed, engine.generated) == (len(prompt) - 1 + 5, 15)
    engine.submit("p", prompt, [parse_arm("avg@1")])
    engine.drain()
    assert engine.computed == len(prompt) + 10  # with one clean pass over the last token, for the vector


def test_a_shared_opening_is_prefilled_once(runner):
    engine = FastEngine(runner, Decoding(1), 64, {})
    decode(engine, PROMPTS[:3], [GREEDY])
    assert engine.computed == 90 + 64 + 33 - 2 * 20


def test_running_out_of_memory_shrinks_the_batch(runner, baseline, monkeypatch, caplog):
    forward = runner.forward

    def scarce(cache, packing, tokens, *rest):
        logits = forward(cache, packing, tokens, *rest)
        if len(tokens) > 12:
            raise torch.OutOfMemoryError
        return logits

    monkeypatch.setattr(runner, "forward", scarce)
    engine = FastEngine(runner, DECODING, 64, {})
    assert_identical(decode(engine, PROMPTS, ARMS), baseline)
    assert "Out of memory: going on with a batch of 32" in caplog.text


def test_one_failure_while_the_batch_fills_halves_it_for_a_while(runner, monkeypatch):
    engine = FastEngine(runner, Decoding(70), 1024, {}, 4096)
    engine.submit("p", PROMPTS[-1], [GREEDY])
    with monkeypatch.context() as patch:
        patch.setattr(runner, "forward", Mock(side_effect=torch.OutOfMemoryError))
        engine.step()
    assert engine.batch_size == 512
    engine.drain()
    assert engine.batch_size == 1024


def test_rows_that_lose_their_pages_change_no_bit(runner, baseline, monkeypatch):
    monkeypatch.setattr(Forecast, "peak", -math.inf)
    engine = FastEngine(runner, DECODING, 64, {}, 256)
    assert_identical(decode(engine, PROMPTS, ARMS), baseline)
    assert engine.recomputed > 0


def test_a_cache_too_small_for_one_chain_is_an_error(runner):
    with pytest.raises(GraftError, match="too few for one chain"):
        decode(FastEngine(runner, DECODING, 4, {}, cache_tokens=64), PROMPTS[:1], [GREEDY])


def test_a_chain_stops_at_the_end_of_the_context(runner):
    engine = FastEngine(runner, Decoding(40, context=95), 4, {})
    engine.submit("p", PROMPTS[0], [GREEDY])
    assert [(len(chain.tokens), chain.stop) for chain in engine.drain()] == [(5, "length")]
