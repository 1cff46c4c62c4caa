import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import graft
from graft.arms.registry import parse_arm
from tests.support.helpers import assert_refused, exported, parse_jsonl
from tests.support.models import save_checkpoint
from tests.support.places import expected_logits

pytestmark = pytest.mark.usefixtures("undrawn")


def test_each_row_is_the_state_of_a_hooked_pass(study, cli, tmp_path):
    grafts = {"grafts": "add:noise*0.3,shuf", "at": "step:2,every", "scope": "all", "controls": "none", "probes": 0}
    grafts["nulls"] = 0
    run = graft.run(study, k=1, limit=3, out=tmp_path / "run", **grafts)
    file, arms = tmp_path / "states.safetensors", "sample:0,add:noise*0.3@1/every,shuf@1/step:2"
    flags = "--layer", "1,2", "--at", "prompt:1,last,step:3,prompt:900", "--arms", arms
    result = cli("export", run.path, "--what", "activations", "--to", file, *flags)
    assert result.exit_code == 0 and "lacked the place" in result.stderr
    states, rows = load_file(file)["activations"], parse_jsonl(file.with_suffix(".rows.jsonl").read_text())
    assert len(states) == len(rows) and {row["at"] for row in rows} == {"prompt:1", "last", "step:3"}

    model, seen = AutoModelForCausalLM.from_pretrained(study.model), {}
    for layer in (1, 2):  # the output itself is kept, and the graft edits it in place
        model.model.layers[layer].register_forward_hook(lambda *hook, layer=layer: seen.update({layer: hook[2]}))
    chains = {(row["problem_id"], row["arm"]): row for row in exported(run)}
    for row in rows:
        chain = chains[row["problem_id"], row["arm"]]
        expected_logits(model, chain["prompt_tokens"], chain["tokens"], parse_arm(row["arm"]))
        torch.testing.assert_close(states[row["row"]], seen[row["layer"]][0, row["position"]], atol=2e-4, rtol=1e-4)
        assert row["token"] == [*chain["prompt_tokens"], *chain["tokens"]][row["position"]]

    every = load_file(run.export("activations", file, at="every", progress=False))["activations"]
    assert len(every) == sum(len(row["tokens"]) for row in chains.values() if row["arm"] == "greedy")


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--at middle", "not a place"), ("--layer 9", "out of range"), ("--arms zero@2", "no zero@2 chain"),
     ("--at step:500", "reaches that place"), ("--to x.pt", ".safetensors"), ("--what chains --layer 1", "not go")],
)  # fmt: skip
def test_a_bad_request_writes_nothing(finished, cli, tmp_path, flags, words):
    result = cli("export", finished.path, "--what", "activations", "--to", tmp_path / "a.safetensors", *flags.split())
    assert_refused(result, words)
    assert list(tmp_path.iterdir()) == []


def test_exported_components_sum_to_their_block_behind_a_norm(study, tmp_path):
    model = save_checkpoint(tmp_path / "gemma", "gemma2", num_hidden_layers=2)
    grafts = {"grafts": "add:noise", "layer": 1, "component": "attn", "scope": "all", "controls": "none", "probes": 0}
    grafts["nulls"] = 0
    run = graft.run(study, model=model, k=1, limit=1, out=tmp_path / "run", progress=False, **grafts)
    where = {"layer": "0,1", "component": "block,attn,mlp", "arms": "add:noise@1.attn"}
    file = run.export("activations", tmp_path / "states.safetensors", progress=False, **where)
    rows = parse_jsonl(file.with_suffix(".rows.jsonl").read_text())
    states = dict(zip([(row["layer"], row["component"]) for row in rows], load_file(file)["activations"], strict=True))
    torch.testing.assert_close(states[0, "block"] + states[1, "attn"] + states[1, "mlp"], states[1, "block"])
