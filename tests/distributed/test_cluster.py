import ipaddress
import json
import socket
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import ray
import yaml

from bladeray import offline
from bladeray.distributed import cluster, ray_internals
from bladeray.errors import BladerayError, UsageError
from testkit.s3_server import free_port


@pytest.fixture
def ray_init(monkeypatch):
    """Stands in for `ray.init`, and notes the settings that Ray would have been started with."""

    def init(address, **options):
        seen.update(options, address=address, environment=dict(cluster.os.environ))

    seen = {}
    for name in (*offline.ENVIRONMENT, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: seen.update(stopped=True))
    monkeypatch.setattr(ray_internals, "AuthenticationTokenLoader", Mock())
    return seen


def test_a_private_cluster_gets_every_switch_and_is_stopped(ray_init, monkeypatch):
    monkeypatch.setattr(ray_internals, "started_address", lambda: f"127.0.0.1:{free_port()}")
    before = dict(cluster.os.environ)
    with cluster.ray_cluster() as started:
        assert started.private
    assert ray_init["environment"].items() >= offline.ENVIRONMENT.items()
    assert ray_init["environment"]["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert len(ray_init["environment"]["RAY_AUTH_TOKEN"]) == 64
    assert ray_init["stopped"]
    assert dict(cluster.os.environ) == before


def test_a_private_cluster_has_no_usage_module_and_listens_only_on_loopback(shared_ray):
    running = ray._private.worker._global_node.all_processes
    assert "dashboard" not in running
    servers = [psutil.Process(running[name][0].process.pid) for name in ("gcs_server", "raylet")]
    for server in servers:
        listening = [each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"]
        assert listening
        assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)


def test_workers_of_a_joined_cluster_get_every_switch(ray_init, monkeypatch):
    job = yaml.safe_load((Path(__file__).parents[2] / "jobs/runtime-env.yaml").read_text())
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"runtime_env": job}))
    with cluster.ray_cluster() as joined:
        assert not joined.private
    added = ray_init["runtime_env"]["env_vars"]
    assert (job["env_vars"] | added).items() >= offline.ENVIRONMENT.items()
    assert not job["env_vars"].keys() & added.keys()
    assert not job.keys() & {"pip", "uv", "conda"}


def test_a_cluster_that_the_user_names_is_one_to_join(ray_init, monkeypatch):
    monkeypatch.setattr(ray_internals, "started_address", lambda: None)
    assert not cluster.has_cluster_to_join()
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        monkeypatch.setattr(ray_internals, "started_address", lambda: address)
        assert cluster.has_cluster_to_join()
    for address, expected in (("auto", True), ("local", False)):
        monkeypatch.setenv("RAY_ADDRESS", address)
        assert cluster.has_cluster_to_join() == expected


def test_an_address_that_cannot_be_joined_is_named(ray_init, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{free_port()}")
    with pytest.raises(BladerayError, match="No Ray cluster answers"), cluster.ray_cluster():
        pass
    monkeypatch.setenv("RAY_ADDRESS", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(UsageError, match="ray job submit"), cluster.ray_cluster():
        pass


def test_a_tmpdir_too_long_for_sockets_is_passed_over(ray_init, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / ("long" * 10)))
    with cluster.ray_cluster():
        assert ray_init["environment"]["RAY_TMPDIR"] == "/tmp"


def test_a_full_tmpdir_is_named(ray_init, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr(cluster.shutil, "disk_usage", lambda _: Mock(free=0))
    with pytest.raises(BladerayError, match=r"the disk is full.*RAY_TMPDIR"), cluster.ray_cluster():
        pass
