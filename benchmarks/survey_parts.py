"""The parts of `benchmarks/gpu` that are no contestant's turn. Each returns what goes into the file."""

import logging
import os
import platform
from contextlib import chdir, suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import psutil
import torch

import graft
from benchmarks.ceiling import matrix_rate
from benchmarks.contest import engine_for
from benchmarks.workload import Workload
from graft.errors import log
from graft.models.hardware import choose_device, choose_dtype, describe

_KERNEL_TESTS = "test_triton.py", "test_triton_places.py", "test_scale.py::test_devices"


def versions() -> dict[str, str | None]:
    found = {"graft": graft.__version__, "python": platform.python_version(), "cuda": torch.version.cuda}
    for name in ("torch", "triton", "transformers"):
        found[name] = None
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def hardware(workload: Workload) -> dict[str, Any]:
    device = choose_device(workload.device)
    facts = {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "host_memory_bytes": psutil.virtual_memory().total,
        "device": describe(device),
        "dtype": str(choose_dtype(workload.dtype, device)).removeprefix("torch."),
    }
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        facts["capability"] = f"{card.major}.{card.minor}"
        facts["multiprocessors"] = card.multi_processor_count
        facts["free_bytes"], facts["memory_bytes"] = torch.cuda.mem_get_info(device)
    return {**facts, "matrix_flops_per_second": matrix_rate(workload.device, workload.dtype)}


def kernels_check(workload: Workload) -> dict[str, Any]:
    """Run the check at load, whose warnings say why it passed over any kernels."""
    warnings = BufferingHandler(capacity=1000)
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    try:
        engine = engine_for(workload)
    finally:
        log.removeHandler(warnings)
    return {**asdict(engine.setup), "warnings": [record.getMessage() for record in warnings.buffer]}


class _Tally:
    """A pytest plugin that keeps the tests' outcomes."""

    def __init__(self) -> None:
        self.passed = 0
        self.failed: list[str] = []

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.failed.append(report.nodeid.rpartition("/")[2])
        elif report.passed and report.when == "call":
            self.passed += 1


def kernel_tests() -> dict[str, Any]:
    import pytest

    tally = _Tally()
    tests = [f"tests/engine/{name}" for name in _KERNEL_TESTS]
    with chdir(Path(__file__).parents[1]):
        status = pytest.main(["-q", "--confcutdir", "tests/engine", "-k", "not compiles", *tests], plugins=[tally])
    result: dict[str, Any] = {"passed": tally.passed, "failed": tally.failed}
    if status:
        result["error"] = f"pytest ended with status {int(status)}."
    return result
