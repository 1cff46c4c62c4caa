import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from graft.grading import grade
from graft.grading.grader import begin
from graft.grading.sandbox.worker import Worker

ROOT = Path(__file__).parents[2]
# Both sides are huge, so neither can be ruled out by its size.
ENDLESS = ("3^{10^{9}}", "7^{10^{9}}")


@pytest.fixture
def worker():
    worker = Worker(seconds=60, remembered=2)
    yield worker
    worker.close()


def script(tmp_path, code):
    path = tmp_path / "user.py"
    path.write_text(f"import sys\nsys.path.insert(0, {str(ROOT)!r})\n{code}")
    return subprocess.run([sys.executable, path], capture_output=True, text=True, start_new_session=True)


def test_a_timeout_or_a_kill_leaves_a_working_worker(worker):
    worker.seconds = 0.2
    assert worker.compare(*ENDLESS).result() == "timeout"
    worker.seconds = 60
    assert worker.compare("x+x", "2x").result() == "correct"
    psutil.Process(*worker.pids).kill()
    assert worker.compare("x+x", "3x").result() == "wrong"


def test_a_worker_that_cannot_start_is_an_error_and_is_not_remembered(worker, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    failed = worker.compare("x+x", "2x")
    assert failed.result() == "error"
    assert worker.compare("x+x", "2x") is not failed


def test_the_cache_is_shared_and_bounded(worker):
    first = worker.compare("x+x", "2x")
    assert worker.compare("x+x", "2x") is first
    worker.compare("x+x", "3x")
    worker.compare("x+x", "4x")
    assert worker.compare("x+x", "2x") is not first


def test_plain_answers_are_done_at_once():
    for answer, gold in [("1,000", "1000"), (r"\frac12", "0.6"), ("(1, 2)", "(2, 1)"), ("x < 1", "(0, 1)")]:
        assert begin(rf"\boxed{{{answer}}}", [gold], None, None, False).correct is not None


def test_threads_get_their_own_results():
    def check(n):
        return grade(rf"\boxed{{\sqrt{{{n * n}}}}}", n + n % 2).correct

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(check, range(2, 22))) == [True, False] * 10


@pytest.mark.parametrize("form", ["{}", r"\text{{{}}}", r"\variable{{{}}}", r"\operatorname{{{}}}(1)", "x_{{{}}}"])
def test_text_is_never_run(tmp_path, form):
    target = tmp_path / "ran"
    answer = form.format(f"open('{target}','w')")
    assert grade(rf"\boxed{{{answer}}}", r"\sqrt{2}").outcome == "wrong"
    assert not target.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_an_unguarded_script_survives_ctrl_c_and_takes_its_worker_with_it(tmp_path):
    result = script(
        tmp_path,
        r"""
import os, signal
from graft.grading import grade
from graft.grading.sandbox.worker import WORKER
assert grade(r"\boxed{x+x}", "2x").correct
assert not {"torch", "sympy", "math_verify"} & set(sys.modules)
(pid,) = WORKER.pids
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
assert grade(r"\boxed{x+x+x}", "3x").correct and WORKER.pids == [pid]
print(pid, flush=True)
os._exit(0)
""",
    )
    assert (result.returncode, result.stderr) == (0, "")
    for _ in range(300):
        try:
            orphan = psutil.Process(int(result.stdout))
            if orphan.status() == psutil.STATUS_ZOMBIE:
                return
            psutil.wait_procs([orphan], timeout=0.1)
        except psutil.NoSuchProcess:
            return
    pytest.fail("the worker outlived its parent")
