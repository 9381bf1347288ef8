"""Every use of Ray's private API, each with its reason. Check them all when Ray is upgraded.

Paths are of files in the `ray` package, version 2.61.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray._common.network_utils import build_address
from ray._common.tls_utils import add_port_to_grpc_server
from ray._private import auto_init_hook, ray_constants, utils, worker
from ray._private.node import Node
from ray._private.state import state
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.experimental import internal_kv
from ray.util import get_node_ip_address


def detected_cpus() -> int:
    """What `ray.init` would declare, within a container's limit. See _private/utils.py."""
    return int(utils.get_num_cpus())


def started_address() -> str | None:
    """What `ray start` left in a file, which outlives a crashed cluster. See _private/utils.py."""
    return utils.read_ray_address()


def autoscaler_limits() -> dict[str, float]:
    """No public call tells how far a cluster may grow. See _private/state.py."""
    return dict(state.get_max_resources_from_cluster_config() or {})


class ClusterCounters:
    """Numbers in the head's memory. An actor that held them could be lost with its node.

    See experimental/internal_kv.py.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def get(self, name: str) -> int:
        return int(internal_kv._internal_kv_get(self._prefix + name) or 0)

    def put(self, name: str, count: int) -> None:
        internal_kv._internal_kv_put(self._prefix + name, str(count))

    def delete(self, name: str) -> None:
        internal_kv._internal_kv_del(self._prefix + name)

    def names(self, start: str) -> list[str]:
        keys = internal_kv._internal_kv_list(self._prefix + start)
        return [each.decode().removeprefix(self._prefix) for each in keys]

    def clear(self) -> None:
        internal_kv._internal_kv_del(self._prefix, del_by_prefix=True)


@contextmanager
def on_loopback(environment: Mapping[str, str]) -> Iterator[None]:
    """Start Ray's processes on loopback, with `environment` and any token in it.

    The switch for clusters on Windows and macOS is what does this on Linux too:
    https://github.com/ray-project/ray/issues/30770. Ray reads it on import
    (_private/ray_constants.py), and caches the first token that it finds (_raylet).
    """
    tokens = AuthenticationTokenLoader.instance()
    with (
        _with_environment({**environment, ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        tokens.reset_cache()
        try:
            yield
        finally:
            tokens.reset_cache()


@contextmanager
def without_api_server() -> Iterator[None]:
    """Start a head with neither the API server nor the autoscaler, which would have no work.

    With the dashboard off, that server still starts for the usage module:
    https://github.com/ray-project/ray/pull/26042. The module asks the cloud metadata address where
    it is, even with usage statistics off (_common/usage/usage_lib.py).
    """
    with _replaced(Node, "start_api_server", _skip), _replaced(Node, "start_monitor", _skip):
        yield


@contextmanager
def connecting_quietly() -> Iterator[None]:
    """Ray's core prints a false alarm for every actor pool, unless the driver connects like this.

    Only `connect` in _private/worker.py is wrapped, so the other processes keep their log level.
    """
    with _replaced(worker, "connect", _hushed()(worker.connect)):
        yield


def forbid_auto_connect() -> None:
    """Serve's threads outlive the cluster, and their next call would start another.

    The variable for this is read on import. See _private/auto_init_hook.py.
    """
    auto_init_hook.enable_auto_connect = False


def listen_on_the_nodes_address() -> None:
    """Serve opens a port for calls to each replica on every interface, and has no setting for it.

    It would be a way round the token even where Ray itself keeps to loopback. See
    serve/_private/replica.py.
    """
    from ray.serve._private import replica

    address = build_address(get_node_ip_address(), 0)
    bind: Any = lambda server, _: add_port_to_grpc_server(server, address)  # noqa: E731
    replica.add_port_to_grpc_server = bind


def _skip(*_: object, **__: object) -> None:
    pass


@contextmanager
def _hushed() -> Iterator[None]:
    """Lower the core's log level, which it would announce on standard error."""
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        with _with_environment({"RAY_BACKEND_LOG_LEVEL": level}):
            yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _with_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """What Ray sets meanwhile, such as its authentication mode, is undone too."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
