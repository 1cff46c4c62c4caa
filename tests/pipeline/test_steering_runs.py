"""Steering, spans, heads, tokens and sampled grafts, from settings to report."""

import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

import graft
from graft.analyses.base import Summary, design_for
from graft.pipeline.fit_record import fit_metadata
from graft.store.header import Header
from tests.support.helpers import exported, stored, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
QUICK = {"probes": 0, "controls": "none", "k": 1, "max_new_tokens": 6, "progress": False}
WORDS = [
    "apple",
    "brook",
    "cloud",
    "daisy",
    "ember",
    "frost",
    "grape",
    "heron",
    "ivory",
    "jewel",
    "koala",
    "lemon",
    "mango",
    "night",
    "olive",
    "pearl",
]


@pytest.fixture
def unlike(tmp_path):
    """Problems of which none is another's sibling."""
    rows = [{"id": word, "question": " ".join([word] * 4), "answer": str(i % 4)} for i, word in enumerate(WORDS)]
    return write_jsonl(tmp_path / "unlike.jsonl", rows)


def test_a_fitted_vector_is_judged_at_its_block_on_other_problems(checkpoint, unlike, tmp_path, cli):
    out, file = tmp_path / "run", tmp_path / "direction.safetensors"
    first = graft.run(model=checkpoint, data=unlike, out=out, limit=6, grafts="none", layer=1, **QUICK)
    direction = torch.randn(48, generator=torch.Generator().manual_seed(0))
    save_file({"direction": direction}, file, fit_metadata(0, first.problems))
    fitted = {problem.id for problem in first.problems}

    steer = ["--vectors", file, "--grafts", "add:direction*3,ablate:direction", "--at", "every", "--nulls", 3]
    assert "fitted on every stratum problem" in cli("run", "--out", out, *steer).stdout
    printed = cli("run", "--out", out, "--vectors", file, "--limit", 16, "--audit", 4, "--budget", 10**6).stdout
    run = graft.open_run(out)
    assert run.settings["layer"] == [0]
    (found,) = run.summary()["steering"]["vectors"]
    problems = exported(run, "problems")
    assert found["fitted"] == sum(row["problem_id"] in fitted and not row["right_samples"] for row in problems) > 0
    nulls = [row for row in exported(run) if "null-" in row["arm"]]
    assert found["n"] == 4 and len(nulls) == 4 * 2 * 3 and not fitted & {row["problem_id"] for row in nulls}
    assert not any("null-" in arm for row in problems for arm in row["right_arms"])
    assert "incomplete" not in {row["verdict"] for row in problems} and graft.status(out)["finished"]
    for text in (printed, str(run), (out / "report.html").read_text()):
        assert "steering along direction solves" in text.lower() and "nothing is claimed" in text
        assert "Greedy decoding plus" not in text
    assert len(run.table("steering")) == 2
    assert Summary.from_json(run.summary()).to_json() == run.summary()


def test_a_null_that_is_no_longer_asked_for_is_still_no_try(study, tmp_path):
    run = graft.run(study, out=tmp_path / "run", limit=8, grafts="add:avg*8", nulls=6, **QUICK)
    verdicts = run.summary()["verdicts"]
    assert any(row["correct"] for row in exported(run) if "null-" in row["arm"])
    assert graft.run(out=run.path, nulls=0, progress=False).summary()["verdicts"] == verdicts


@pytest.mark.parametrize(("grafts", "nulls"), [("add:avg*2", "per-problem"), ("zero", 19)])
def test_an_older_run_keeps_its_per_problem_control(grafts, nulls):
    header = Header(graft.Study(grafts=grafts, layer=1)).to_json() | {"format": 2}
    del header["settings"]["nulls"], header["settings"]["graft_samples"], header["fitted"]
    study = Header.from_json(json.loads(json.dumps(header))).study
    design = design_for(study)
    assert study.nulls == nulls and not design.measures
    assert ("add:random:avg*2@1" in [arm.name for arm in design.retries]) == (nulls == "per-problem")


def test_spans_heads_tokens_and_samples_are_stored_resumed_reported_and_imported(study, tmp_path):
    where = {"layer": "0..1,all", "component": "block,head:1", "at": "prompt:0..2,token:{, ,last"}
    run = graft.run(study, out=tmp_path / "run", limit=3, grafts="identity", graft_samples=2, **where, **QUICK)
    blocks = json.loads((run.path / "run.json").read_text())["model"]["blocks"]
    assert run.settings["layer"] == ["0..1", *range(blocks)]
    assert run.settings["at"] == ["prompt:0..2", "token:{%2C%20", "last"]
    chains = {(row["problem_id"], row["arm"]): row["tokens"] for row in exported(run)}
    paired = [(problem, arm) for problem, arm in chains if "#" in arm]
    assert any(arm == "identity@0..1.head:1/prompt:0..2#1" for _, arm in paired)
    assert all(chains[problem, arm] == chains[problem, f"sample:{1 + int(arm[-1])}"] for problem, arm in paired)
    summary = run.summary()
    assert summary["recovery"]["layer"] == "0..1" and {row["p"] for row in summary["sampled_grafts"]} == {1}

    before = stored(run.path)
    (run.path / ".finished.json").unlink()
    assert stored(graft.run(out=run.path, progress=False).path) == before
    again = graft.import_run(run.export("chains", tmp_path / "chains.jsonl"), out=tmp_path / "again", k=1)
    assert again.settings["graft_samples"] == 2 and set(again.settings["layer"]) == set(run.settings["layer"])


def test_what_cannot_follow_a_span_refuses_it(finished, tmp_path):
    folder = shutil.copytree(finished.path, tmp_path / "run")
    wrong = next(row for row in exported(finished) if row["arm"] == "greedy" and row["correct"] is False)
    with pytest.raises(graft.GraftError, match="one block at a time"):
        graft.locate(folder, wrong["problem_id"], layer="0..1")
    with pytest.raises(graft.GraftError, match="Layer 99 is out of range"):
        graft.run(out=folder, layer="1..99")


@pytest.mark.parametrize("setting", [{"nulls": -1}, {"nulls": "many"}, {"layer": "3..1"}, {"graft_samples": -1}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(graft.GraftError, match=r"Bad|backwards"):
        graft.Study(**setting)
