"""Atomic writes, new folders and a run's drawn files lose nothing, under a kill or a second writer."""

import base64
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import graft
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.records import Problem
from graft.store.drawn import write_drawn
from graft.store.folder import Folder
from graft.store.ledger import Ledger
from graft.util.atomic import replacing

OLD_HEAD = (
    b'<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    b"style-src 'unsafe-inline'; script-src 'sha256-abc'\">"
)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def write(path, text, **options):
    with replacing(path, **options) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path, mode):
    (target := tmp_path / "target").write_text("old")
    target.chmod(mode)
    (link := tmp_path / "link").symlink_to("target")
    write(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", mode)
    write(link, "a run's own", follow_link=False)
    assert (link.is_symlink(), target.read_text(), names(tmp_path)) == (False, "new", ["link", "target"])


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(GraftError, match="not a regular file"):
        write(pipe, "x")
    assert pipe.is_fifo()


def test_scratch_lasts_only_while_its_writer_lives(tmp_path):
    code = """
import sys; from pathlib import Path; from graft.util.atomic import replacing
with replacing(Path(sys.argv[1])) as scratch:
    scratch.write_text("half"); print(scratch, flush=True); input()
"""
    (file := tmp_path / "file").write_text("old")
    with subprocess.Popen([sys.executable, "-c", code, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        scratch = Path(writer.stdout.readline().decode().strip())
        write(tmp_path / "other", "1")
        assert scratch.read_text() == "half"
        writer.kill()
    write(tmp_path / "other", "2")
    assert (names(tmp_path), file.read_text()) == (["file", "other"], "old")


def test_many_writers_in_one_folder(tmp_path):
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda i: write(tmp_path / str(i % 3), str(i % 3)), range(120)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"0": "0", "1": "1", "2": "2"}


@pytest.mark.parametrize("name", ["notes.txt", ".env", "figures/lift.pdf", "problems.jsonl"])
@pytest.mark.parametrize("tried_before", [False, True])
def test_a_new_run_needs_an_empty_folder(tmp_path, name, tried_before):
    if tried_before:
        (tmp_path / ".lock").touch()
    write(tmp_path / name, '{"question": "Mine?", "total": 1}\n')
    with pytest.raises(GraftError, match=f"already holds {Path(name).parts[0]}"):
        Folder(tmp_path).check_usable()


def test_a_run_that_is_only_starting_is_usable(tmp_path):
    folder = Folder(tmp_path)
    with folder.joined(), replacing(tmp_path / "run.json") as scratch:
        folder.write_problems([Problem("1", "Why?", "2")])
        folder.check_usable()
        assert not folder.exists
        scratch.touch()


def test_a_run_that_was_killed_on_its_way_in_arrives_whole(tmp_path, monkeypatch):
    folder, replace = Folder(tmp_path), Path.replace

    def dying(part, to):
        if part.name == "run.json":
            raise KeyboardInterrupt
        return replace(part, to)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), folder.locked(), folder.staging() as scratch:
        write(scratch / "chains/1.jsonl", "{}")
        write(scratch / "run.json", "{}")
        patch.setattr(Path, "replace", dying)
    folder.check_usable()
    with folder.locked():
        assert [name for name in names(tmp_path) if name != ".lock"] == ["chains", "run.json"]


def test_two_demos_at_once(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(lambda _: graft.demo(tmp_path / "demo", report=False), range(2)))
    assert runs[0].problems == runs[1].problems != []
    assert [path.name for path in runs[0].path.glob(".*")] in ([], [".lock"])


@pytest.mark.parametrize(("free", "held"), [(2_400_000, 600_000), (10**9, 4 << 20)])
def test_the_reserve_leaves_room_to_work(tmp_path, monkeypatch, free, held):
    usage, sizes = shutil.disk_usage(tmp_path)._replace(free=free), []
    ledger = Ledger(tmp_path, [], Rules(), None)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr(os, "urandom", lambda size: sizes.append(size) or bytes(size))
    with ledger.writing():
        assert max(sizes) == held


def test_only_what_graft_drew_is_replaced_or_removed(tmp_path, caplog):
    write_drawn(tmp_path, {"report.html": b"1", "figures/a.pdf": b"a", "figures/b.pdf": b"b", "figures/c.pdf": b"c"})
    for name in ("c", "d"):
        (tmp_path / f"figures/{name}.pdf").write_bytes(b"mine")
    figures = {"figures/a.pdf": b"A", "figures/b.pdf": None, "figures/c.pdf": b"C", "figures/d.pdf": None}
    write_drawn(tmp_path, {"report.html": b"2", **figures})
    assert {path.stem: path.read_bytes() for path in tmp_path.glob("figures/*")} == {
        "a": b"A",
        "c": b"mine",
        "d": b"mine",
    }
    assert "c.pdf is not graft's" in caplog.text
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(GraftError, match="not a page that graft wrote"):
        write_drawn(tmp_path, {"report.html": b"3"})
    assert (tmp_path / "report.html").read_text() == "mine"


def test_an_older_page_says_which_figures_are_its_own(tmp_path):
    write(tmp_path / "figures/a.pdf", "drawn")
    write(tmp_path / "figures/b.pdf", "mine")
    (tmp_path / "report.html").write_bytes(
        OLD_HEAD + b'href="data:application/pdf;base64,%s"' % base64.b64encode(b"drawn")
    )
    write_drawn(tmp_path, {"report.html": b"new", "figures/a.pdf": None, "figures/b.pdf": None})
    assert (names(tmp_path / "figures"), (tmp_path / "report.html").read_text()) == (["b.pdf"], "new")
