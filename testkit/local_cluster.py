"""A Ray cluster of several nodes on this machine's loopback, for tests and benchmarks."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray._private.node import Node
from ray.cluster_utils import Cluster

from bladeray.distributed.cluster import private_settings
from testkit.s3_server import free_port

_QUICK_TO_NOTICE_DEATH = {
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}
_REPOSITORY = Path(__file__).parent.parent


class LocalCluster(Cluster):
    job_address: str

    def add_node(self, wait: bool = True, **options: Any) -> Node:
        usual = {"object_store_memory": 100 * 2**20, "dashboard_agent_listen_port": free_port()}
        return super().add_node(wait, **usual | options)


@contextmanager
def local_cluster(head_cpus: int, accepts_jobs: bool = False) -> Iterator[LocalCluster]:
    """Yield a cluster of one node, which any process started inside will join."""
    start_api_server = Node.start_api_server

    def start_without_calling_out(node: Node, **options: Any) -> None:
        # With this file there, the server does not ask which cloud it is on. Nor can it send its
        # one report, that reporting is off, to an address that is none.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with patch.dict(os.environ, HOME=home, RAY_USAGE_STATS_REPORT_URL="nowhere:"):
            if accepts_jobs:
                start_api_server(node, **options)

    with tempfile.TemporaryDirectory() as home, private_settings():
        if not accepts_jobs:  # A job brings its own copy of the code.
            os.environ["PYTHONPATH"] = str(_REPOSITORY)
        cluster, port = LocalCluster(), free_port()
        try:
            with patch.object(Node, "start_api_server", start_without_calling_out):
                cluster.add_node(
                    num_cpus=head_cpus,
                    include_dashboard=accepts_jobs,
                    dashboard_port=port,
                    no_monitor=True,
                    _system_config=_QUICK_TO_NOTICE_DEATH,
                )
            cluster.job_address = f"http://127.0.0.1:{port}"
            os.environ["RAY_ADDRESS"] = cluster.address
            yield cluster
        finally:
            cluster.shutdown()
