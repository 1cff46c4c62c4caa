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
from types import SimpleNamespace

import pytest

import graft
from tests.support.browser import launched

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
pytest.importorskip("marimo")


@pytest.fixture
def execute(monkeypatch, undrawn, tmp_path):
    monkeypatch.chdir(tmp_path)

    def execute(name, pressed=False, **arguments):
        monkeypatch.setattr(sys, "argv", [name, *(f"--{key}={value}" for key, value in arguments.items())])
        button = {"start": SimpleNamespace(value=True)} if pressed else None
        return runpy.run_path(str(NOTEBOOKS / name))["app"].run(defs=button)[1]

    return execute


def test_first_diagnosis_then_one_problem(execute, finished, tmp_path):
    out = shutil.copytree(finished.path, tmp_path / "run")
    assert len(execute("first_diagnosis.py", out=out)["verdicts"]) == 24
    names = execute("one_problem.py", out=graft.probe(out, token_or_cache=False).path)
    assert names["chosen"](names["probes"]).recovered.all()
    assert f"{names['arm'].value}: right." in repr(names["view"])


def test_a_study_waits_for_the_button(execute, finished, monkeypatch):
    studies = []
    monkeypatch.setattr(graft, "run", lambda study: studies.append(study) or finished)
    monkeypatch.setattr(graft, "demo", lambda report: finished)
    execute("first_diagnosis.py", out=finished.path, k=9)
    assert studies == []
    execute("first_diagnosis.py", pressed=True, out="new", k=9)
    assert [(study.out, study.k) for study in studies] == [("new", 9)]


def test_own_vector(execute, checkpoint):
    for library in ("nnsight", "transformer_lens"):
        pytest.importorskip(library)
    names = execute("own_vector.py", pressed=True, model=checkpoint, **{"max-new-tokens": 8})
    assert names["agree"] and "recent*1@" in repr(names["own_view"])


def test_robustness(execute, twinned):
    names = execute("robustness.py", out=twinned.path)
    rings = names["figure"].axes[0].collections[-1].get_offsets()
    assert len(rings) == 3 and rings.tolist() == names["own"][["rank", "accuracy"]].to_numpy().tolist()
    assert f"twin of {names['problem'].value}" in repr(names["twin_view"])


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
            page = browser.new_page(viewport={"width": 390, "height": 800})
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


CLIPPED = "node => node.scrollHeight > node.clientHeight + 1 || node.getBoundingClientRect().right > innerWidth"


def test_each_shows_whole_chains_of_the_demo_and_starts_no_model(tmp_path):
    views = {"first_diagnosis": 1, "one_problem": 1, "own_vector": 1, "robustness": 2}
    with served(tmp_path, "--model", "no/such-model") as open_page:
        for name, count in views.items():
            with open_page(name) as page:
                page.locator(".graft-chains").nth(count - 1).wait_for()
                page.locator("img").first.wait_for()
                if name in ("first_diagnosis", "own_vector"):
                    page.get_by_role("button", name="Load the model").wait_for()
                assert page.get_by_text("no/such-model").count() == 0, name
                assert page.locator(".graft-chains .question").first.inner_text().strip(), name
                assert page.locator("div.chain.right mark").count(), name
                assert not any(text.evaluate(CLIPPED) for text in page.locator("div.chain .text").all()), name
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["demo"]


def test_an_error_is_shown(tmp_path):
    with served(tmp_path, "--out", "nowhere") as open_page:
        assert "run" in open_page("one_problem").get_by_text("nowhere").first.inner_text()
