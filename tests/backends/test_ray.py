"""A real two-node Ray cluster on loopback gives the chains of a single process."""

import os
import signal
from dataclasses import replace

import psutil
import pytest

import graft
from graft.backends import cluster
from graft.pipeline.execute import execute
from graft.pipeline.prepare import prepare
from tests.support.helpers import assert_refused, exported, flags, once_stored, signalled_run, stored

ray = pytest.importorskip("ray")


def descendants(word):
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            found += [process] if word in " ".join(process.cmdline()) else []
        except psutil.Error:
            continue
    return found


def test_local_workers_with_a_users_vector(study, undrawn, tmp_path):
    graft.vector("flipped")(lambda site, rng: -site.last)
    study = study.replace(grafts="flipped,zero", limit=10)
    assert exported(graft.run(study, out=tmp_path / "ray", workers=2)) == exported(
        graft.run(study, out=tmp_path / "one")
    )
    assert not ray.is_initialized()


def test_a_closed_port(cli, study, tmp_path):
    assert_refused(cli("run", *flags(study), "--out", tmp_path, "--ray-address", "127.0.0.1:1"), "Cannot join")


class TestTwoNodes:
    @pytest.fixture(scope="class")
    @staticmethod
    def address():
        from ray.cluster_utils import Cluster

        with cluster.private_start():
            nodes = Cluster()
            for _ in range(2):
                nodes.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
            yield nodes.address
            nodes.shutdown()

    def test_it_stays_on_loopback_with_no_dashboard(self, address):
        assert address.startswith("127.0.0.1:") and not descendants("dashboard/dashboard.py")
        hosts = {
            c.laddr.ip for name in ("gcs_server", "raylet") for p in descendants(name) for c in p.net_connections()
        }
        assert hosts and all(host.endswith("127.0.0.1") or host == "::1" for host in hosts)

    def test_a_killed_worker_and_no_shared_disk(self, address, study, finished, tmp_path, caplog):
        def kill():
            workers = descendants("ray::RayWorker")
            nodes.update(worker.ppid() for worker in workers)
            os.kill(workers[0].pid, signal.SIGKILL)

        nodes = set()
        with cluster.connected(address), once_stored(tmp_path, 40, kill):
            job = prepare(study.replace(out=tmp_path, ray_address=address, batch_size=1))
            # The workers are told of a folder that they cannot see, so the driver must send it.
            execute(
                replace(job, header=replace(job.header, study=job.study.replace(model="/nowhere"))), show_progress=False
            )
        assert len(nodes) == 2 and "restarted" in caplog.text
        assert exported(tmp_path) == exported(finished) and len(stored(tmp_path)) == len(exported(finished))

    def test_a_killed_driver(self, address, study, finished, undrawn, tmp_path):
        driver = signalled_run(study, tmp_path, signal.SIGKILL, f"--ray-address={address}", "--workers=1")
        errors = driver.communicate()[1]
        assert driver.returncode == -signal.SIGKILL, errors
        assert len(stored(tmp_path)) < len(exported(finished))
        # A worker on each node can start only if the dead driver's has gone.
        assert exported(graft.run(out=tmp_path, ray_address=address)) == exported(finished)
        assert len(stored(tmp_path)) == len(exported(finished))
