"""The recorded run."""

import subprocess
import sys
from importlib.resources import files

import graft
from tests.support.helpers import assert_refused, exported


def test_it_is_whole_and_says_that_it_was_recorded(tmp_path):
    code = (
        "import sys; from graft.cli import app; app(['demo'], standalone_mode=False); assert 'torch' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    page, run = (tmp_path / "runs/demo/report.html").read_text(), graft.demo(tmp_path / "runs/demo", report=False)
    assert all("was recorded, not decoded here, by: graft run --limit" in text for text in (printed, page))
    summary = run.summary()
    assert summary["stratum"] >= 50 and summary["mechanism"] and summary["fragility"]["beyond_reroll"]
    assert all(summary["recovery"][kind]["n"] == summary["stratum"] for kind in ("grafts", "resample", "branch"))
    assert run.settings["max_new_tokens"] == 4096 and summary["chains"]["cut_off"] < 0.02 * summary["chains"]["total"]
    assert graft.status(run)["finished"] and not summary["chains"]["ungraded"]
    assert len((files("graft") / "demo.tar.xz").read_bytes()) <= 3_000_000


def test_it_overwrites_nothing(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert_refused(cli("demo", "--out", tmp_path), "already holds")
    assert_refused(cli("demo", "--out", tmp_path / "notes.txt"), "is a file")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_its_chains_decode_again(tmp_path, undrawn):
    recorded = graft.demo(tmp_path / "demo", report=False)
    chains = {(row["question"], row["arm"]): row["tokens"] for row in exported(recorded)}
    again = exported(graft.run(out=tmp_path / "again", limit=2, max_new_tokens=20, probes=0, progress=False))
    shared = [row for row in again if (row["question"], row["arm"]) in chains]
    assert len(shared) >= 14 and all(row["tokens"] == chains[row["question"], row["arm"]][:20] for row in shared)
