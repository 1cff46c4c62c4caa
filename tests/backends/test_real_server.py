"""`--endpoint` against `transformers serve` on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import graft
from tests.support.helpers import exported
from tests.support.models import SMOL


@pytest.fixture
def url():
    pytest.importorskip("uvicorn")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        SMOL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"], stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.25)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_greedy_equals_the_engines_and_samples_differ(url, tmp_path, undrawn):
    study = graft.Study(model=SMOL, limit=1, k=3, max_new_tokens=6, grafts="none", controls="none", temperature=1.2)
    study = study.replace(twins="builtin", twin_count=1)
    hosted, local = (
        {
            (row["problem_id"], row["arm"]): row["text"]
            for row in exported(graft.run(study, out=tmp_path / name, **where))
        }
        for name, where in (("hosted", {"endpoint": url}), ("local", {}))
    )
    assert hosted.keys() == local.keys() and sum(arm == "greedy" for _, arm in hosted) == 4
    assert all(text.strip() == local[name, arm].strip() for (name, arm), text in hosted.items() if arm == "greedy")
    assert len({text for (_, arm), text in hosted.items() if arm != "greedy"}) > 1
