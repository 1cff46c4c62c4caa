"""`attn` and `mlp` are what joins the residual stream, however a block is built."""

import pytest
import torch

import graft
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.general import GeneralEngine
from graft.engine.reference import plain_logits
from graft.models.anatomy import check_stored_taps, joint_of
from graft.models.taps import Tap
from graft.probes.states import StateReader
from tests.support.models import BOS, UNUSUAL_BLOCKS, decode, random_prompts, tiny_model
from tests.support.places import assert_hooked, expected_logits, some_arms, taps_of

PROMPT = random_prompts([7])[0]
PARTS = [Tap(1, "attn"), Tap(1, "mlp")]


@pytest.mark.parametrize("kind", [*UNUSUAL_BLOCKS, "llama", "gemma2", "gpt_oss", "qwen3_next"])
def test_a_blocks_output_is_its_input_plus_its_components(kind):
    model = tiny_model(kind)
    read = StateReader(model, [], None, 0).read(PROMPT, len(PROMPT), PARTS)
    with torch.no_grad():
        _, entering, leaving, *_ = model(torch.tensor([PROMPT]), output_hidden_states=True).hidden_states
    torch.testing.assert_close(entering[0] + read[PARTS[0]] + read[PARTS[1]], leaving[0], atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("kind", UNUSUAL_BLOCKS)
@torch.no_grad()
def test_steering_the_mlp_moves_the_stream_by_just_that_much(kind):
    model, ids, push = tiny_model(kind), torch.tensor([PROMPT]), torch.linspace(-1, 1, 48)
    graft.vector("ramp")(lambda site, rng: push)
    clean = model(ids, output_hidden_states=True).hidden_states[2][0]
    with graft.grafted(model, "add:ramp*100", layer=1, component="mlp"):
        moved = model(ids, output_hidden_states=True).hidden_states[2][0] - clean
    torch.testing.assert_close(moved[-1], 100 * push, atol=1e-3, rtol=0)
    assert not moved[:-1].any()


@pytest.mark.parametrize("kind", ["bloom", "gemma3_text", "olmo2", "granite", "falcon"])
def test_the_engines_and_the_reference_equal_a_hook(kind):
    model, arms = tiny_model(kind), [GREEDY, *some_arms([1], 2, ["attn", "mlp"]), parse_arm("prev@1.mlp")]
    chosen = build_engine(model, Decoding(5), taps_of(arms), BOS, cache_tokens=2048)
    assert isinstance(chosen, GeneralEngine) == (kind in ("bloom", "falcon"))
    for engine in (chosen, GeneralEngine(model, taps_of(arms), Decoding(5), 16, {})):
        assert_hooked(model, decode(engine, [PROMPT], arms))
    for arm in arms:
        want = expected_logits(model, PROMPT, [5, 6, 7], arm)
        torch.testing.assert_close(plain_logits(model, PROMPT, [5, 6, 7], arm, 0, {}), want, atol=3e-4, rtol=0)


def test_identity_changes_no_bit_behind_a_multiplier_in_bfloat16():
    model, arms = tiny_model("granite").bfloat16(), [GREEDY, parse_arm("identity@1.mlp"), parse_arm("identity@1.attn")]
    assert joint_of(model, PARTS[1]).scale == pytest.approx(0.22, rel=3e-3)
    chains = decode(build_engine(model, Decoding(4), PARTS, BOS, cache_tokens=1024), [PROMPT], arms)
    assert all(torch.equal(logits, chains[PROMPT, GREEDY][1]) for _, logits in chains.values())


def test_weights_of_zero_hide_no_component():
    model = tiny_model("gemma2").requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    assert joint_of(model, PARTS[1]).last == "post_feedforward_layernorm"


@pytest.mark.parametrize(
    ("kind", "settings"), [("gemma3n_text", {}), ("bloom", {"apply_residual_connection_post_layernorm": True})]
)
def test_a_block_that_is_no_such_sum_is_refused(kind, settings):
    model = tiny_model(kind, **settings)
    with pytest.raises(graft.GraftError, match="what mlp adds to the residual stream"):
        build_engine(model, Decoding(4), [Tap(1, "mlp")])
    with pytest.raises(graft.GraftError, match="what attn adds"), graft.grafted(model, "zero", component="attn"):
        pass


@pytest.mark.parametrize("kind", ["bloom", "gemma2", "granite"])
def test_an_older_run_goes_on_only_where_its_taps_were_the_components(kind):
    check_stored_taps(tiny_model("llama"), PARTS)
    check_stored_taps(tiny_model(kind), [Tap(1)])
    with pytest.raises(graft.GraftError, match="would mix two kinds"):
        check_stored_taps(tiny_model(kind), PARTS)
