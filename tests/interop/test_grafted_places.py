"""`graft.grafted` at every place and component, against a hook written by hand and against the engine."""

# nnsight runs a trace's body itself, so a `with` inside one cannot be merged with it.
# ruff: noqa: SIM117

import pytest
import torch

import graft
from graft.edits import Place
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.models.taps import Tap
from tests.interop.by_hand import by_hand, is_greedy
from tests.interop.test_hosts import HOSTS, STEPS, fingerprint, generate, load, padded
from tests.support.designs import graft_arm
from tests.support.models import BOS, decode, random_prompts, save_checkpoint, tiny_model

PROMPTS = random_prompts([12, 7])
# A graft, a block, a component and a place. The shorter prompt has no position 9.
CASES = [
    ("add:avg*-3", 1, "block", "every"),
    ("add:gaussian*2", 0, "attn", "every"),
    ("prev", 1, "mlp", "step:2"),
    ("prev", 1, "attn", "last"),
    ("zero", 0, "block", "prompt:9"),
    ("avg*0.5", 1, "block", "step:1"),
    ("add:gaussian*2", 0, "mlp", "prompt:-3"),
]


def grafted(model, name, layer, component, at):
    return graft.grafted(model, name, layer=layer, component=component, at=at)


@pytest.mark.parametrize("host", HOSTS)
def test_a_padded_batch_equals_a_hook_and_the_engine(host, checkpoint):
    model, plain = load(host, checkpoint), load("transformers", checkpoint)
    arms = [graft_arm(name, layer, None, component, Place.parse(at)) for name, layer, component, at in CASES]
    chains = decode(build_engine(plain, Decoding(STEPS), [Tap.of(arm.edit) for arm in arms], BOS), PROMPTS, arms)
    clean = generate(host, model, PROMPTS)
    before = fingerprint(model)
    for case, arm in zip(CASES, arms, strict=True):
        with grafted(model, *case):
            got = generate(host, model, PROMPTS)
            assert got == generate(host, model, PROMPTS, cached=False) != clean, case
        assert got == [chains[prompt, arm][0] for prompt in PROMPTS], case
        assert all(is_greedy(plain, *chain, *case) for chain in zip(PROMPTS, got, strict=True)), case
    assert fingerprint(model) == before


@pytest.mark.parametrize("kind", ["bloom", "gemma2", "olmo2", "granite"])
@pytest.mark.parametrize("host", HOSTS)
def test_a_component_is_what_joins_the_stream_in_any_host(host, kind, tmp_path):
    folder = save_checkpoint(tmp_path, kind, num_hidden_layers=3)
    model, plain = load(host, folder), load("transformers", folder)
    clean = generate(host, model, PROMPTS[:1])
    before = fingerprint(model)
    for case in [("add:gaussian*2", 0, "attn", "every"), ("prev", 0, "mlp", "every")]:
        with grafted(model, *case):
            got = generate(host, model, PROMPTS[:1])
        assert got != clean and is_greedy(plain, PROMPTS[0], got[0], *case), case
    assert fingerprint(model) == before


@pytest.mark.parametrize("kind", ["gpt2", "gpt_oss", "qwen3_5_text", "gemma4_text"])
def test_other_families_logits(kind):
    model = tiny_model(kind)
    for name, layer, component, at in CASES[:3]:
        case = name, layer + 2 * (kind != "gemma4_text"), component, at  # its last blocks skip positions
        with grafted(model, *case):
            out = model.generate(
                torch.tensor(PROMPTS[:1]), max_new_tokens=4, output_logits=True, return_dict_in_generate=True
            )
        want = by_hand(model, PROMPTS[0], out.sequences[0, 12:-1].tolist(), *case)[11:]
        torch.testing.assert_close(torch.cat(out.logits), want, atol=3e-4, rtol=0)


def test_a_bridge_with_joint_projections(tmp_path):
    folder = save_checkpoint(tmp_path, "gpt2")
    bridge, plain = load("lens", folder), load("transformers", folder)
    for case in (CASES[3], CASES[6]):
        with grafted(bridge, *case):
            logits = bridge(torch.tensor(PROMPTS[:1]))[0]
        torch.testing.assert_close(logits, by_hand(plain, PROMPTS[0], (), *case), atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    "options", [{"cache_implementation": "static"}, {"prompt_lookup_num_tokens": 3}, {"assistant_model": 1}], ids=str
)
def test_steps_are_counted_through_drafts_and_static_caches(options):
    model, prompt = tiny_model(), PROMPTS[1] * 2
    options = {"assistant_model": tiny_model()} if "assistant_model" in options else options
    for case in CASES[:3]:
        with grafted(model, *case):
            tokens = model.generate(torch.tensor([prompt]), max_new_tokens=8, eos_token_id=[], **options)[0, 14:]
        assert is_greedy(model, prompt, tokens.tolist(), *case)


