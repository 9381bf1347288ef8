"""The manifests' workloads on Ray's real autoscaler, whose workers are processes on this machine.

Ray's `AutoscalingCluster` sets up the same provider, but stops every Ray on the machine to do so.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import httpx
import psutil
import pytest
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)

from bladeray import offline
from testkit.s3_server import free_port
from testkit.trivial_model import tiny_photo
from tests.fixtures.labelled import draw_boxes, list_groups

pytestmark = pytest.mark.cluster
PROGRAMS = Path(sys.executable).parent
TOKEN = "the-endpoints-token"
OBJECT_STORE_BYTES = 100 * 2**20
# Nothing here uses that server, and on a busy machine it gives up and takes the head with it.
RAY_WITHOUT_CLIENT_SERVER = """
from ray._private.node import Node
from ray.scripts.scripts import main
Node.start_ray_client_server = lambda _: None
main()
"""


def eventually(condition, tolerating=()):
    deadline = time.monotonic() + 480
    while True:
        with suppress(tolerating):
            if condition():
                return
        assert time.monotonic() < deadline
        time.sleep(1)


def autoscaling_config(node_types, gcs_port):
    resources = {"CPU": 2, "GPU": 1, "object_store_memory": OBJECT_STORE_BYTES}
    return {
        "cluster_name": "test",
        "max_workers": 1,
        "idle_timeout_minutes": 0.1,
        "provider": {
            # By its own name, it would want a file of defaults that Ray's wheel leaves out.
            "type": "external",
            "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider",
            "gcs_address": f"127.0.0.1:{gcs_port}",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": node_types["gpu"] | {"resources": resources, "max_workers": 1},
        },
    }


@pytest.fixture(scope="module")
def running_cluster(node_types, pytestconfig):
    gcs_port, dashboard_port, ray_token = free_port(), free_port(), secrets.token_hex()
    # Not under pytest's folder: the paths of Ray's sockets must be short.
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # As in the launcher's clusters, this file also stops the head asking which cloud it is on.
        config = Path(home, "ray_bootstrap_config.yaml")
        config.write_text(json.dumps(autoscaling_config(node_types, gcs_port)))
        inherited = {name: value for name, value in os.environ.items() if "RAY_" not in name}
        environment = (inherited | offline.ENVIRONMENT) | {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            "BLADERAY_TOKEN": TOKEN,
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": ray_token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
            "AUTOSCALER_METRIC_PORT": str(free_port()),
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        }
        options = (
            f"--head --block --num-cpus=0 --num-gpus=0 --autoscaling-config={config} "
            f"--port={gcs_port} --dashboard-port={dashboard_port} --dashboard-host=127.0.0.1 "
            f"--dashboard-agent-listen-port={free_port()} "
            f"--min-worker-port=0 --max-worker-port=0 --object-store-memory={OBJECT_STORE_BYTES}"
        )
        command = [sys.executable, "-c", RAY_WITHOUT_CLIENT_SERVER, "start", *options.split()]
        head = psutil.Popen(command, env=environment, cwd=pytestconfig.rootpath)
        url = f"http://127.0.0.1:{dashboard_port}"
        headers = {"Authorization": f"Bearer {ray_token}"}
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as api:
                eventually(lambda: api.get("/api/jobs/").is_success, httpx.TransportError)
                yield SimpleNamespace(api=api, url=url, environment=environment)
        finally:
            for process in [head, *(head.children(recursive=True) if head.is_running() else [])]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()
            for log in Path(home).glob("ray/session_latest/logs/monitor.err"):
                print(log.read_text()[-3000:])  # Shown if a test failed.


@pytest.fixture
def cluster(running_cluster):
    eventually(lambda: gpu_count(running_cluster) == 0)
    return running_cluster


def gpu_count(cluster):
    nodes = cluster.api.get("/api/v0/nodes").json()["data"]["result"]["result"]
    return sum(each["resources_total"].get("GPU", 0) for each in nodes if each["state"] == "ALIVE")


def submit(cluster, manifest, bucket):
    entrypoint = manifest["spec"]["entrypoint"].replace("s3://example-bucket", str(bucket))
    request = {"entrypoint": entrypoint, "submission_id": manifest["metadata"]["name"]}
    # The dashboard answers before the agent that runs jobs does.
    eventually(lambda: cluster.api.post("/api/jobs/", json=request).is_success)
    job = f"/api/jobs/{request['submission_id']}"
    eventually(lambda: gpu_count(cluster) or has_ended(cluster, job))
    return job


def has_ended(cluster, job):
    return cluster.api.get(job).json()["status"] not in ("PENDING", "RUNNING")


def test_the_survey_job_brings_up_a_gpu_worker(cluster, manifests, tmp_path):
    (tmp_path / "photos/T1").mkdir(parents=True)
    (tmp_path / "photos/T1/a.jpg").write_bytes(tiny_photo(1))

    job = submit(cluster, manifests["survey"], tmp_path)

    assert gpu_count(cluster) == 1, cluster.api.get(f"{job}/logs").text
    eventually(lambda: has_ended(cluster, job))
    # Where the worker's GPU is only declared, the model must refuse to fall back on the CPU.
    logs = cluster.api.get(f"{job}/logs").text
    assert (tmp_path / "report/survey.json").exists() or "finds no CUDA GPU" in logs, logs


@pytest.mark.parametrize("name", ["train", "sweep"])
def test_a_training_job_brings_up_a_gpu_worker(cluster, manifests, tmp_path, name):
    list_groups(draw_boxes(tmp_path / "labelled"))

    job = submit(cluster, manifests[name], tmp_path)

    assert gpu_count(cluster) == 1, cluster.api.get(f"{job}/logs").text
    cluster.api.post(f"{job}/stop").raise_for_status()


def test_serve_deploy_accepts_the_endpoint(cluster, manifests, tmp_path):
    config = yaml.safe_load(manifests["endpoint"]["spec"]["serveConfigV2"])
    config["http_options"] |= {"host": "127.0.0.1", "port": free_port()}
    config["proxy_location"] = "HeadOnly"  # Here the nodes share one address.
    config["applications"][0]["args"] |= {"models": ["scn"], "device": "cpu", "threads": 2}
    (tmp_path / "serve.yaml").write_text(yaml.safe_dump(config))

    command = [PROGRAMS / "serve", "deploy", tmp_path / "serve.yaml", "--address", cluster.url]
    subprocess.run(command, env=cluster.environment, check=True)

    url = f"http://127.0.0.1:{config['http_options']['port']}"
    with httpx.Client(base_url=url, timeout=150, trust_env=False) as client:
        eventually(lambda: client.get("/healthz").is_success, httpx.TransportError)
        assert client.post("/v1/inspect", content=tiny_photo(1)).status_code == 401
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        reply = client.post("/v1/inspect", files={"file": tiny_photo(1)}).json()
        assert (reply["model"], reply["width_px"]) == ("scn", 32)
        assert client.post("/v1/inspect", content=b"junk").status_code == 422
        assert "Drop a photo" in client.get("/").text
