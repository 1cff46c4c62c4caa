"""Whole runs and `graft check`, on each choice of kernels and in half precision."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

import graft
from graft.arms.registry import parse_arm
from graft.edits import Place
from graft.engine.kernels import matmul as products
from graft.engine.sites import Sites
from tests.support.helpers import assert_refused, exported, flags
from tests.support.models import plain_logits, save_checkpoint

pytestmark = pytest.mark.usefixtures("undrawn")


def environments(folder):
    return json.loads((folder / "run.json").read_text())["environments"]


def tokens(run):
    return {(row["problem_id"], row["arm"]): row["tokens"] for row in exported(run)}


@pytest.fixture(scope="module")
def brief(study, tmp_path_factory):
    """Small enough for Triton's interpreter."""
    folder = tmp_path_factory.mktemp("brief")
    model = save_checkpoint(folder / "model", chat=False, num_hidden_layers=2, num_key_value_heads=1)
    few = {"limit": 1, "k": 1, "layer": 0, "grafts": "avg,zero", "controls": (), "max_new_tokens": 4}
    return study.replace(model=model, scope="all", probes=0, dtype="float32", **few)


def test_a_run_on_triton_equals_a_hooked_forward(brief, cli, tmp_path, quick_interpreter):
    assert cli("run", *flags(brief), "--kernels=triton", "--out", tmp_path).exit_code == 0
    assert [(env["kernels"], env["sampler"]) for env in environments(tmp_path)] == [("triton", "device")]
    model = AutoModelForCausalLM.from_pretrained(brief.model)
    prompt = json.loads(next(tmp_path.glob("prompts/*")).read_text())["tokens"]
    fixed = {parse_arm(arm): chain for (_, arm), chain in tokens(tmp_path).items() if "sample" not in arm}
    assert len(fixed) == 3
    assert all(plain_logits(model, prompt, chain, arm).argmax(-1).tolist() == chain for arm, chain in fixed.items())


def test_a_run_finishes_on_torch_if_a_kernel_is_wrong(brief, tmp_path, monkeypatch, caplog, quick_interpreter):
    monkeypatch.setattr("graft.engine.kernels.cuda.attention.attend", lambda q, *_: q.transpose(0, 1))
    with pytest.raises(graft.GraftError, match="--kernels triton cannot be used"):
        graft.run(brief, kernels="triton", out=tmp_path / "refused", progress=False)
    monkeypatch.setattr("graft.engine.build.wants_triton", lambda kernels, _: kernels == "auto")  # as on CUDA
    run = graft.run(brief, out=tmp_path / "fallen", progress=False)
    assert caplog.text.count("Using torch's kernels") == 1 and environments(run.path)[0]["kernels"] == "torch"
    assert tokens(run) == tokens(graft.run(brief, kernels="torch", out=tmp_path / "asked", progress=False))


def test_triton_on_a_cpu_needs_the_interpreter(brief, cli, tmp_path, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    result = cli("run", *flags(brief), "--kernels=triton", "--device=cpu", "--out", tmp_path / "run")
    assert_refused(result, "TRITON_INTERPRET=1")


def test_bfloat16_gives_the_same_run_at_any_batch_size(study, tmp_path):
    half = study.replace(dtype="bfloat16", limit=4, probes=0, grafts="avg,shuf")
    runs = [graft.run(half, batch_size=size, out=tmp_path / str(size), progress=False) for size in (1, 3, 64)]
    assert tokens(runs[0]) == tokens(runs[1]) == tokens(runs[2])
    assert (runs[0].summary()["batch_invariant"], runs[0].summary()["batch_noise"]) == (True, None)


def test_without_the_promise_the_change_is_measured_and_shown(study, cli, tmp_path, monkeypatch):
    def jittery(matrix, bias):
        """Far worse than rounding, in all but the small batches of the trial at load."""
        return lambda x: torch.nn.functional.linear(x, matrix, bias) * (1 + 0.1 * (len(x) > 40) * (len(x) % 5))

    monkeypatch.setattr("graft.engine.kernels.suite.cpu_products", lambda *_: products.Products([jittery]))
    run = graft.run(study, grafts="avg", probes=0, device="cpu", out=tmp_path, progress=False)
    summary, greedy = run.summary(), {}
    for folder in (tmp_path, tmp_path / "repeats"):
        for row in (json.loads(line) for shard in folder.glob("chains/*") for line in shard.read_text().splitlines()):
            greedy.setdefault(row["problem"], []).extend([row["tokens"]] * (row["arm"] == "greedy"))
    changed = [pair[0] != pair[1] for pair in greedy.values() if len(pair) == 2]
    noise = summary["batch_noise"]["changed"]
    assert summary["batch_invariant"] is False and environments(tmp_path)[0]["batch_invariant"] is False
    assert (noise["hits"], noise["n"]) == (sum(changed), summary["stratum"]) and noise["hits"]
    assert "batch" in cli("report", tmp_path).stdout.split("Retry")[1].split("Grafts")[0]
    assert f"another batch alone changes {noise['hits']} of" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("dtype", "promised"), [("float32", True), ("bfloat16", False)])
def test_an_environment_from_before_the_promise(finished, tmp_path, dtype, promised):
    header = json.loads((shutil.copytree(finished.path, tmp_path / "run") / "run.json").read_text())
    header["settings"]["dtype"], header["environments"] = dtype, [{"device": "cpu"}]
    (tmp_path / "run/run.json").write_text(json.dumps(header))
    summary = graft.open_run(tmp_path / "run").summary()
    assert summary["batch_invariant"] is promised and any("any batch" in w for w in summary["warnings"]) != promised


def test_a_graft_above_the_last_block_that_writes_the_cache(study, tmp_path, caplog):
    model = save_checkpoint(tmp_path / "gemma", "gemma4_text")
    run = graft.run(study, model=model, layer=[0, 2], grafts="avg", limit=3, probes=1, out=tmp_path / "run")
    notice = "a graft at block 2 acts through the first token only"
    assert notice in caplog.text and any(notice in warning for warning in run.summary()["warnings"])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("fault", [None, "block", "position"])
def test_check_passes_rounding_and_fails_a_graft_that_is_off_by_one(checkpoint, cli, dtype, fault, monkeypatch):
    write = Sites.write

    def off_by_one(sites, edit):
        change = {"layer": 3 - edit.layer} if fault == "block" else {"place": Place("step", 1)}
        return write(sites, replace(edit, **change))

    if fault:
        monkeypatch.setattr(Sites, "write", off_by_one)
    result = cli("check", checkpoint, "--dtype", dtype, "--layer=1,2", "--limit=1", "--max-new-tokens=3", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"], report["engine"]) == (int(bool(fault)), not fault, "fast")
    assert (report["plain_error"] is None) == (dtype == "float32") and report["errors"]["greedy"] < report["tolerance"]
