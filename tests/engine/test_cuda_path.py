"""The CUDA path's own code, graphs included, on pretend cards."""

import pytest
import torch

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.cache import PagedCache
from graft.engine.fast import FastEngine
from graft.engine.runner import Runner
from graft.models.hardware import free_memory
from graft.models.taps import Tap
from tests.support.models import BOS, hooked_logits, random_prompts, tiny_model
from tests.support.pretend_cuda import pretend_cuda

pytest.importorskip("triton")

from graft.engine.bursts import BurstEngine, triton_runner
from graft.engine.graphs import Stepper
from graft.engine.kernels.cuda import elementwise

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests use the real card")
ARMS = [GREEDY, SampleArm(0), parse_arm("avg@0")]
PROMPTS = random_prompts([30, 5])


@pytest.fixture
def cards(monkeypatch, quick_interpreter):
    with pretend_cuda(monkeypatch) as cards:
        yield cards


def small(kind="llama"):
    sizes = {"num_hidden_layers": 1, "num_key_value_heads": 1}
    if kind in ("qwen3_next", "qwen3_5_text"):
        sizes |= {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
        sizes |= {"linear_num_value_heads": 1, "linear_num_key_heads": 1, "num_experts": 2}
    return tiny_model(kind, **sizes)


def unchecked(model, decoding, batch_size=4, cache_tokens=1024):
    return BurstEngine(triton_runner(model, [0], batch_size), decoding, batch_size, {}, cache_tokens)


def submit(engine, prompts=PROMPTS, arms=ARMS):
    for index, prompt in enumerate(prompts):
        engine.submit(str(index), prompt, arms)
    return engine


def tokens(chains):
    return {(chain.problem, chain.arm): chain.tokens for chain in chains}


def on_the_cpu(decoding, prompts=PROMPTS, arms=ARMS, kind="llama"):
    return tokens(submit(FastEngine(Runner(small(kind), [0]), decoding, 8, {}, 1024), prompts, arms).drain())


def test_the_cards_keep_the_rules(cards):
    first, second = (torch.ones(3, device=f"cuda:{card}") for card in range(2))
    for other in (second, torch.ones(3)):
        with pytest.raises(RuntimeError, match="same device"):
            first + other
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(cards.memory, device="cuda")
    with pytest.raises(ValueError, match="launched on card 0"):
        elementwise.gate(second, second)
    graph, shared, factor = torch.cuda.CUDAGraph(), (cards.pool(), cards.stream()), 2
    with torch.cuda.graph(graph, *shared):
        doubled = first * factor
    factor = 3
    first += 4
    graph.replay()
    assert doubled.tolist() == [10, 10, 10]
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph(), *shared):
        first.sum().item()
    with pytest.raises(AssertionError, match="workspace"):
        graph.replay()


