"""What Ray is told of this machine's cores. No Ray is started."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from graft.backends import cluster


@pytest.fixture
def ray(monkeypatch):
    ray = Mock(**{"is_initialized.return_value": False})
    monkeypatch.setattr(cluster, "import_ray", lambda: ray)
    monkeypatch.setattr(cluster, "private_start", nullcontext)
    return ray


@pytest.mark.parametrize(
    ("usable", "per_task", "on_node", "cores"),
    [(3, "", "", 3), (64, "4", "16", 4), (64, "", "16", 16), (2, "4", "16", 2), (3, "0", "4(x2)", 3)],
)
def test_a_private_ray_gets_the_granted_cores(ray, monkeypatch, usable, per_task, on_node, cores):
    monkeypatch.setattr(cluster, "usable_cores", lambda: usable)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", per_task)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", on_node)
    with cluster.connected(None):
        assert ray.init.call_args.kwargs["num_cpus"] == cores


@pytest.mark.parametrize(("cores", "share"), [(32, 1), (2, 0.5), (1, 0.25)])
def test_every_gpu_gets_a_worker_however_few_the_cores(ray, cores, share):
    ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": cores, "GPU": 4}}]
    assert cluster.worker_shares(None, on_gpus=True) == [{"num_cpus": share, "num_gpus": 1}] * 4
