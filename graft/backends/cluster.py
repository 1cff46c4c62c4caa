"""Starting or joining Ray."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from graft.errors import GraftError
from graft.grading.sandbox.worker import usable_cores

_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise GraftError("Workers need Ray. From the project's folder, run: pip install '.[ray]'") from None
    return ray


def granted_cores() -> int:
    """Ray would count the whole node's. Slurm need not bind a task to the cores that it grants, so it is asked too."""
    grants = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    return min([usable_cores(), *(int(grant) for grant in grants if grant.isdecimal() and int(grant))])


@contextmanager
def private_start() -> Iterator[None]:
    """Nodes started in here listen on loopback and call no other host."""
    import_ray()
    with (
        mock.patch.dict(os.environ, _LOOPBACK),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, this process would query cloud metadata addresses.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Join `address`, or start a private Ray. A connection that the caller has made is used as it is."""
    ray = import_ray()
    if ray.is_initialized():
        yield
        return
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address is None:
            with private_start():
                ray.init(
                    "local", num_cpus=granted_cores(), include_dashboard=False, object_store_memory=256 << 20, **quiet
                )
        elif address.rpartition(":")[0] in ("127.0.0.1", "localhost"):
            # Ray would otherwise swap loopback for this machine's outside address.
            with private_start():
                _join(ray, address, quiet)
        else:
            _join(ray, address, quiet)
        yield
    finally:
        ray.shutdown()


def _join(ray: Any, address: str, options: dict[str, Any]) -> None:
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if address != "auto":
            # Ray itself retries a closed port for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise GraftError(f"Cannot join Ray at {address}: {error}. Give the head node's HOST:PORT, or auto.") from error


def has_gpus() -> bool:
    return bool(import_ray().cluster_resources().get("GPU"))


def worker_shares(workers: int | None, on_gpus: bool) -> list[dict[str, float]]:
    """Each worker's resources: by default one worker a GPU, or else one a node."""
    nodes = [node["Resources"] for node in import_ray().nodes() if node["Alive"] and node["Resources"].get("CPU")]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if not nodes:
        raise GraftError("The Ray cluster has no node with a CPU to spare. Start a worker node.")
    if on_gpus:
        if (workers or 1) > gpus:
            raise GraftError(f"Ray has {gpus} GPUs, and each worker needs its own. Lower --workers.")
        # With fewer cores than GPUs, a worker that asked for a whole core would never be placed.
        cpus = min(1, *(node["CPU"] / node["GPU"] for node in nodes if node.get("GPU")))
        return [{"num_cpus": int(cpus) or int(cpus * 1000) / 1000, "num_gpus": 1}] * (workers or gpus)
    workers = workers or len(nodes)
    cpus = min(node["CPU"] for node in nodes) / -(-workers // len(nodes))
    return [{"num_cpus": int(cpus) or int(cpus * 1000) / 1000}] * workers