@torch.no_grad()
def test_a_direct_call_and_a_loop_of_ones_own():
    model, more = tiny_model(), [5, 6, 7]
    ids, mask = padded(PROMPTS)
    for case in CASES:
        with grafted(model, *case):
            first = model(ids, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0))
            longer = torch.cat([mask, torch.ones(2, 3, dtype=torch.long)], 1)
            second = model(
                torch.tensor([more] * 2),
                attention_mask=longer,
                position_ids=longer.cumsum(1)[:, -3:] - 1,
                past_key_values=first.past_key_values,
            )
        for prompt, got in zip(PROMPTS, torch.cat([first.logits, second.logits], 1), strict=True):
            torch.testing.assert_close(got[-len(prompt) - 3 :], by_hand(model, prompt, more, *case), atol=2e-4, rtol=0)
    with pytest.raises(graft.GraftError, match="continue the latest prompt"), grafted(model, *CASES[0]):
        model(ids[:, :1], past_key_values=first.past_key_values)


@pytest.mark.parametrize(
    ("at", "applied"),
    [("prompt:6", [True, True]), ("prompt:7", [True, False]), ("prompt:-8", [True, False]), ("prompt:12", [False] * 2),
     ("step:1", [True, True]), ("step:2", [False, True]), ("step:5", [False, False])],
)  # fmt: skip
def test_a_place_that_is_not_there_is_not_applied(at, applied, caplog):
    model, (ids, mask) = tiny_model(), padded(PROMPTS)
    end = generate("transformers", model, PROMPTS)[0][1]  # the first chain ends with its second token
    options = {"attention_mask": mask, "max_new_tokens": 5, "eos_token_id": end}
    clean, context = model.generate(ids, **options), graft.grafted(model, "gaussian", layer=0, at=at)
    with context:
        got = model.generate(ids, **options)
    assert context.applied == applied
    assert all(torch.equal(got[row], clean[row]) for row in range(2) if not applied[row])
    assert (f"not applied to {applied.count(False)} of 2 prompts" in caplog.text) != all(applied)


def test_inside_a_trace(checkpoint):
    model, plain = load("nnsight", checkpoint), load("transformers", checkpoint)
    inputs = {"input_ids": torch.tensor(PROMPTS[:1])}
    with model.generate(inputs, max_new_tokens=STEPS, do_sample=False, eos_token_id=[], pad_token_id=0) as tracer:
        with grafted(model, *CASES[0]):
            pass
        after = tracer.result.save()
    with model.generate(inputs, max_new_tokens=STEPS, do_sample=False, eos_token_id=[], pad_token_id=0) as tracer:
        with grafted(model, *CASES[0]):
            inside = tracer.result.save()
    assert torch.equal(after, inside) and is_greedy(plain, PROMPTS[0], after[0, 12:].tolist(), *CASES[0])
    with model.trace(inputs):
        with graft.grafted(model, "zero", layer=1, component="attn", at="prompt:3"):
            state = model.model.layers[1].self_attn.output[0].save()
    assert state[0].any(-1).tolist() == [position != 3 for position in range(12)]


def test_a_lens_graft_reads_the_users_edit_of_its_input(checkpoint):
    bridge, ids = load("lens", checkpoint), torch.tensor(PROMPTS[:1])
    with graft.grafted(bridge, "prev", layer=1, component="attn"):
        with bridge.hooks(fwd_hooks=[("blocks.1.attn.hook_in", lambda state, hook: 2 * state)]):
            _, cache = bridge.run_with_cache(ids)
    assert torch.equal(cache["blocks.1.attn.hook_out"][0, -1], cache["blocks.1.attn.hook_in"][0, -1])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"at": "step:-1"}, "not a place"), ({"at": 3}, "Bad at"), ({"at": ["last"]}, "Bad at"),
     ({"component": "head"}, "not a component"), ({"component": None}, "Bad component"),
     ({"graft": "twin"}, "needs a run"), ({"graft": "add:other*2"}, "needs a run"),
     ({"graft": "add:nope*2"}, "Unknown graft 'nope'"), ({"component": "attn"}, "no attn module")],
    ids=str,
)  # fmt: skip
def test_a_wrong_place_component_or_vector_is_named(wrong, message):
    model = tiny_model("lfm2")
    with pytest.raises(graft.GraftError, match=message):
        graft.grafted(model, **{"graft": "avg", "layer": 0, **wrong}).__enter__()
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


def test_an_adapted_models_prompt_is_grafted_and_counted_once():
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(tiny_model(), peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"]))
    with (context := grafted(model, "zero", 1, "mlp", "last")):
        logits = model(input_ids=torch.tensor(PROMPTS[:1])).logits[0]
    assert context.applied == [True]
    torch.testing.assert_close(logits, by_hand(tiny_model(), PROMPTS[0], [], "zero", 1, "mlp"))
