"""Surveys on clusters of several nodes. Each runs in a process of its own, as a driver does."""

import os
import subprocess
import sys
import time

import pytest
from ray.autoscaler.v2.sdk import get_cluster_status

from testkit.fault_trial import Trial
from testkit.local_cluster import local_cluster

pytestmark = pytest.mark.cluster

ON_GPUS = """
import sys, bladeray
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector
bladeray.survey(*sys.argv[1:], model=TRIVIAL_MODEL, load_inspector=TrivialInspector, device="cuda")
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


def test_cuda_asks_a_cluster_without_gpus_for_one_and_runs_when_it_comes(small_farm):
    def is_gpu_wanted():
        demands = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
        return any("GPU" in each.bundle for demand in demands for each in demand.bundles_by_count)

    small_farm.put("T1/a.jpg")
    with local_cluster(head_cpus=1) as cluster:
        command = [sys.executable, "-c", ON_GPUS, small_farm.source, small_farm.out]
        driver = subprocess.Popen(command, env=os.environ | {"BLADERAY_CLUSTER_WAIT_S": "500"})
        try:
            while not is_gpu_wanted():
                assert driver.poll() is None
                time.sleep(0.2)
            cluster.add_node(num_cpus=1, num_gpus=1)
            assert driver.wait() == 0
        finally:
            driver.kill()
    assert small_farm.column("status") == {"T1/a.jpg": "inspected"}
