"""A damaged or contested run folder is refused or repaired, by the file's name, and nothing in it is overwritten."""

import json
import shutil
from pathlib import Path

import pytest

import graft
from graft.pipeline.execute import execute
from graft.pipeline.prepare import prepare
from graft.store.folder import Folder
from tests.support.helpers import assert_refused, exported, flags, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
FORMAT_1 = Path(__file__).parent.parent / "fixtures/format-1"


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "copy")


@pytest.fixture
def brief(study):
    return study.replace(limit=2, k=1, grafts=(), controls=(), max_new_tokens=2, probes=0)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_chains_without_their_header(copy, study, cli, tmp_path):
    (copy / "run.json").unlink()
    before, rollouts = (
        contents(copy),
        write_jsonl(tmp_path / "r.jsonl", [{"question": "?", "answer": 1, "responses": ["1"]}]),
    )
    for command in (["run", *flags(study), "--out"], ["import", rollouts, "--out"], ["report"]):
        assert_refused(cli(*command, copy), "run.json")
    assert contents(copy) == before


@pytest.mark.parametrize("other", [{"k": 2}, {"limit": 3}, {"data": "builtin", "limit": 2}])
def test_two_runs_that_start_at_once(brief, other, tmp_path):
    first, second, same = (prepare(brief.replace(out=tmp_path, **change)) for change in ({}, other, {}))
    execute(first, show_progress=False)
    before = contents(tmp_path)
    with pytest.raises(graft.GraftError, match=r"run\.json"):
        execute(second, show_progress=False)
    execute(same, show_progress=False)
    assert contents(tmp_path) == before


def test_a_run_cannot_be_changed_under_a_live_writer(brief, tmp_path):
    graft.run(brief, out=tmp_path)
    (tmp_path / ".writer-killed").touch()
    with Folder(tmp_path).joined(), pytest.raises(graft.GraftError, match=r"Another graft is writing.*k = 1"):
        graft.run(out=tmp_path, k=2)
    assert graft.run(out=tmp_path, k=2).settings["k"] == 2 and not list(tmp_path.glob(".writer*"))


@pytest.mark.parametrize(
    "damage",
    [lambda x: [], lambda x: x[:-1], lambda x: x[1:], lambda x: [*x, x[0]], lambda x: [*x[:-1], x[-1][:20]],
     lambda x: [x[0].replace("mod 4", "mod 5"), *x[1:]]],
)  # fmt: skip
def test_a_damaged_list_of_problems(copy, finished, cli, damage):
    file = copy / "problems.jsonl"
    file.write_text("".join(damage(file.read_text().splitlines(True))))
    before = contents(copy)
    for command in (["report"], ["run", "--out"], ["grade"]):
        assert_refused(cli(*command, copy), "problems.jsonl")
    assert contents(copy) == before
    file.unlink()
    assert graft.run(out=copy).summary() == finished.summary()


def test_lines_cut_from_a_format_1_list(tmp_path):
    file = shutil.copytree(FORMAT_1, tmp_path / "run") / "problems.jsonl"
    file.write_text("".join(file.read_text().splitlines(True)[:2]))
    assert any("problems.jsonl" in warning for warning in graft.open_run(file.parent).summary()["warnings"])


def garble(folder, kind, change):
    """The first record; the others are written again with other spacing, which is no damage."""
    (shard,) = folder.glob(f"{kind}/*")
    records = [json.loads(line) for line in shard.read_text().splitlines()]
    records[0] |= change(records[0])
    write_jsonl(shard, records)
    return shard


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("chains", lambda r: {"arm": "sample:1" if r["arm"] != "sample:1" else "greedy"}),
        ("chains", lambda r: {"text": r["text"] + "\\boxed{1}"}),
        ("chains", lambda r: {"tokens": [7, *r["tokens"]], "crc": None}),
        ("grades", lambda r: {"outcome": "wrong" if r["outcome"] == "correct" else "correct"}),
    ],
)
def test_a_garbled_record_is_named_and_made_again(copy, finished, caplog, kind, change):
    shard = garble(copy, kind, change)
    warnings = graft.open_run(copy).summary()["warnings"]
    assert caplog.text.count(shard.name) == 1 and any(shard.name in warning for warning in warnings)
    assert exported(graft.run(out=copy)) == exported(finished)


@pytest.mark.parametrize(
    ("kind", "change"), [("chains", {"text": "1"}), ("chains", {"arm": "sanple:0"}), ("grades", {"outcome": "corect"})]
)
def test_what_format_1_can_show_of_a_garbled_record(tmp_path, caplog, kind, change):
    shard = garble(shutil.copytree(FORMAT_1, tmp_path / "run"), kind, lambda _: change)
    graft.open_run(tmp_path / "run").summary()
    assert shard.name in caplog.text


def test_a_vector_that_keeps_a_log_is_still_itself(brief, tmp_path):
    calls = []
    graft.vector("logging")(lambda site, rng: calls.append(site.layer) or site.last)
    study = brief.replace(grafts="logging", scope="all", out=tmp_path)
    assert exported(graft.run(study)) == exported(graft.run(study)) and calls
