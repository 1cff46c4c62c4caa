"""The pool's scheduling, on a subprocess that starts quickly and does as it is told."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from graft.grading.sandbox.worker import Worker

OBEDIENT = """
import os, time
from pathlib import Path

def start(folder):
    if Path(folder, "full").exists():
        Path(folder, "refused").touch()
        os._exit(1)

    def handle(name, act):
        with Path(folder, "log").open("a") as log:
            print(name, file=log)
        if act == "die":
            os._exit(1)
        if act.startswith("make "):
            Path(folder, act[5:]).touch()
        while act.startswith("await ") and not Path(folder, act[6:]).exists():
            time.sleep(0.005)
        return f"{name} {os.getpid()}"

    return handle
"""


@pytest.fixture
def pool(tmp_path, monkeypatch):
    (tmp_path / "obedient.py").write_text(OBEDIENT)
    monkeypatch.syspath_prepend(tmp_path)
    pool = Worker(seconds=60, module="obedient", greeting=str(tmp_path), limit=2)
    yield pool
    pids = pool.pids
    pool.close()
    assert not any(map(psutil.pid_exists, pids))


@pytest.fixture
def time_out(pool, tmp_path, monkeypatch):
    """Waits until the request of some name has begun, and then moves the pool's clock past its deadline."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("graft.grading.sandbox.child.time", clock)
    (log := tmp_path / "log").touch()

    def time_out(name):
        wait_until(lambda: name in log.read_text().split())
        # The subprocess may begin a request before the pool has set its deadline.
        wait_until(lambda: any(lane.child and lane.child._deadline == pool.seconds for lane in pool._lanes))
        clock.monotonic = lambda: pool.seconds + 1

    return time_out


def wait_until(is_done):
    deadline = time.monotonic() + 120  # against a hang
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ask(pool, acts, prefix=""):
    return [pool.ask(json.dumps([f"{prefix}{n}", act])) for n, act in enumerate(acts)]


def pids(futures):
    return {future.result().split()[1] for future in futures}


def test_a_short_queue_starts_one_subprocess(pool):
    assert len(pids(ask(pool, [""] * 30))) == len(pool.pids) == 1


def test_a_backlog_fills_the_limit_and_a_lower_limit_is_obeyed(pool, tmp_path):
    # The first request ends only once another subprocess has reached the last.
    futures = ask(pool, ["await go", *[""] * 500, "make go"])
    assert [future.result().split()[0] for future in futures] == list(map(str, range(502)))
    assert len(pids(futures)) == 2 and len((tmp_path / "log").read_text().split()) == 502
    pool.limit = 1
    assert len(pids(ask(pool, [""] * 500, "again"))) == 1


def test_a_timeout_or_a_death_costs_only_its_own_request(pool, tmp_path, time_out):
    pool.limit = 1
    futures = ask(pool, ["", "await never", "", "die", *[""] * 300])
    futures[0].result()
    time_out("1")
    names = [future.result().split()[0] for future in futures]
    assert names == ["0", "timeout", "2", "error", *map(str, range(4, 304))]
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted([*range(304), 3])


def test_a_timeout_leaves_the_other_subprocess_running(pool, time_out):
    before = pids(ask(pool, ["await go", *[""] * 200, "make go"]))
    (stuck,) = ask(pool, ["await never"], "stuck")
    time_out("stuck0")
    assert stuck.result() == "timeout"
    assert len(before & set(map(str, pool.pids))) == 1


def test_a_subprocess_that_cannot_join_costs_no_request(pool, tmp_path):
    first = pids(ask(pool, [""]))
    (tmp_path / "full").touch()
    assert pids(ask(pool, ["await refused", *[""] * 300], "more")) == first


def test_idle_subprocesses_end_but_for_one(pool, monkeypatch):
    monkeypatch.setattr("graft.grading.sandbox.worker._IDLE_SECONDS", 0.01)
    started = [psutil.Process(*pool.pids) for _ in pids(ask(pool, [""]))]
    assert len(pids(ask(pool, ["await go", *[""] * 200, "make go"], "more"))) == 2
    wait_until(lambda: pool.pids == [started[0].pid])


def test_a_checker_keeps_its_state_under_a_backlog(tmp_path):
    from graft.grading.sandbox.checker import Checker
    from graft.records import Problem

    (file := tmp_path / "c.py").write_text(
        "seen = []\ndef check(p, r):\n    seen.append(r)\n    return True, len(seen)\n"
    )
    checker = Checker.named(str(file))
    futures = [checker.submit(Problem("p", "q", ""), f"{n} {'long ' * n * 50}", "eos") for n in range(300)]
    assert [future.result().answer for future in futures] == list(map(str, range(1, 301)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_affinity_bounds_the_cores():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from graft.grading.sandbox.worker import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).strip() == b"1"
