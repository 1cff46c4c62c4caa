"""Probes against full, uncached passes that keep everything."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM, AutoTokenizer

import graft
from graft.analyses.mechanism.divergence import CELLS
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.probes.divergence import Prober
from graft.vectors.surroundings import Posed, Surroundings
from tests.support.designs import graft_arm
from tests.support.helpers import assert_refused, exported, no_figures, parse_jsonl
from tests.support.models import BOS, SMOL, plain_logits, random_prompts, tiny_model

pytestmark = pytest.mark.usefixtures("undrawn")


@torch.no_grad()
def everything(model, ids, last, layer, edit):
    blocks, states = model.transformer.h if hasattr(model, "transformer") else model.model.layers, []

    def hook(module, _, out):
        if module is blocks[layer] and edit:
            out[0, last] = edit(out[0, : last + 1])
        states.append(out[0, last:].double())

    handles = [block.register_forward_hook(hook) for block in blocks]
    out = model(torch.tensor([ids]), output_attentions=True, use_cache=False)
    for handle in handles:
        handle.remove()
    return torch.stack(states), torch.cat(out.attentions).double(), out.logits[0, last].double().log_softmax(-1)


def check(model, prompt, forced, layer):
    edits = {"zero": lambda states: 0, "avg": lambda states: states.mean(0), "identity": lambda states: states[-1]}
    arms = [graft_arm(name, layer) for name in edits]
    *probes, identity = Prober(model, [layer], BOS, 0, str).measure("p", prompt, forced, arms)
    ids, last = [*prompt, *forced], len(prompt) - 1
    clean, clean_maps, clean_logs = everything(model, ids, last, layer, None)
    for probe, edit in zip(probes, edits.values(), strict=False):
        states, maps, logs = everything(model, ids, last, layer, edit)
        l2, moved = (states - clean).norm(dim=-1), (maps - clean_maps).abs()
        # A difference of float32 states cannot be finer than their own rounding.
        rounding = 5e-6 * clean.norm(dim=-1).numpy()
        assert (np.abs(probe.l2 - l2.numpy()) / (1e-4 * l2.numpy() + rounding + 1e-30)).max() <= 1
        np.testing.assert_allclose(probe.relative_l2, l2 / clean.norm(dim=-1), rtol=1e-4, atol=5e-6)
        np.testing.assert_allclose(probe.cosine, F.cosine_similarity(states, clean, dim=-1), rtol=1e-4, atol=2e-6)
        change, heads = ([x for x in xs if x is not None] for xs in (probe.attention_change, probe.attention_tv))
        np.testing.assert_allclose(change, moved.mean((1, 2, 3)), rtol=1e-4)
        np.testing.assert_allclose(heads, moved[:, :, last:].sum(-1).mean(-1) / 2, rtol=1e-4, atol=1e-6)
        received = (maps - clean_maps)[:, :, : last + 1, : last + 1].mean((1, 2)).abs().mean(1)
        np.testing.assert_allclose([x for x in probe.prefill_attention_change if x is not None], received, 1e-3, 1e-9)
        assert probe.kl == pytest.approx((clean_logs.exp() * (clean_logs - logs)).sum().item(), rel=1e-4)
        assert probe.lens[-1]["grafted"][0]["token"] == logs.argmax()
        assert not np.any(probe.l2[:layer]) and np.all(np.array(probe.cosine[:layer]) == 1)
    assert not np.any(identity.l2) and identity.kl == 0 and not any(identity.attention_change)
    return probes, clean


@pytest.mark.parametrize("kind", ["llama", "mistral", "gemma2", "gpt2", "qwen3_moe", "gpt_oss", "qwen3_5_text"])
def test_tiny_models_over_several_chunks(kind):
    prompt, forced = random_prompts([14, 40])
    check(tiny_model(kind), prompt, forced, 1)


def test_a_vector_sees_its_problem():
    @graft.vector("by-id")
    def by_id(site, rng):
        return site.last * float(site.problem.id)

    prober, (prompt,), arms = Prober(tiny_model("llama"), [1], BOS, 0, str), random_prompts([6]), [parse_arm("by-id@1")]
    for scale in (1, 3):
        (probe,) = prober.measure("p", prompt, [], arms, around=Surroundings(Posed(str(scale), "", {})))
        assert probe.relative_l2[1][0] == pytest.approx(scale - 1)


def test_smollm_and_its_logit_lens():
    model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32, attn_implementation="eager")
    ids = AutoTokenizer.from_pretrained(SMOL)("Ann has 3 pens and buys 4 more. She now has 7 pens in all.").input_ids
    (probe, _), clean = check(model, tuple(ids[:12]), ids[12:], 26)
    assert [row["layer"] for row in probe.lens] == [26, 27, 28, 29]
    for row in probe.lens:
        want = model.lm_head(model.model.norm(clean[row["layer"], 0].float())).softmax(-1).max(-1)
        assert (row["clean"][0]["token"], row["clean"][0]["p"]) == (
            want.indices,
            pytest.approx(want.values.item(), 1e-4),
        )


@pytest.fixture(scope="module")
def probed(finished, tmp_path_factory):
    with no_figures():
        return graft.probe(shutil.copytree(finished.path, tmp_path_factory.mktemp("probed") / "run"), progress=False)


def test_a_run_probes_a_sample_and_probe_the_rest(finished, probed):
    assert 0 < finished.summary()["mechanism"]["problems"] < finished.summary()["stratum"]
    found, rows = probed.summary()["mechanism"], probed.table("probes")
    assert found["problems"] == finished.summary()["stratum"] and found["largest_change_before_graft"] == 0
    first = rows.query("arm == 'avg@1' and step == 0 and layer >= 1").groupby("layer").l2.mean()
    assert next(arm for arm in found["arms"] if arm["arm"] == "avg@1")["l2"]["value"] == pytest.approx(list(first))
    assert exported(probed) == exported(finished)  # crossed chains are not tries
    assert {"divergence.png", "steps.png", "attention.png", "lens.png"} <= {
        p.name for p in probed.path.glob("figures/*")
    }
    for name in ("divergence", "attention", "lens"):  # "steps" is drawn below
        probed.figure(name).draw_without_rendering()


def test_token_or_cache_equals_plain_decoding(probed, checkpoint):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(checkpoint), AutoTokenizer.from_pretrained(checkpoint)
    chains, arm = {(row["problem_id"], row["arm"]): row for row in exported(probed)}, parse_arm("shuf@1")
    hits = dict.fromkeys(CELLS, 0)
    for problem in probed.table("probes").problem_id.unique():
        greedy, grafted = chains[problem, "greedy"], chains[problem, arm.name]
        crossings = (greedy, GREEDY), (grafted, GREEDY), (greedy, arm), (grafted, arm)
        for cell, (opening, cache) in zip(CELLS, crossings, strict=True):
            tokens = opening["tokens"][:1]
            while len(tokens) < 12 and not 2 <= tokens[-1] < 20:
                tokens.append(plain_logits(model, greedy["prompt_tokens"], [*tokens, 0], cache)[-1].argmax().item())
            ended = 2 <= tokens[-1] < 20
            text = tokenizer.decode(tokens[:-1] if ended else tokens, skip_special_tokens=True)
            hits[cell] += graft.grade(text, greedy["gold"], stop="eos" if ended else "length").correct
    row = next(row for row in probed.summary()["mechanism"]["token_or_cache"] if row["arm"] == arm.name)
    assert {cell: row[cell]["hits"] for cell in CELLS} == hits and any(hits.values())


def test_probing_resumes(probed, cli, tmp_path, monkeypatch):
    copy = shutil.copytree(probed.path, tmp_path / "run")
    shard = max(copy.glob("probes/measures/*"))
    shard.write_bytes(shard.read_bytes()[:-50])
    assert "their caches alone" in cli("probe", copy).stdout
    cli("export", copy, "--what", "probes", "--to", tmp_path / "rows.jsonl")
    assert parse_jsonl((tmp_path / "rows.jsonl").read_text()) == exported(probed, "probes")
    monkeypatch.setattr("graft.pipeline.dispatch.load_model", None)  # nothing is left to need it
    assert cli("probe", copy).exit_code == 0


def test_a_run_with_nothing_to_probe(study, cli, tmp_path):
    graft.run(study, out=tmp_path, grafts="none", controls="none")
    assert_refused(cli("probe", tmp_path), "no grafted chains")
    assert_refused(cli("export", tmp_path, "--what", "probes", "--to", tmp_path / "p.csv"), "graft probe")


def test_a_graft_at_the_last_block_changes_one_step_and_still_draws(study, tmp_path):
    run = graft.run(study, out=tmp_path, layer=3, limit=6, grafts="zero,identity", probes=2)
    changed = run.table("probes").query("l2 > 0")
    assert {*zip(changed.arm, changed.layer, changed.step, strict=True)} == {("zero@3", 3, 0)}
    assert not run.summary()["mechanism"]["attention"] and run.figure("steps").savefig(tmp_path / "steps.png") is None
