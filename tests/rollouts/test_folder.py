"""An import's folder is made whole, or not at all."""

import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import graft
from graft.errors import GraftError
from graft.pipeline.importing import build_run
from graft.rollouts.staging import staged
from graft.store.folder import Folder
from tests.support.helpers import assert_refused, exported, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")

# Dies with no chance to tidy up, when all its files are written and none is in place.
KILLED = """
import os, sys
from pathlib import Path
from graft.rollouts.staging import staged

with staged(Path(sys.argv[1])) as scratch:
    (scratch / "chains").mkdir()
    for name in ("chains/a.jsonl", "problems.jsonl", "run.json"):
        (scratch / name).write_text("{}")
    os._exit(9)
"""


def log(folder, name="a"):
    rows = [{"question": f"{name} {at}?", "gold": "1", "text": f"It is {at}."} for at in range(3)]
    return write_jsonl(folder / f"{name}.jsonl", rows)


def test_of_two_imports_at_once_one_wins_whole(tmp_path, monkeypatch):
    both_checked, locked = threading.Barrier(2), Folder.locked

    def together(folder):
        both_checked.wait(60)
        return locked(folder)

    monkeypatch.setattr(Folder, "locked", together)
    with ThreadPoolExecutor(2) as pool:
        calls = {name: pool.submit(build_run, [log(tmp_path, name)], tmp_path / "run", graft.Study()) for name in "ab"}
    (winner,) = (name for name, call in calls.items() if not call.exception())
    assert "already a run, so nothing was imported" in str(calls["ab".replace(winner, "")].exception())
    run = graft.open_run(tmp_path / "run")
    assert [row["question"] for row in exported(run)] == [f"{winner} {at}?" for at in range(3)]
    assert Folder(run.path).read_header().imported.files == [str(tmp_path / f"{winner}.jsonl")]


def test_a_killed_import_is_no_run_and_the_next_clears_it(tmp_path):
    out = tmp_path / "run"
    assert subprocess.run([sys.executable, "-c", KILLED, out], check=False).returncode == 9
    assert not Folder(out).exists
    assert len(exported(graft.import_run(log(tmp_path), out))) == 3
    assert {path.name for path in out.glob(".*")} <= {".lock", ".drawn.json"}
    assert not (out / "chains/a.jsonl").exists()


def test_a_folder_with_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/lift.pdf").write_text("mine")
    file = log(tmp_path)
    before = set(tmp_path.rglob("*"))
    assert_refused(cli("import", file, "--out", tmp_path), "--out")
    assert set(tmp_path.rglob("*")) == before


def test_a_failure_spares_the_users_empty_folder(tmp_path):
    with pytest.raises(GraftError, match="bad row"), staged(tmp_path):
        raise GraftError("bad row")
    assert tmp_path.is_dir() and len(exported(graft.import_run(log(tmp_path.parent, tmp_path.name), tmp_path))) == 3


@pytest.mark.parametrize("writer", ["graft.store.journal.Journal.append", "pickle.dump", "pathlib.Path.replace"])
def test_a_full_disk_saves_nothing_and_says_so(tmp_path, monkeypatch, writer):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    file = log(tmp_path)
    monkeypatch.setattr(writer, full)
    with pytest.raises(GraftError, match=r"No space left on device\. Nothing was imported") as caught:
        graft.import_run(file, tmp_path / "run")
    assert "saved" not in str(caught.value) and not (tmp_path / "run").exists()
