"""However a run is stopped, extended or shared, it ends with the same chains."""

import errno
import json
import os
import shutil
import signal
from functools import partial

import pytest

import graft
from graft.models.checkpoints import Checkpoint
from graft.pipeline.prepare import prepare
from tests.support.helpers import assert_refused, exported, flags, once_stored, signalled_run, stored, write_jsonl
from tests.support.models import save_checkpoint

pytestmark = pytest.mark.usefixtures("undrawn")


def assert_each_ran_once(folder):
    keys = [(record["problem"], record["arm"]) for record in stored(folder)]
    assert len(keys) == len(set(keys))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "copy")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_then_a_resume(study, finished, tmp_path, number):
    process = signalled_run(study, tmp_path, number)
    errors = process.communicate()[1]
    if number == signal.SIGKILL:
        assert process.returncode == -signal.SIGKILL, errors
    else:
        assert process.returncode == 130 and f"graft run --out {tmp_path}" in errors and "Traceback" not in errors
    assert graft.open_run(tmp_path).summary()["undecided"] > 0
    assert exported(graft.run(out=tmp_path)) == exported(finished)
    assert_each_ran_once(tmp_path)


def test_a_second_writer(study, finished, tmp_path):
    # The first writer stands still until the second has begun to write.
    process = signalled_run(study, tmp_path, signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()
    wake = partial(process.send_signal, signal.SIGCONT)
    try:
        with once_stored(tmp_path, len(stored(tmp_path)) + 1, wake):
            graft.run(study, out=tmp_path)
    finally:
        wake()
    process.communicate()
    assert process.returncode == 0 and len(list(tmp_path.glob("chains/*"))) == 2
    assert exported(tmp_path) == exported(finished)


def test_a_full_disk(study, finished, tmp_path, cli, monkeypatch):
    write, writes, torn = os.write, [], []

    def filling(file, data):
        if b'"text"' in bytes(data) or len(torn) == 1:
            writes.append(bytes(data))
            if len(writes) == 5:
                torn.append(bytes(data))
                return write(file, data[:20])
            if len(writes) == 6:
                torn.append(None)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(file, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        result = cli("run", *flags(study), "--out", tmp_path)
    assert_refused(result, "No space left", "Every finished chain is saved", f"graft run --out {tmp_path}")
    assert len(stored(tmp_path)) == sum(batch.count(b"\n") for batch in writes[:5] + writes[7:])
    assert exported(graft.run(out=tmp_path)) == exported(finished)
    assert_each_ran_once(tmp_path)


def test_a_finished_run_loads_no_weights(copy, finished, monkeypatch):
    monkeypatch.delattr(Checkpoint, "load")
    assert graft.run(out=copy).summary() == finished.summary()


def test_torn_and_damaged_lines_and_lost_grades(copy, finished, caplog):
    (shard,) = copy.glob("chains/*")
    lines = shard.read_bytes().splitlines(True)
    shard.write_bytes(b"".join([*lines[:3], b"\0\0\n", b"[]\n", *lines[5:-1], lines[-1][:30]]))
    shutil.rmtree(copy / "grades")
    assert exported(graft.run(out=copy)) == exported(finished)
    assert "damaged record" in caplog.text


def test_growing_limit_k_and_layers(study, finished, tmp_path):
    graft.run(study, out=tmp_path, limit=5, k=2, layer=0)
    grown = graft.run(out=tmp_path, limit=24, k=3, layer="1,0")
    assert_each_ran_once(tmp_path)
    chains = {(row["problem_id"], row["arm"]): row for row in exported(grown)}
    assert all(chains[row["problem_id"], row["arm"]] == row for row in exported(finished))
    across_layers = {"layers": None, "best": None}
    assert grown.summary()["recovery"] | across_layers == finished.summary()["recovery"] | across_layers


def test_raising_the_cap_reruns_only_cut_off_chains(study, finished, tmp_path):
    first = exported(graft.run(study, out=tmp_path, max_new_tokens=5))
    raised = graft.run(out=tmp_path, max_new_tokens=12)
    rows = exported(raised)
    assert len(stored(tmp_path)) == len(rows) + sum(row["stop"] == "length" for row in first)
    assert all(row in rows for row in exported(finished))
    assert raised.summary()["recovery"] == finished.summary()["recovery"]


def test_new_ids_and_golds_regrade_without_decoding(copy, finished, tmp_path):
    rows = [{"id": f"new-{p.id}", "question": p.question, "answer": "1"} for p in reversed(finished.problems)]
    run = graft.run(out=copy, data=write_jsonl(tmp_path / "mended.jsonl", rows))
    assert_each_ran_once(copy)
    assert all(row["correct"] == (row["answer"] == "1") for row in exported(run))


@pytest.mark.parametrize(
    "flag",
    ["--temperature=1", "--top-p=1", "--seed=1", "--prompt=Q {question}", "--system=Hi", "--dtype=bf16",
     "--max-new-tokens=4", "--data=builtin", "--template-args=a=1"],
)  # fmt: skip
def test_a_setting_that_changes_output_is_refused_by_name(copy, cli, flag):
    before = (copy / "run.json").read_bytes()
    assert_refused(cli("run", "--out", copy, flag), flag.partition("=")[0])
    assert (copy / "run.json").read_bytes() == before


def test_a_model_is_known_by_its_content(study, tmp_path, cli):
    model = save_checkpoint(tmp_path / "model")
    graft.run(study, model=model, out=tmp_path / "run", limit=1)
    moved = shutil.copytree(model, tmp_path / "moved")
    save_checkpoint(model, seed=1)
    assert_refused(cli("run", "--out", tmp_path / "run"), "model differs")
    assert cli("run", "--out", tmp_path / "run", "--model", moved).exit_code == 0


def test_without_out_other_settings_get_another_folder(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [graft.run(study, limit=1, seed=seed).path for seed in (0, 1, 0)]
    assert paths[0] == paths[2] != paths[1]


@pytest.mark.parametrize("shards", [["0/3", "1/3", "2/3"], ["2/2", "1/2"]])
def test_shards_cover_the_run_once(study, finished, tmp_path, shards):
    counts = [len(exported(graft.run(study, out=tmp_path, shard=shard))) for shard in shards]
    assert counts == sorted(set(counts)) and exported(tmp_path) == exported(finished)
    assert_each_ran_once(tmp_path)


def test_a_folder_cannot_grant_remote_code_or_name_a_host(copy):
    header = json.loads((copy / "run.json").read_text())
    header["settings"] |= {"trust_remote_code": True, "ray_address": "127.0.0.1:1"}
    (copy / "run.json").write_text(json.dumps(header))
    study = prepare(graft.Study(out=copy)).study
    assert (study.trust_remote_code, study.ray_address) == (False, None)
