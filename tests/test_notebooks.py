"""Each notebook runs from top to bottom, on a tiny model."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
pytest.importorskip("marimo")


@pytest.fixture
def execute(monkeypatch, undrawn):
    def execute(name, **arguments):
        monkeypatch.setattr(sys, "argv", [name, *(f"--{key}={value}" for key, value in arguments.items())])
        return runpy.run_path(str(NOTEBOOKS / name))["app"].run()[1]

    return execute


def test_first_diagnosis_then_one_problem(execute, finished, tmp_path):
    out = shutil.copytree(finished.path, tmp_path / "run")
    assert len(execute("first_diagnosis.py", out=out)["verdicts"]) == 24
    names = execute("one_problem.py", out=out)
    assert names["chosen"](names["probes"]).recovered.all()


def test_own_vector(execute, checkpoint):
    for library in ("nnsight", "transformer_lens"):
        pytest.importorskip(library)
    assert execute("own_vector.py", model=checkpoint)["agree"]


@pytest.mark.slow
def test_robustness(execute, twinned):
    names = execute("robustness.py", out=twinned.path)
    rings = names["figure"].axes[0].collections[-1].get_offsets()
    assert len(rings) == 3 and rings.tolist() == names["own"][["rank", "accuracy"]].to_numpy().tolist()
