"""What is concluded, and what is remembered, when the kernels' first try fails."""

import subprocess
from unittest.mock import Mock

import pytest

from graft.engine.base import Decoding, Unsupported
from graft.engine.subprocess_check import check_in_subprocess
from tests.support.models import tiny_model

pytest.importorskip("triton")
FAILED_CAPTURE = "torch.AcceleratorError: CUDA error: operation failed due to a previous error during capture"


@pytest.fixture
def try_with(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = tiny_model(num_hidden_layers=1)

    def run(stderr, status=1):
        monkeypatch.setattr(subprocess, "run", Mock(return_value=Mock(returncode=status, stderr=stderr.encode())))
        check_in_subprocess(model, (), Decoding(4), 2)

    return run


@pytest.mark.parametrize(
    "stderr",
    [
        "torch.AcceleratorError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        f"torch.OutOfMemoryError: CUDA out of memory.\n{FAILED_CAPTURE}",
    ],
)
def test_a_card_with_no_room_for_the_child_leaves_it_to_the_check_at_load(try_with, tmp_path, stderr):
    try_with(stderr)
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("stderr", "status", "reason"),
    [
        ("RuntimeError: Failed to find C compiler. Please specify via CC environment variable", 1, "a C compiler"),
        ("main.c:5:10: fatal error: Python.h: No such file\nsubprocess.CalledProcessError: gcc", 1, "headers"),
        ("OSError: [Errno 28] No space left on device", 1, "No space left"),
        ("", -9, "exit status -9"),
    ],
)
def test_a_fault_of_the_machine_is_named_and_not_remembered(try_with, stderr, status, reason):
    with pytest.raises(Unsupported, match=reason):
        try_with(stderr, status)
    try_with("", 0)


@pytest.mark.parametrize("stderr", [FAILED_CAPTURE, "triton.runtime.errors.OutOfResources: out of resource: shared"])
def test_a_fault_of_the_kernels_is_remembered(try_with, stderr):
    for child in ((stderr, 1), ("", 0)):
        with pytest.raises(Unsupported, match="to try again"):
            try_with(*child)
