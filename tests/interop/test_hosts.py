"""The same grafts through transformers, TransformerLens and nnsight."""

# nnsight runs a trace's body itself, so a `with` inside one cannot be merged with it.
# ruff: noqa: SIM117

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import graft
from graft.edits import DEFAULT_GRAFTS
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from tests.support.designs import graft_arm
from tests.support.helpers import exported
from tests.support.models import SMOL, decode, hooked_logits, random_prompts, save_checkpoint

HOSTS = ("transformers", "lens", "nnsight")
STEPS = 5
pytestmark = pytest.mark.usefixtures("undrawn")


def load(host, name):
    if host == "lens":
        bridges = pytest.importorskip("transformer_lens.model_bridge")
        return bridges.TransformerBridge.boot_transformers(str(name), dtype=torch.float32, device="cpu")
    if host == "nnsight":
        nnsight = pytest.importorskip("nnsight")
        tokenizer = AutoTokenizer.from_pretrained(name)
        return nnsight.TransformersModel(
            str(name), tokenizer=tokenizer, task="text-generation", dtype=torch.float32, device="cpu"
        )
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def padded(prompts):
    width = max(map(len, prompts))
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
    return ids, torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])


def generate(host, model, prompts, cached=True):
    ids, mask = padded(prompts)
    options = {"max_new_tokens": STEPS, "do_sample": False}
    if host == "lens":
        out = model.generate(
            ids, attention_mask=mask, stop_at_eos=False, use_past_kv_cache=cached, verbose=False, **options
        )
    elif host == "nnsight":
        inputs = {"input_ids": ids, "attention_mask": mask}
        with model.generate(inputs, eos_token_id=[], pad_token_id=0, use_cache=cached, **options) as tracer:
            out = tracer.result.save()
    else:
        out = model.generate(ids, attention_mask=mask, eos_token_id=[], use_cache=cached, **options)
    return [tuple(row) for row in out[:, ids.shape[1] :].tolist()]


def fingerprint(model):
    """Every hook, instance attribute and weight of a host's modules."""
    root = getattr(model, "original_model", None) or getattr(model, "_module", model)
    found = [sorted(vars(model))]
    for module in root.modules():
        hooks = [*module._forward_hooks, *module._forward_pre_hooks, *getattr(module, "fwd_hooks", ())]
        body = getattr(getattr(vars(module).get("forward"), "state", None), "body", None)
        found.append((hooks, "generate" in vars(module), body, module.training))
    return found, [(p.dtype, p.sum().item()) for p in root.parameters()], root.config.to_dict()


@pytest.fixture(scope="module", params=["tiny", "SmolLM2"])
def engine_chains(request, checkpoint):
    """Every graft on the tiny model, and one on real weights."""
    if request.param == "tiny":
        name, layer, grafts = checkpoint, 1, ("identity", *DEFAULT_GRAFTS)
    else:
        name, layer, grafts = SMOL, 20, ("identity", "shuf")
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompts = [
        tuple(tokenizer(text).input_ids) for text in ("Ann has 3 pens and buys 4 more. She has", "Two and two is")
    ]
    arms = [graft_arm(each, layer) for each in grafts]
    engine = build_engine(load("transformers", name), Decoding(STEPS, seed=2), [layer], tokenizer.bos_token_id)
    decoded = decode(engine, prompts, arms)
    chains = {arm.edit.graft: [decoded[prompt, arm][0] for prompt in prompts] for arm in arms}
    assert len({tuple(rows) for rows in chains.values()}) > len(grafts) / 2
    if name == SMOL:
        del chains["identity"]  # it only had to show that the graft does something
    return name, layer, prompts, chains


@pytest.mark.parametrize("host", HOSTS)
def test_every_host_gives_the_engines_tokens_on_a_padded_batch(host, engine_chains):
    name, layer, prompts, chains = engine_chains
    model = load(host, name)
    for vector, want in chains.items():
        with graft.grafted(model, vector, layer=layer, seed=2):
            assert generate(host, model, prompts) == want, vector


@pytest.mark.parametrize("host", HOSTS)
def test_no_cache_and_restoring(host, checkpoint):
    model, prompts = load(host, checkpoint), random_prompts([12, 7])
    clean = generate(host, model, prompts)
    before = fingerprint(model)
    with pytest.raises(KeyError), graft.grafted(model, "gaussian", layer=1):
        assert generate(host, model, prompts, cached=False) == generate(host, model, prompts) != clean
        raise KeyError
    assert fingerprint(model) == before and generate(host, model, prompts) == clean


def test_lens_hooks_and_caches_see_the_graft(checkpoint):
    bridge, ids = load("lens", checkpoint), torch.tensor(random_prompts([9]))

    def edit(entering, out):
        out[-1] = entering[-1]

    def double(state, hook):
        return 2 * state

    with graft.grafted(bridge, "prev", layer=1):
        bridge.run_with_hooks(ids, fwd_hooks=[("blocks.0.hook_out", double)])
        logits, cache = bridge.run_with_cache(ids)
        with bridge.hooks(fwd_hooks=[("blocks.0.hook_out", double)]):
            _, doubled = bridge.run_with_cache(ids)
    torch.testing.assert_close(
        logits[0], hooked_logits(load("transformers", checkpoint), ids[0], 1, edit), atol=1e-4, rtol=0
    )
    assert torch.equal(cache["blocks.1.hook_out"][0, -1], cache["blocks.0.hook_out"][0, -1])
    assert torch.equal(doubled["blocks.1.hook_out"][0, -1], 2 * cache["blocks.0.hook_out"][0, -1])


