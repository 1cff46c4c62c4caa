"""Vectors in other tools' formats, each written by that format's own writer."""

import json
import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

import graft
from graft.models.checkpoints import Checkpoint
from graft.pipeline.fit_record import layer_of
from graft.study import Study
from graft.vectors.definitions import lookup
from graft.vectors.files import check_depth, load_vectors
from tests.vectors.test_interventions import QUICK, greedy_under

pytestmark = pytest.mark.usefixtures("undrawn")
ROWS = torch.randn(9, 48, generator=torch.Generator().manual_seed(0))


def control_vector(path, directions, prefix="direction"):
    writer = pytest.importorskip("gguf").GGUFWriter(path, "controlvector")
    writer.add_string("controlvector.model_hint", "llama")
    for block, values in directions.items():
        writer.add_tensor(f"{prefix}.{block}", values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def sae(folder, decoder=ROWS, hook="blocks.1.hook_resid_post"):
    folder.mkdir()
    weights = {"W_dec": decoder, "W_enc": decoder.T.contiguous(), "b_dec": torch.zeros(48)}
    save_file(weights, folder / "sae_weights.safetensors")
    (folder / "cfg.json").write_text(json.dumps({"d_in": 48, "metadata": {"hook_name": hook}}))


def write(path, content):
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".gguf":
        control_vector(path, content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".npz":
        np.savez(path, **content)
    elif path.suffix == ".safetensors":
        save_file(content, path)
    elif path.suffix == ".pt":
        torch.save(content, path)
    else:
        sae(path, **content)


@pytest.mark.parametrize(
    ("file", "content", "row", "name", "at_block_1"),
    [
        ("calm.npy", ROWS[3].double().numpy().astype(">f8"), "", "calm", ROWS[3]),
        ("calm.npy", np.asfortranarray(ROWS.numpy()), ":4", "feature-4", ROWS[4]),
        ("calm.npy", ROWS[:2, None].numpy(), "", "calm", ROWS[1]),
        ("12 calm.v2.npy", ROWS[:1].numpy(), "", "vector-12-calm-v2", ROWS[0]),
        ("a:3.npy", ROWS[3].numpy(), "", "a-3", ROWS[3]),
        ("a:3.npy", ROWS.numpy(), ":0", "feature-0", ROWS[0]),
        ("params.npz", {"W_dec": ROWS.numpy(), "W_enc": ROWS.T.numpy()}, ":8", "feature-8", ROWS[8]),
        ("calm.pt", torch.nn.Parameter(ROWS[2].bfloat16()), "", "calm", ROWS[2].bfloat16().float()),
        ("calm.pt", ROWS[None], ":5", "feature-5", ROWS[5]),
        ("calm.pt", [ROWS[4], ROWS[5]], "", "calm", ROWS[5]),
        ("calm.pt", {10: ROWS[0], 1: ROWS[6], 2: ROWS[2]}, "", "calm", ROWS[6]),
        ("v.pt", {"calm": ROWS[7], "layer": torch.tensor(1), "model": "tiny"}, "", "calm", ROWS[7]),
        ("v.pt", {"calm": {"1": ROWS[7]}}, "", "calm", ROWS[7]),
        ("v.safetensors", {"calm": ROWS[:2]}, "", "calm", ROWS[1]),
        ("calm.gguf", {2: ROWS[2], 1: ROWS[1].half()}, "", "calm", ROWS[1].half().float()),
        ("layer:1", {}, ":007", "feature-7", ROWS[7]),
        ("sae", {}, "/sae_weights.safetensors:2", "feature-2", ROWS[2]),
    ],
)
def test_each_layout_gives_its_vector(tmp_path, file, content, row, name, at_block_1):
    write(tmp_path / file, content)
    load_vectors([f"{tmp_path / file}{row}"])
    assert torch.equal(lookup(name).at(1), at_block_1)


def test_a_control_vector_and_a_feature_steer_from_a_study_file_and_may_not_change(study, tmp_path):
    control_vector(tmp_path / "calm.gguf", {0: ROWS[0], 1: ROWS[1]})
    sae(tmp_path / "sae")
    (tmp_path / "study.toml").write_text('vectors = ["calm.gguf", "sae:7"]')
    vectors = Study.from_file(tmp_path / "study.toml").vectors
    settings = QUICK | {"vectors": vectors, "grafts": "add:calm*9,feature-7", "layer": "0,1", "at": "every", "limit": 1}
    run = graft.run(study, out=tmp_path / "run", **settings)
    model, (problem,) = AutoModelForCausalLM.from_pretrained(study.model), run._contents.ledger.problems.values()
    for name, row in (("add:calm*9@0/every", 0), ("add:calm*9@1/every", 1), ("feature-7@1/every", 7)):
        greedy_under(model, run, problem, name, lambda _, row=row: ROWS[row])
    graft.run(study, out=run.path, **settings)
    control_vector(tmp_path / "calm.gguf", {0: ROWS[0], 1: ROWS[2]})
    with pytest.raises(graft.GraftError, match=r"calm.* is not the one"):
        graft.run(study, out=run.path, **settings)


@pytest.mark.parametrize(
    ("file", "content", "row", "words"),
    [
        ("calm.gguf", {1: ROWS[1, :47]}, "", "width of 47.* 48"),
        ("calm.gguf", {0: ROWS[0]}, "", "nothing for block 1.* its blocks: 0"),
        ("calm.gguf", {1: ROWS[0]}, ":1", "0 matrices"),
        ("calm.gguf", b"GGUF", "", "not a gguf file"),
        ("calm.npy", np.zeros((600, 48)), "", "write FILE:ROW"),
        ("calm.npy", ROWS.numpy(), ":-1", "'-1' is not a row"),
        ("calm.npy", ROWS[0].numpy(), ":1", "0 matrices"),
        ("calm.npy", np.array([{"calm": 1}]), "", "not a npy file of numbers"),
        ("calm.npy", np.array(["1.5"] * 48), "", "not a npy file of numbers"),
        ("calm.npz", {"calm": np.array([{}])}, "", "not a npz file of numbers"),
        ("calm.pt", {-1: ROWS[0]}, "", "no block -1"),
        ("calm.pt", {0: ROWS[0], 1: ROWS[1, :5]}, "", "one width"),
        ("calm.pt", ROWS[0] * 1j, "", "complex"),
        ("calm.pt", {"note": "calm"}, "", "no tensors"),
        ("calm.pt", b"", "", "not a pt file"),
        ("calm.pkl", b"", "", "never loads pickled code"),
        ("calm.csv", b"1,2", "", r"reads them from .*\.npy"),
        ("zero.npy", ROWS[0].numpy(), "", "built-in"),
        ("sae", {}, ":9", "no feature 9: its rows are 0 to 8"),
        ("sae", {}, "", "Choose a feature"),
        ("sae", {"hook": "blocks.1.attn.hook_z"}, ":1", "across all heads"),
    ],
)
def test_faults_are_named_before_weights_load(study, tmp_path, monkeypatch, file, content, row, words):
    monkeypatch.setattr(Checkpoint, "load", None)
    write(tmp_path / file, content)
    with pytest.raises(graft.GraftError, match=words):
        graft.run(study, out=tmp_path / "run", vectors=f"{tmp_path / file}{row}", grafts="calm")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("hook", "block"), [("12.hook_resid_post", 12), ("12.hook_resid_pre", 11), ("3.hook_mlp_out", 3)]
)
def test_a_feature_knows_its_block(tmp_path, hook, block):
    sae(tmp_path / "sae", hook=f"blocks.{hook}")
    load_vectors([f"{tmp_path}/sae:1"])
    assert layer_of("feature-1") == block


@pytest.mark.parametrize(
    ("content", "words"), [({1: ROWS[0], 2: ROWS[1]}, "row for block 2"), (ROWS[:3], r"shape \(3, 48\).* embeddings")]
)
def test_rows_that_are_not_the_models_blocks_are_refused(tmp_path, content, words):
    torch.save(content, tmp_path / "calm.pt")
    load_vectors([str(tmp_path / "calm.pt")])
    check_depth("calm", 3)
    with pytest.raises(graft.GraftError, match=words):
        check_depth("calm", 2)


def test_a_models_own_gguf_is_refused(tmp_path):
    control_vector(tmp_path / "model.gguf", {0: ROWS}, prefix="blk")
    with pytest.raises(graft.GraftError, match="no control vector"):
        load_vectors([str(tmp_path / "model.gguf")])


def test_two_saes_may_not_give_the_same_name(tmp_path):
    sae(tmp_path / "one")
    sae(tmp_path / "two")
    load_vectors([f"{tmp_path}/one:1", f"{tmp_path}/one/sae_weights.safetensors:1", f"{tmp_path}/two:2"])
    with pytest.raises(graft.GraftError, match=r"Both .* 'feature-1'"):
        load_vectors([f"{tmp_path}/one:1", f"{tmp_path}/two:1"])


@pytest.mark.parametrize("file", ["calm.pt", "calm.npy"])
def test_pickled_code_does_not_run(tmp_path, file):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write(tmp_path / file, np.array([MakesFolder()]) if file.endswith("npy") else {"calm": MakesFolder()})
    with pytest.raises(graft.GraftError):
        load_vectors([str(tmp_path / file)])
    assert not (tmp_path / "ran").exists()
