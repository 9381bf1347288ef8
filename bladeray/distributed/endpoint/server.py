"""`bladeray serve`: the models run in Ray Serve, and the HTTP front runs in this process.

Serve's proxy would nearly double the processor time of passing a photo on, and a shared cluster's
has its own address. A front of our own listens where the command was typed.
"""

import logging
import os
import re
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import ray
import uvicorn
from ray import serve
from ray.serve.handle import DeploymentHandle

from bladeray.diagnostics.agreement import load_verified
from bladeray.distributed.capacity import wait_for_resources
from bladeray.distributed.cluster import Cluster, ray_cluster
from bladeray.distributed.endpoint.deployments import (
    DeployedModel,
    EndpointSettings,
    Loader,
    Sizing,
    bind_models,
    have_replicas,
)
from bladeray.distributed.ray_internals import forbid_auto_connect
from bladeray.errors import BladerayError
from bladeray.serving.access import check_address, read_token
from bladeray.serving.api import build_api

_GRACE_S = 20
# At its usual ten rounds a second, Serve's controller takes 3% of a core from the models.
_CONTROLLER_ENVIRONMENT = {"PYTHONWARNINGS": "ignore", "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25"}


def run_endpoint(
    settings: EndpointSettings,
    host: str,
    port: int,
    say: Callable[[str], None],
    load: Loader = load_verified,
) -> None:
    """Serve until interrupted or terminated, then answer what has arrived and stop."""
    token = read_token()
    check_address(host, token)
    saved, rules = settings.read_models(), settings.read_rules()
    # A private cluster's metrics are on loopback, and no scraper could know its random token.
    os.environ.setdefault("RAY_AUTH_SKIP_METRICS", "1")
    with _bound(host, port) as listener, ray_cluster() as cluster:
        # Ray's own handler aborts, which would leave the models running in a shared cluster.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        forbid_auto_connect()
        sizing = Sizing.for_cluster(settings)
        if settings.min_replicas:
            wait_for_resources(cluster, sizing.resources, copies=settings.min_replicas)
        with _deployed(bind_models(saved, rules, settings, sizing, load), cluster) as handles:
            models = []
            for each, handle in zip(saved, handles.values(), strict=True):
                models.append(DeployedModel(each.card, handle, sizing))
                runtime = handle.runtime.remote().result() if settings.min_replicas else "idle"
                say(f"{each.card.name}: {runtime}; replicas: at most {sizing.max_replicas}")
            is_healthy = partial(have_replicas, list(handles), settings.min_replicas)
            api = build_api(models, is_healthy, token)
            for node in ray.nodes():
                say(f"Metrics: {_url(node['NodeManagerAddress'], node['MetricsExportPort'])}")
            listener.listen()
            say(f"Listening on {_url(host, listener.getsockname()[1])}")
            config = uvicorn.Config(api, log_level="warning", timeout_graceful_shutdown=_GRACE_S)
            uvicorn.Server(config).run([listener])


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    """Taking the port first reports a clash before the models have loaded."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise BladerayError(f"Cannot listen on {_url(host, port)}: {error.strerror}") from None
        yield listener


@contextmanager
def _deployed(
    models: Sequence[serve.Application], cluster: Cluster
) -> Iterator[dict[str, DeploymentHandle]]:
    """They have no route, so a Serve proxy that the cluster already runs cannot reach them."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    prefix = f"bladeray-{secrets.token_hex(3)}"
    targets = [
        serve.RunTarget(model, f"{prefix}-{index}", route_prefix=None)
        for index, model in enumerate(models)
    ]
    started_here = not _serve_is_running()
    if started_here:
        serve.start(
            proxy_location="Disabled",
            logging_config={"log_level": "CRITICAL"},
            controller_options={"runtime_env": {"env_vars": _CONTROLLER_ENVIRONMENT}},
        )
    try:
        try:
            handles = serve.run_many(targets)
        except RuntimeError as error:
            raise BladerayError(f"A model did not start: {_cause(prefix) or error}") from error
        yield {target.name: handle for target, handle in zip(targets, handles, strict=True)}
    finally:
        # Serve's metrics thread outlives the connection, and would print a traceback about that.
        logging.getLogger("ray.serve").setLevel(logging.CRITICAL)
        if not cluster.private:  # A private cluster is about to stop as a whole.
            for target in targets:
                serve.delete(target.name)
            if started_here and not serve.status().applications:
                serve.shutdown()


def _cause(prefix: str) -> str:
    """Serve keeps a replica's traceback in the deployment's status, not in what it raises."""
    messages = "\n".join(
        deployment.message
        for name, application in serve.status().applications.items()
        for deployment in application.deployments.values()
        if name.startswith(prefix)
    )
    return "".join(re.findall(r"^[\w.]+Error: (.+)", messages, re.MULTILINE)[-1:])


def _serve_is_running() -> bool:
    return any(each["namespace"] == "serve" for each in ray.util.list_named_actors(True))


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
