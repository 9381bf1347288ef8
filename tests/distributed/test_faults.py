"""Surveys on clusters of several nodes. Each runs in a process of its own, as a driver does."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from ray.autoscaler.v2.sdk import get_cluster_status

from bladeray.models.folder import SavedModel
from testkit.fault_trial import Trial
from testkit.local_cluster import local_cluster
from tests.serving.stand_in import card_named

pytestmark = pytest.mark.cluster

ON_GPUS = """
import sys, bladeray
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector
bladeray.survey(*sys.argv[1:], model=TRIVIAL_MODEL, load_inspector=TrivialInspector, device="cuda")
"""
# It ends at its first line of output, which follows the start of every replica.
TWO_REPLICAS = """
import sys
from bladeray.distributed.endpoint.server import EndpointSettings, run_endpoint
from tests.serving.stand_in import StandIn
settings = EndpointSettings(models=sys.argv[1:], device="cuda", min_replicas=2)
run_endpoint(settings, "127.0.0.1", 0, lambda _: sys.exit(0), StandIn)
"""


@pytest.mark.timeout(1200)
def test_killed_actors_node_and_driver_on_a_failing_store_change_no_table(
    s3_bucket, s3_endpoint, tmp_path
):
    with local_cluster(head_cpus=1) as cluster:
        trial = Trial(cluster, s3_endpoint, s3_bucket, tmp_path / "log")
        tables, _ = trial.disturbed_run(seed=0)
    assert sum(len(table) for key, table in tables.items() if key.startswith("photos/")) == 211
    assert tables == trial.expected


def gpu_demands(cluster):
    """The GPUs of each request that waits for a node."""
    demands = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
    bundles = [each for demand in demands for each in demand.bundles_by_count]
    return [x.bundle["GPU"] for x in bundles if "GPU" in x.bundle for _ in range(x.count)]


@contextmanager
def waiting_for(gpus, cluster, *arguments):
    environment = os.environ | {"BLADERAY_CLUSTER_WAIT_S": "500"}
    driver = subprocess.Popen([sys.executable, "-c", *arguments], env=environment)
    try:
        while not (demands := gpu_demands(cluster)) or sum(demands) < sum(gpus):
            assert driver.poll() is None
            time.sleep(0.2)
        assert demands == gpus
        yield
        assert driver.wait() == 0
    finally:
        driver.kill()


def test_cuda_asks_a_cluster_without_gpus_for_one_and_runs_when_it_comes(small_farm):
    small_farm.put("T1/a.jpg")
    with (
        local_cluster(head_cpus=1) as cluster,
        waiting_for([1], cluster, ON_GPUS, small_farm.source, small_farm.out),
    ):
        cluster.add_node(num_cpus=1, num_gpus=1)
    assert small_farm.column("status") == {"T1/a.jpg": "inspected"}


def test_two_replicas_ask_for_a_gpu_each_and_start_on_two_nodes(tmp_path):
    SavedModel(card_named("first"), b"").write(tmp_path)
    with (
        local_cluster(head_cpus=1) as cluster,
        waiting_for([1, 1], cluster, TWO_REPLICAS, tmp_path),
    ):
        for _ in range(2):
            cluster.add_node(num_cpus=1, num_gpus=1)
