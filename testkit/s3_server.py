"""An S3 server on loopback for tests and benchmarks, and a proxy that makes it misbehave."""

import http.client
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import boto3
from werkzeug.serving import make_ssl_devcert

CERTIFICATE = "certs/public.crt"
_USER, _PASSWORD = "bladeray", "bladeray-secret"
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate</Message></Error>"


def client_environment(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": _USER,
        "AWS_SECRET_ACCESS_KEY": _PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def admin_client(endpoint: str) -> Any:
    session = boto3.Session(_USER, _PASSWORD, region_name="us-east-1")
    return session.client("s3", endpoint_url=endpoint)


def make_bucket(endpoint: str, name: str) -> str:
    admin_client(endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def s3_server(folder: Path, https: bool = False) -> Iterator[str]:
    """Run MinIO where it is on PATH, else moto's server, and yield its endpoint.

    With `https`, clients must trust `folder / CERTIFICATE`, which signs itself.
    """
    port, certificate, key = free_port(), folder / CERTIFICATE, folder / "certs/private.key"
    if https:
        certificate.parent.mkdir()
        made = make_ssl_devcert(str(folder / "localhost"), host="localhost")
        for file, place in zip(made, (certificate, key), strict=True):
            Path(file).rename(place)
    if shutil.which("minio"):
        command = ["minio", "server", str(folder / "data"), "--address", f"127.0.0.1:{port}"]
        command += ["--certs-dir", str(certificate.parent)]
        health = "/minio/health/cluster"
    else:
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        command += ["--ssl-cert", str(certificate), "--ssl-key", str(key)] * https
        health = "/"
    settings = {
        "MINIO_ROOT_USER": _USER,
        "MINIO_ROOT_PASSWORD": _PASSWORD,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=output, stderr=output)
    try:
        while not _is_healthy(port, health, certificate if https else None):
            if server.poll() is not None:
                raise RuntimeError(f"The S3 server stopped: {log.read_text()}")
            time.sleep(0.05)
        yield f"https://localhost:{port}" if https else f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def _is_healthy(port: int, path: str, certificate: Path | None) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    if certificate:
        trust = ssl.create_default_context(cafile=certificate)
        connection = http.client.HTTPSConnection("localhost", port, timeout=5, context=trust)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


class FaultyProxy(ThreadingHTTPServer):
    """Stands in front of an S3 server. Set its attributes at any time."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream: str, seed: int = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = upstream.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.latency_s = 0.0
        self.fault_rate = 0.0
        self.down_for: str | None = None
        """Requests whose path holds this text are all refused."""
        self.before_whole_read: Callable[[str], None] = lambda path: None
        self.faults: Counter[str] = Counter()
        self.bytes_served = 0
        self._random = random.Random(seed)

    def __enter__(self) -> "FaultyProxy":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """Clients are killed on purpose."""

    def next_fault(self, path: str) -> str | None:
        if self.down_for is not None and self.down_for in path:
            return "throttle"
        if self._random.random() >= self.fault_rate:
            return None
        fault = self._random.choice(["throttle", "stall", "cut body", "lose reply"])
        self.faults[fault] += 1
        return fault


@contextmanager
def distant_bucket(latency_s: float) -> Iterator[str]:
    """Yield its address. This process and its children reach it with that wait on each request."""
    with (
        TemporaryDirectory() as folder,
        s3_server(Path(folder)) as endpoint,
        FaultyProxy(endpoint) as proxy,
        patch.dict(os.environ, client_environment(proxy.endpoint)),
    ):
        proxy.latency_s = latency_s
        yield make_bucket(endpoint, "photos")


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultyProxy

    def relay(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "GET" and "Range" not in self.headers and "?" not in self.path:
            self.server.before_whole_read(self.path)
        fault = self.server.next_fault(self.path)
        time.sleep(self.server.latency_s + (0.5 if fault == "stall" else 0))
        if fault == "throttle":
            self._reply(503, [("Content-Length", str(len(_SLOW_DOWN)))], _SLOW_DOWN)
            return
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, request, dict(self.headers))
        reply = upstream.getresponse()
        body = reply.read()
        upstream.close()
        self.server.bytes_served += len(body)
        headers = [each for each in reply.getheaders() if each[0] not in _HOP_HEADERS]
        headers.append(("Content-Length", str(len(body))))
        if fault != "lose reply":
            self._reply(
                reply.status, headers, body[: len(body) // 2 if fault == "cut body" else None]
            )
        self.close_connection = fault in ("lose reply", "cut body")

    do_GET = do_PUT = do_DELETE = relay  # noqa: N815 (the base class's names)

    def _reply(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


_HOP_HEADERS = {"Transfer-Encoding", "Content-Length", "Connection"}
