"""Endings in whole runs, on models whose replies are scripted."""

import json
from itertools import pairwise

import pytest
import torch

import graft
from graft.endings import Endings
from graft.pipeline.estimate import estimate
from graft.pipeline.open_job import prepared
from tests.support.helpers import exported, write_jsonl
from tests.support.models import save_checkpoint, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.usefixtures("undrawn")

CIRCLE = ("]", "We count", " the jars", " once more.\n", "We count")
INVENTING = ("]", "The answer is 7.", "\n\nQ:", " What is 1 + 1?", "\nA: ", "The answer is 7.")
PREFILLED = (":", " seven, or \\boxed{7}", "</s>")


def scripted(folder, *scripts, context=8192, template=""):
    """A model that follows each token of a script with the next, whatever came before."""
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template += template
    tokenizer.add_tokens([word for script in scripts for word in script if len(word) > 1 and word != "</s>"])
    size = len(tokenizer) + -len(tokenizer) % 8
    shape = {"vocab_size": size, "hidden_size": size, "num_hidden_layers": 2, "max_position_embeddings": context}
    model = tiny_model(tie_word_embeddings=False, **shape).requires_grad_(False)
    for block in model.model.layers:
        block.self_attn.o_proj.weight.zero_()
        block.mlp.down_proj.weight.zero_()
    model.model.embed_tokens.weight.copy_(torch.eye(size))
    model.lm_head.weight.zero_()
    for script in scripts:
        for this, following in pairwise(tokenizer.convert_tokens_to_ids(list(script))):
            model.lm_head.weight[following, this] = 3
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def study(tmp_path):
    data = write_jsonl(tmp_path / "sum.jsonl", [{"question": "What is 3 + 4?", "answer": "7"}])
    arms = {"k": 2, "grafts": "none", "controls": "none", "probes": 0}
    return graft.Study(data=data, out=tmp_path / "run", prompt="{question}", **arms)


def test_a_loop_ends_long_before_the_default_cap_and_is_the_cause(study, tmp_path):
    run = graft.run(study, model=scripted(tmp_path / "model", CIRCLE), progress=False)
    endless = "".join(CIRCLE[1:4]) * 100
    assert run.settings["max_new_tokens"] == 4096
    for chain in exported(run):
        assert (chain["stop"], chain["correct"]) == ("loop", False) and len(chain["tokens"]) < 100
        assert chain["text"] == endless[: Endings().find(endless).length]
    assert [row["cause"] for row in exported(run, "problems")] == ["loop"]


@pytest.mark.parametrize("off", [{"end_loops": False}, {"preset": "paper", "balance": "none"}])
def test_a_loop_runs_to_the_cap_where_the_rule_is_off(study, tmp_path, off):
    run = graft.run(study, model=scripted(tmp_path / "model", CIRCLE), max_new_tokens=120, progress=False, **off)
    assert {(chain["stop"], len(chain["tokens"])) for chain in exported(run)} == {("length", 120)}


def test_an_older_run_resumes_under_its_own_cap_and_with_no_new_ending(study, tmp_path):
    model = scripted(tmp_path / "model", INVENTING)
    run = graft.run(study, model=model, max_new_tokens=150, end_loops=False, stop=[], progress=False)
    before, header = exported(run), json.loads((run.path / "run.json").read_text())
    del header["settings"]["end_loops"], header["settings"]["stop"]
    (run.path / "run.json").write_text(json.dumps(header | {"format": 2}))
    for shard in run.path.glob("chains/*"):
        shard.unlink()
    assert exported(graft.run(out=run.path, progress=False)) == before
    assert {chain["stop"] for chain in before} == {"length"}


@pytest.mark.parametrize(("stop", "text"), [(None, "The answer is 7."), ("is 1", "The answer is 7.\n\nQ: What ")])
def test_a_reply_ends_at_its_stop_text_or_else_at_an_invented_question(study, tmp_path, stop, text):
    run = graft.run(study, model=scripted(tmp_path / "model", INVENTING), stop=stop, progress=False)
    chains = {(chain["text"], chain["stop"], chain["correct"], len(chain["tokens"])) for chain in exported(run)}
    assert chains == {(text, "eos", True, 3 if stop else 2)}


def test_a_special_token_can_be_a_stop_text(study, tmp_path):
    model = scripted(tmp_path / "model", ("]", "It is \\boxed{7}", "<pad>", "or is it", "</s>"))
    run = graft.run(study, model=model, stop="<pad>", progress=False)
    assert {chain["text"] for chain in exported(run)} == {"It is \\boxed{7}"}


def test_a_prefill_opens_every_reply(study, tmp_path):
    run = graft.run(study, model=scripted(tmp_path / "model", CIRCLE, PREFILLED), prefill="In short:", progress=False)
    assert {(chain["text"], chain["correct"]) for chain in exported(run)} == {("In short: seven, or \\boxed{7}", True)}
    with pytest.raises(graft.GraftError, match="--prefill"):
        graft.run(out=run.path, prefill="At length:")


@pytest.mark.parametrize(
    ("template", "context", "cap"), [("", 40_000, 4096), ("<think>", 40_000, 32_768), ("<think>", 9000, 9000)]
)
def test_the_default_cap_follows_the_model(study, tmp_path, template, context, cap):
    model = scripted(tmp_path / "model", ("<think>", "</think>"), context=context, template=template)
    with prepared(study.replace(model=model)) as job:
        cost = estimate(job)
    assert job.study.max_new_tokens == cap and cost.likely_tokens < cost.most_chains * cap / 2


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
def test_an_ended_chain_is_the_opening_of_the_whole_one_in_any_batch(study, data, tmp_path, kind):
    study = study.replace(model=save_checkpoint(tmp_path / "model", kind), data=data, limit=3, max_new_tokens=30)

    def chains(name, **settings):
        run = graft.run(study, out=tmp_path / name, progress=False, **settings)
        return {(chain["problem_id"], chain["arm"]): chain for chain in exported(run)}

    whole, ended = chains("whole", stop=[]), chains("ended", stop="{2}")
    assert ended == chains("alone", stop="{2}", batch_size=1)
    assert any("{2}" in chain["text"] for chain in whole.values())
    for name, chain in ended.items():
        assert chain["text"] == whole[name]["text"].partition("{2}")[0]
        assert chain["tokens"] == whole[name]["tokens"][: len(chain["tokens"])]


def test_a_turn_that_outgrows_the_context_is_unknown(study, tmp_path):
    model = scripted(tmp_path / "model", ("]", "It is \\boxed{8}", "</s>"), context=128)
    chains = {chain["arm"]: chain for chain in exported(graft.run(study, model=model, turns=3, progress=False))}
    assert (chains["turn:1"]["outcome"], chains["turn:1"]["correct"]) == ("too_long", None) and "turn:2" not in chains


def test_the_most_chains_count_every_turn(checkpoint, study):
    def most(**settings):
        with prepared(study.replace(model=checkpoint, **settings)) as job:
            return estimate(job).most_chains

    assert most(turns=10) == most() + 10
