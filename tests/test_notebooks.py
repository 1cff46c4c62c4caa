"""Each notebook runs from top to bottom, on a tiny model; and opens on the demo in a real browser."""

import os
import runpy
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import graft
from tests.support.browser import launched

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
pytest.importorskip("marimo")


@pytest.fixture
def execute(monkeypatch, undrawn, tmp_path):
    monkeypatch.chdir(tmp_path)

    def execute(name, **arguments):
        monkeypatch.setattr(sys, "argv", [name, *(f"--{key}={value}" for key, value in arguments.items())])
        return runpy.run_path(str(NOTEBOOKS / name))["app"].run()[1]

    return execute


def test_first_diagnosis_then_one_problem(execute, finished, tmp_path):
    out = shutil.copytree(finished.path, tmp_path / "run")
    assert len(execute("first_diagnosis.py", out=out)["verdicts"]) == 24
    names = execute("one_problem.py", out=graft.probe(out, token_or_cache=False).path)
    assert names["chosen"](names["probes"]).recovered.all()


def test_own_vector(execute, checkpoint):
    for library in ("nnsight", "transformer_lens"):
        pytest.importorskip(library)
    assert execute("own_vector.py", model=checkpoint)["agree"]


def test_robustness(execute, twinned):
    names = execute("robustness.py", out=twinned.path)
    rings = names["figure"].axes[0].collections[-1].get_offsets()
    assert len(rings) == 3 and rings.tolist() == names["own"][["rank", "accuracy"]].to_numpy().tolist()


@contextmanager
def served(folder, *arguments):
    """Gives a function that opens any of the notebooks, from one server and in one browser."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "marimo",
        "run",
        NOTEBOOKS,
        "--headless",
        "--port",
        str(port),
        "--",
        *arguments,
    ]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(folder), "MARIMO_SKIP_UPDATE_CHECK": "1"}
    with subprocess.Popen(command, cwd=folder, env=offline) as server, launched() as browser:

        def open_page(name):
            page = browser.new_page(viewport={"width": 900, "height": 800})
            page.set_default_timeout(180_000)
            page.goto(f"http://127.0.0.1:{port}/?file={name}.py")
            return page

        try:
            while True:
                assert server.poll() is None
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield open_page
        finally:
            server.terminate()


def test_each_opens_on_the_demo_with_no_model(tmp_path):
    last_words = {
        "first_diagnosis": "Each problem",
        "one_problem": "The logit lens",
        "own_vector": "Load a model",
        "robustness": "rewrite",
    }
    with served(tmp_path) as open_page:
        for name, last in last_words.items():
            with open_page(name) as page:
                page.get_by_text(last).first.wait_for()
                page.locator("img").first.wait_for()
                boxes = [chain.bounding_box() for chain in page.locator(".chain").all()]
            assert len(boxes) == 3 * (name == "one_problem"), name
            assert all(box["x"] + box["width"] <= 900 for box in boxes), name


def test_an_error_is_shown(tmp_path):
    with served(tmp_path, "--out", "nowhere") as open_page:
        assert "run" in open_page("one_problem").get_by_text("nowhere").first.inner_text()