@pytest.mark.parametrize("side", ["left", "right"])
def test_lens_pads_strings_itself(side, checkpoint):
    bridge, texts = load("lens", checkpoint), ["a short one", "a rather longer prompt"]
    with graft.grafted(bridge, "avg", layer=1):
        alone, together = bridge(texts[0])[0], bridge(texts, padding_side=side)[0]
        options = {
            "max_new_tokens": 4,
            "do_sample": False,
            "verbose": False,
            "stop_at_eos": False,
            "return_type": "str",
        }
        assert bridge.generate(texts, **options)[0] == bridge.generate(texts[0], **options)
        torch.testing.assert_close(
            bridge(bridge.to_tokens(texts, padding_side="right"))[0, : len(alone)], alone, atol=1e-4, rtol=0
        )
    real = together[-len(alone) :] if side == "left" else together[: len(alone)]
    torch.testing.assert_close(real, alone, atol=1e-4, rtol=0)


def test_inside_a_trace_only_that_invoke_is_grafted(checkpoint):
    model, texts = load("nnsight", checkpoint), ("a short one", "a rather longer prompt", "clean")
    with model.trace() as tracer:
        with tracer.invoke(texts[0]):
            with graft.grafted(model, "avg", layer=1):
                early = model.model.layers[0].output.save()
                first = model.model.layers[1].output.save()
                _ = model.model.layers[3].output
        with tracer.invoke(texts[1]):
            with graft.grafted(model, "zero", layer=1):
                pass
            second = model.model.layers[2].input.save()
        with tracer.invoke(texts[2]):
            third = model.model.layers[1].output.save()
    before, clean = fingerprint(model), []
    for text in (texts[0], texts[2]):
        with model.trace(text):
            clean.append(model.model.layers[1].output[0])
    assert early.shape[1] > len(clean[0])  # padded
    torch.testing.assert_close(first[0, -1], clean[0].mean(0), atol=1e-4, rtol=0)
    assert not second[0, -1].any()
    torch.testing.assert_close(third[0, -1], clean[1][-1], atol=1e-4, rtol=0)
    assert all(not hooks and not patched for hooks, patched, *_ in before[0][1:])

    with pytest.raises(graft.GraftError, match="before reading"), model.trace(texts[0]):
        if model.model.layers[0].output is not None:
            with graft.grafted(model, "zero", layer=1):
                pass
    with pytest.raises(graft.GraftError, match="of its own"), model.trace(texts[0]), graft.grafted(model, "zero"):
        model.output.save()
    assert fingerprint(model) == before


def test_inside_a_generating_trace(checkpoint):
    model, prompts = load("nnsight", checkpoint), random_prompts([12, 7])
    ids, mask = padded(prompts)
    inputs = {"input_ids": ids, "attention_mask": mask}
    with model.generate(inputs, max_new_tokens=STEPS, do_sample=False, eos_token_id=[], pad_token_id=0) as tracer:
        with graft.grafted(model, "bos", layer=1):
            out = tracer.result.save()
    with graft.grafted(model, "bos", layer=1):
        assert [tuple(row) for row in out[:, -STEPS:].tolist()] == generate("nnsight", model, prompts)


@pytest.mark.parametrize("host", HOSTS)
def test_a_run_and_its_probes_take_a_loaded_model(host, study, finished, tmp_path):
    model = load(host, study.model)
    generate(host, model, random_prompts([4]))
    for weight in model.parameters():
        weight.data = weight.data.clone()  # aligned as graft's own are, since a plain product rounds by alignment
    before = fingerprint(model)
    run = graft.run(study, model=model, out=tmp_path / "loaded", probes=0)
    assert exported(run) == exported(finished)
    ours = graft.probe(run, model=model, limit=1, token_or_cache=False).table("probes")
    assert ours.equals(
        finished.table("probes")[lambda rows: rows.problem_id == ours.problem_id[0]].reset_index(drop=True)
    )
    assert fingerprint(model) == before
    assert exported(graft.run(out=run.path)) == exported(finished)  # it was known for the saved checkpoint


def test_a_bridge_with_joint_projections(data, tmp_path):
    folder = save_checkpoint(tmp_path / "gpt2", "gpt2")
    study = graft.Study(data=data, limit=3, k=2, layer=1, max_new_tokens=6, probes=0)
    runs = [graft.run(study, model=m, out=tmp_path / str(i)) for i, m in enumerate((folder, load("lens", folder)))]
    assert exported(runs[0]) == exported(runs[1])


def test_changed_weights_are_another_model(study, tmp_path, caplog):
    model = load("transformers", study.model)
    model.model.layers[0].register_forward_hook(lambda *_: 1 / 0)
    graft.run(study, model=model, out=tmp_path, limit=1)
    assert "hooks are not applied" in caplog.text
    model.lm_head.weight.data[5] += 1
    with pytest.raises(graft.GraftError, match="model differs"):
        graft.run(model=model, out=tmp_path)


def test_what_is_no_model_is_refused():
    with pytest.raises(graft.GraftError, match="Linear cannot be grafted"):
        graft.run(model=torch.nn.Linear(1, 1))