def test_an_engine_on_the_second_card_is_checked_captured_and_right(cards, caplog):
    decoding, arms = Decoding(3), [*ARMS, parse_arm("shuf@0/every")]
    engine = build_engine(cards.place(small(), 1), decoding, [0], BOS, 5)
    assert (engine.setup.kernels, engine.setup.batch_invariant, caplog.text) == ("triton", True, "")
    captures, replays = cards.captures, cards.replays
    assert tokens(submit(engine, PROMPTS[1:], arms).drain()) == on_the_cpu(decoding, PROMPTS[1:], arms)
    assert cards.captures == captures and cards.replays > replays

    text, states = PROMPTS[1], []
    want = hooked_logits(small(), text, 0, lambda _, out: states.append(out))
    torch.testing.assert_close(engine.donor(text, 2).states[Tap(0)], states[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(next(engine.logits_along(text[:2], text[2:])).cpu(), want[1:-1], atol=1e-4, rtol=0)
    assert cards.used(0) == 0


@pytest.mark.parametrize("kind", ["qwen3_next", "gpt_oss"])
def test_graphs_replay_recurrent_states_experts_and_penalties(cards, kind):
    decoding = Decoding(3, presence_penalty=1.0, repetition_penalty=1.2)
    engine = submit(unchecked(cards.place(small(kind)), decoding), PROMPTS[1:])
    assert tokens(engine.drain()) == on_the_cpu(decoding, PROMPTS[1:], kind=kind)
    assert cards.replays >= 3


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_torchs_kernels_on_a_card(cards, kind, caplog):
    engine = build_engine(cards.place(small(kind), 1), Decoding(4), [0], BOS, 8, "torch")
    assert (engine.setup.kernels, engine.setup.batch_invariant) == ("torch", False)
    assert isinstance(engine, FastEngine), caplog.text
    assert tokens(submit(engine).drain()) == on_the_cpu(Decoding(4), kind=kind)


def test_the_output_matrix_rounds_alike_for_one_row_and_for_many(cards):
    engine, text = unchecked(cards.place(small()), Decoding(1)), PROMPTS[0][:18]
    alone = next(engine.logits_along(text[:-1], text[-1:]))
    together = next(engine.logits_along(text[:1], text[1:]))
    assert torch.equal(alone[0], together[-1])


def test_the_cache_leaves_room_for_the_graphs_and_the_tapped_states(cards, monkeypatch):
    cards.memory, sizes, advance = 3 << 20, [], Stepper.advance
    monkeypatch.setattr(Stepper, "advance", lambda self, size: sizes.append(size) or advance(self, size))
    engine = unchecked(cards.place(small()), Decoding(100), 32, cache_tokens=None)
    engine.capture()
    assert sizes == [32, 32, 32, 32, 16, 16]  # a warm-up and a capture each: the trial, and then the largest first
    states = engine.scheduler.site_tokens * 48 * 4
    cache = engine.cache.capacity * engine.runner.shape.bytes_per_token
    spare = free_memory(engine.cache.device) - states
    assert states > 0 and spare == pytest.approx((cache + states) / 3, rel=0.05)


def test_tapped_states_stay_within_their_share():
    prompts = random_prompts([40] * 12, opening=35)  # they share pages, but not states
    engine = submit(FastEngine(Runner(small(), [0]), Decoding(3), 64, {}), prompts)
    engine.scheduler.site_tokens, chains, most = 130, [], 0
    while engine.pending:
        chains += engine.step()
        most = max(most, sum(bool(prefill.sites.states) for prefill in engine.scheduler.prefills.values()))
    assert most == 3 and tokens(chains) == on_the_cpu(Decoding(3), prompts)


def test_a_donor_takes_its_pages_from_a_full_cache_in_mid_burst(cards, monkeypatch):
    decoding, arms = Decoding(9), ARMS[:2]
    want = on_the_cpu(decoding, PROMPTS[1:], arms)
    engine = submit(unchecked(cards.place(small()), decoding, cache_tokens=96), PROMPTS[1:], arms)
    while not cards.replays:
        assert not engine.step()
    monkeypatch.setattr(PagedCache, "__init__", None)
    engine.donor(PROMPTS[0][:3], 2)
    assert tokens(engine.drain()) == want
    assert engine.recomputed > 0 and engine.generated == 18


def test_a_capture_that_runs_out_of_memory_spoils_no_graph_in_use(cards, monkeypatch, caplog):
    engine, advance, failures = unchecked(cards.place(small()), Decoding(3), 32), Stepper.advance, [16]

    def scarce(self, size):
        if cards.capturing and size in failures:
            failures.clear()
            raise torch.OutOfMemoryError
        return advance(self, size)

    monkeypatch.setattr(Stepper, "advance", scarce)
    engine.scheduler._patience = 2
    assert tokens(submit(engine, PROMPTS[1:]).drain()) == on_the_cpu(Decoding(3), PROMPTS[1:])
    assert "a batch of 16" in caplog.text and engine.batch_size == 32
    assert not any(graph.spoiled for graph in engine.stepper.graphs.values())


def test_a_step_that_waits_for_the_card_cannot_be_captured(cards):
    model = cards.place(small())
    model.lm_head.register_forward_hook(lambda _, __, logits: logits * bool(logits.isfinite().all()))
    with pytest.raises(RuntimeError, match="capturing"):
        unchecked(model, Decoding(2)).capture()
