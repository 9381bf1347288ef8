"""Join the user's Ray cluster, or start a private one for the length of a command."""

import json
import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._private.utils import get_num_cpus, read_ray_address
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from bladeray import offline
from bladeray.errors import BladerayError, UsageError

_OBJECT_STORE_BYTES = 512 * 2**20
"""References and records pass through it, not pixels. Ray would take 30% of the memory."""


@dataclass(frozen=True, slots=True)
class Cluster:
    private: bool
    """It is this machine alone, and will never grow."""


@contextmanager
def ray_cluster(
    *, num_cpus: int | None = None, num_gpus: int | None = None, worker_logs: bool = True
) -> Iterator[Cluster]:
    """Connect to Ray and disconnect afterwards. A connection that the caller made is left alone.

    A private cluster declares the machine's cores, or `num_cpus` if that is more. Without
    `worker_logs`, what Ray's processes print stays in their log files.
    """
    if ray.is_initialized():
        yield Cluster(private=False)
        return
    address = _address_to_join()
    with ExitStack() as cleanup:
        if address is None:
            cleanup.enter_context(private_settings())
            cleanup.callback(ray.shutdown)
            _start_private(max(int(get_num_cpus()), num_cpus or 0), num_gpus, worker_logs)
        else:
            cleanup.callback(ray.shutdown)
            _join(address, worker_logs)
        yield Cluster(private=address is None)


def has_cluster_to_join() -> bool:
    """Whether the caller is connected, has set RAY_ADDRESS, or has run `ray start`."""
    return ray.is_initialized() or _address_to_join() is not None


@contextmanager
def private_settings() -> Iterator[None]:
    """Keep the Ray processes started inside on loopback, silent and out of the user's files."""
    tokens = AuthenticationTokenLoader.instance()
    with (
        patch.dict(os.environ, _private_environment()),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        tokens.reset_cache()
        try:
            yield
        finally:
            tokens.reset_cache()


def _private_environment() -> dict[str, str]:
    return offline.ENVIRONMENT | {
        # Despite its name, this is what keeps Ray on loopback on Linux too.
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        # Without one, Ray saves a token in the user's home.
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
        "RAY_enable_output_error_log_if_still_retry": "0",
        # One more process for each training run, and this machine is never taken away.
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        # Under `uv run`, Ray would upload the working directory and install it again.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }


def _start_private(num_cpus: int, num_gpus: int | None, worker_logs: bool) -> None:
    # With the dashboard off, the API server still starts, for the usage module alone. That
    # module asks the cloud metadata address where it is, even with usage statistics off, and no
    # setting stops it. So the server is not started; nor is the autoscaler, which has no work.
    with patch.object(Node, "start_api_server"), patch.object(Node, "start_monitor"):
        _init(
            "local",
            num_cpus=num_cpus,
            num_gpus=num_gpus,
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=worker_logs,
        )


def _join(address: str, worker_logs: bool) -> None:
    # Ray refuses a variable that the submitted job's runtime environment also sets.
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    taken = (job.get("runtime_env") or {}).get("env_vars") or {}
    switches = {name: value for name, value in offline.ENVIRONMENT.items() if name not in taken}
    try:
        _init(address, runtime_env={"env_vars": switches}, log_to_driver=worker_logs)
    except (ConnectionError, RuntimeError) as error:
        raise BladerayError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _init(address: str, **options: Any) -> None:
    with patch.object(worker, "connect", _hushed()(worker.connect)):
        ray.init(address, logging_level=logging.ERROR, **options)


@contextmanager
def _hushed() -> Iterator[None]:
    """Ray's core prints a false alarm for every actor pool, unless the driver connects like this.

    The other processes keep their log level. It announces this one on standard error.
    """
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        with patch.dict(os.environ, RAY_BACKEND_LOG_LEVEL=level):
            yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def _address_to_join() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    if not address:
        # `ray start` leaves its address in a file, which outlives a cluster that crashed.
        started = read_ray_address()
        return started if started and _is_listening(started) else None
    if address == "local":
        return None
    if "://" in address:
        raise UsageError(
            f"RAY_ADDRESS is {address}, a cluster to submit to: run this with `ray job submit`, "
            "or set RAY_ADDRESS=local to use this machine"
        )
    if address != "auto" and not _is_listening(address):
        raise BladerayError(f"No Ray cluster answers at {address} (from RAY_ADDRESS)")
    return address


def _is_listening(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError):
        return False
    return True
