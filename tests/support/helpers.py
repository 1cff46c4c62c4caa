import json
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import graft

ROOT = Path(__file__).parents[2]
_HANG_SECONDS = 20  # of CPU, which a busy machine does not use up


@contextmanager
def no_figures():
    """Spares runs that are not about the report the seconds that its figures take."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graft.analyses.publish._drawn", lambda section: {"png": b"", "pdf": b""})
        yield


@contextmanager
def hang_guard(what):
    """Fails a block that would otherwise go on for hours. One that works needs a small part of the allowance."""

    def fail(*_):
        pytest.fail(f"This hangs: {what}")

    previous = signal.signal(signal.SIGVTALRM, fail)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@contextmanager
def once_stored(folder, chains, act):
    """Calls `act` once, as soon as this process has written to a run that then holds so many chains."""
    from graft.store.ledger import Ledger

    add = Ledger.add
    acts = [act]

    def adding(ledger, records):
        add(ledger, records)
        if records and acts and len(stored(folder)) >= chains:
            acts.pop()()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ledger, "add", adding)
        yield


def signalled_run(study, out, number, *more):
    """Starts `graft run` in a process that sends itself a signal once ten chains are stored."""
    command = [sys.executable, "-m", "tests.support.signalled", str(int(number)), out, *flags(study), *more]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def parse_jsonl(text):
    return [json.loads(line) for line in text.split("\n") if line]


def exported(run, what="chains"):
    run = graft.open_run(run) if isinstance(run, Path) else run
    with tempfile.TemporaryDirectory() as folder:
        return parse_jsonl(run.export(what, Path(folder) / "rows.jsonl").read_text())


def stored(folder):
    """Every whole chain record in a run's shards, repeats included."""
    lines = (line for shard in folder.glob("chains/*.jsonl") for line in shard.read_bytes().splitlines(True))
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def flags(study):
    settings = study.model_dump(exclude_unset=True).items()
    text = {name: ",".join(map(str, value)) if isinstance(value, tuple) else value for name, value in settings}
    return [f"--{name.replace('_', '-')}={value}" for name, value in text.items()]


def assert_refused(result, *words):
    """Exit status 2, and one message that holds each of `words`."""
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("Error: ") == 1 and "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr
