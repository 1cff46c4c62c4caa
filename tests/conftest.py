import gc
import os
from pathlib import Path

# nnsight gives every object a `save`, after which anyio cannot define the classes in these.
import anyio.streams.file
import anyio.streams.tls  # noqa: F401
import pytest
from hypothesis import settings
from typer.testing import CliRunner

import graft
from graft.cli import app
from tests.support import interpreter
from tests.support.helpers import no_figures, write_jsonl

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest files go first, or one would end the run alone on one worker."""
    slowest = {"test_ray.py", "test_notebooks.py", "test_triton.py"}
    items.sort(key=lambda item: item.path.name not in slowest)


def pytest_configure():
    """A full collection walks all of torch and transformers, so at the usual rate the collector slows every test."""
    gc.set_threshold(50_000, 10, 10)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real problem sets and graded outputs."""
    folder = os.environ.get("GRAFT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GRAFT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A tiny random chat model that boxes digits."""
    from tests.support.models import save_checkpoint

    return save_checkpoint(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    rows = [{"id": f"p{i}", "question": f"What is {i} mod 4?", "answer": str(i % 4)} for i in range(24)]
    return write_jsonl(tmp_path_factory.mktemp("data") / "mod.jsonl", rows)


@pytest.fixture(scope="session")
def study(checkpoint, data):
    return graft.Study(model=checkpoint, data=data, k=3, layer=1, max_new_tokens=12, prompt="{question}")


@pytest.fixture(scope="session")
def finished(study, tmp_path_factory):
    """A whole run of `study`, with empty figures. Copy it before changing it."""
    with no_figures():
        return graft.run(study, out=tmp_path_factory.mktemp("runs") / "finished", progress=False)


@pytest.fixture(scope="session")
def twinned(study, tmp_path_factory):
    """A run with every arm on its twins."""
    folder = tmp_path_factory.mktemp("twinned")
    story = "Anna has {} apples in a basket. Peter brings nothing today. How many apples does Anna have, modulo 4?"
    rows = [{"id": f"p{i}", "question": story.format(i + 2), "answer": str((i + 2) % 4)} for i in range(16)]
    settings = {"twins": "builtin", "twin_count": 3, "twin_samples": 4, "twin_grafts": True, "probes": 0}
    with no_figures():
        return graft.run(study, data=write_jsonl(folder / "apples.jsonl", rows), out=folder / "run", **settings)


@pytest.fixture(scope="session")
def quick_interpreter():
    pytest.importorskip("triton")
    interpreter.hasten()


@pytest.fixture
def cli():
    """Calls the command in this process."""
    return lambda *args: CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def undrawn():
    with no_figures():
        yield
