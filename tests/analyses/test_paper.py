"""The preset, and the paper's own files."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, GenerationConfig

import graft
from graft.analyses.presenting import sections
from graft.edits import PAPER_GRAFTS
from graft.study.presets import form_of
from tests.support.helpers import assert_refused, exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def test_the_preset_decodes_as_generate_does_and_flags_override_it(checkpoint, data, tmp_path):
    model = shutil.copytree(checkpoint, tmp_path / "model")
    config = GenerationConfig.from_pretrained(model)
    config.update(do_sample=True, top_k=20, repetition_penalty=1.6)
    config.save_pretrained(model)
    small = {"limit": 3, "max_new_tokens": 24, "k": 2, "probes": 0}
    run = graft.run(model=model, data=data, preset="paper", out=tmp_path / "run", **small)
    settings = run.settings
    assert (settings["top_k"], settings["repetition_penalty"], settings["grafts"]) == (20, 1.6, list(PAPER_GRAFTS))
    assert settings["prompt"].endswith("{question}") and "####" in settings["prompt"] and len(run.problems) == 3
    plain = AutoModelForCausalLM.from_pretrained(model)
    for row in (row for row in exported(run) if row["arm"] == "greedy"):
        ids = torch.tensor([row["prompt_tokens"]])
        assert plain.generate(ids, do_sample=False, max_new_tokens=24)[0, ids.shape[1] :].tolist() == row["tokens"]
    assert graft.run(out=run.path).settings == settings
    own = {"top_k": 0, "grafts": "zero", "prompt": "{question}"}
    other = graft.run(model=model, data=data, preset="paper", out=tmp_path / "other", **small, **own).settings
    assert [other[name] for name in (*own, "repetition_penalty")] == [None, ["zero"], "{question}", 1.6]


def test_each_set_gets_its_form_of_prompt(shared_data):
    sets = [graft.load_problems(shared_data / f"problems/{n}.jsonl") for n in ("gsm8k_test", "math500", "mmlu_pro_600")]
    assert list(map(form_of, sets)) == ["number", "box", "choice"]


def test_a_balanced_limit_is_even_and_nested(tmp_path):
    rows = [{"question": f"{i}?", "answer": i, "Subject": "aaaaaabbbc"[i % 10]} for i in range(100)]
    few, more = (
        graft.load_problems(write_jsonl(tmp_path / "d.jsonl", rows), limit=n, balance="auto") for n in (12, 50)
    )
    assert set(few) < set(more) and Counter(p.columns["Subject"] for p in more) == {"a": 20, "b": 20, "c": 10}


def test_the_grid_uses_the_preset():
    files = list((Path(__file__).parents[2] / "experiments/blind-spot").glob("*.toml"))
    assert [graft.Study.from_file(file).preset for file in files] == ["paper"] * 12


def predictions(root, folder, right):
    rows = [
        {"id": f"gsm8k_{i:04}", "question": f"What is {i} + 1?", "expected": str(i + 1)}
        | {"generated": f"We add, in {folder}.\n#### {answer}", "extracted_answer": str(answer), "correct": i in right}
        for i in range(6)
        for answer in [i + 1 if i in right else 99]
    ]
    (file := root / folder / "predictions.json").parent.mkdir(parents=True)
    file.write_text(json.dumps(rows, indent=2))
    return file


def test_their_files_import_under_the_arms_that_their_folders_name(tmp_path, cli):
    folders = {f"gsm8k_baseline_M_sampling_seed{seed}_1000/baseline_M": {0, 1} for seed in range(42, 48)}
    folders |= {
        "gsm8k_baseline_M_greedy_1000/baseline_M": {0, 2},
        "gsm8k_ac_random_unit_last_L26_M_greedy_1000/ac_trained_projection": {4},
        "gsm8k_ac_random_last_L26_M_greedy_1000/ac_trained_projection": {3},
        "gsm8k_ac_zero_llama8B_1000/ac_trained_projection": set(),
    }
    files = [predictions(tmp_path, *item) for item in folders.items()]
    run = graft.import_run(files, tmp_path / "run", model="Qwen/Qwen2.5-3B-Instruct", preset="paper")
    summary = run.summary()
    assert run.settings["grafts"] == ["zero", "noise", "gaussian"] and summary["imported"]["matched"]
    assert [point["hits"] for point in summary["recovery"]["curves"]["grafts"]] == [1, 1, 2, 3]
    beside = [(row["paper"]["hits"], row["run"] and row["run"]["hits"]) for row in summary["paper"]["rows"]]
    assert beside == [(58, 4), (0, 1), (5, 2), (8, None), (10, None)]
    assert "paper" in [section.name for section in sections(run._contents.summary)]

    unnamed = predictions(tmp_path, "mine/ac_trained_projection", {5})
    assert_refused(cli("import", files[0], unnamed, "--out", tmp_path / "a"), "--arms")
    named = graft.import_run([files[0], unnamed], tmp_path / "b", arms="sample,prev@3.mlp/step:2")
    assert (named.settings["at"], named.summary()["recovery"]["curves"]["grafts"]) == (["step:2"], None)


def test_an_import_can_be_given_controls(checkpoint, tmp_path):
    files = [predictions(tmp_path, f"x_sampling_seed{seed}/baseline_M", {0}) for seed in (1, 2)]
    graft.import_run(files, tmp_path / "run", preset="paper", max_new_tokens=6)
    run = graft.run(out=tmp_path / "run", model=checkpoint, probes=0)
    assert run.summary()["recovery"]["resample"]["n"] == 5 and "####" in run.settings["prompt"]
