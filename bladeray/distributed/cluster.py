"""Join the user's Ray cluster, or start a private one for the length of a command."""

import errno
import json
import logging
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from bladeray import offline
from bladeray.distributed import ray_internals
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.runtime.processor import PRECISION_VARIABLE

_OBJECT_STORE_BYTES = 512 * 2**20
"""References and records pass through it, not pixels. Ray would take 30% of the memory."""
_LONGEST_TMPDIR_BYTES = 38
"""A socket's path has 107 bytes at most, and Ray adds up to 69 to that of its temporary folder."""
_LEAST_FREE_TMPDIR_BYTES = 20 * 2**20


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
            _start_private(max(ray_internals.detected_cpus(), num_cpus or 0), num_gpus, worker_logs)
        else:
            cleanup.callback(ray.shutdown)
            _join(address, worker_logs)
        yield Cluster(private=address is None)


def has_cluster_to_join() -> bool:
    """Whether the caller is connected, has set RAY_ADDRESS, or has run `ray start`."""
    return ray.is_initialized() or _address_to_join() is not None


def private_settings() -> AbstractContextManager[None]:
    """Keep the Ray processes started inside on loopback, silent and out of the user's files."""
    return ray_internals.on_loopback(_private_environment())


def _private_environment() -> dict[str, str]:
    return offline.ENVIRONMENT | {
        "RAY_TMPDIR": _temporary_folder(),
        # Without one, Ray saves a token in the user's home.
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
        "RAY_enable_output_error_log_if_still_retry": "0",
        # One more process for each training run, and this machine is never taken away.
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        # Under `uv run`, Ray would upload the working directory and install it again.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }


def _temporary_folder() -> str:
    """Where Ray keeps its sockets and logs. Without room there, it would hang or crash."""
    folder = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    if len(os.fsencode(folder)) > _LONGEST_TMPDIR_BYTES:
        folder = "/tmp"
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        if shutil.disk_usage(folder).free < _LEAST_FREE_TMPDIR_BYTES:
            raise OSError(errno.ENOSPC, "the disk is full")
    except OSError as error:
        raise BladerayError(
            f"Cannot keep Ray's temporary files in {folder}: {error.strerror}. Set RAY_TMPDIR to "
            f"a folder that has room, and a path of at most {_LONGEST_TMPDIR_BYTES} characters"
        ) from error
    return folder


def _start_private(num_cpus: int, num_gpus: int | None, worker_logs: bool) -> None:
    with ray_internals.without_api_server():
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
    wanted = dict(offline.ENVIRONMENT)
    if precision := os.environ.get(PRECISION_VARIABLE):
        wanted[PRECISION_VARIABLE] = precision
    switches = {name: value for name, value in wanted.items() if name not in taken}
    try:
        _init(address, runtime_env={"env_vars": switches}, log_to_driver=worker_logs)
    except (ConnectionError, RuntimeError) as error:
        raise BladerayError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _init(address: str, **options: Any) -> None:
    with ray_internals.connecting_quietly():
        ray.init(address, logging_level=logging.ERROR, **options)


def _address_to_join() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    if not address:
        started = ray_internals.started_address()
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
