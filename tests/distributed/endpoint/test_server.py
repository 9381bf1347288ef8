"""The command's server on a private Ray, with a stand-in for the networks."""

import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest

from bladeray.distributed.endpoint.deployments import EndpointSettings
from bladeray.distributed.endpoint.server import run_endpoint
from bladeray.errors import BladerayError, UsageError
from bladeray.models.folder import SavedModel
from tests.serving.stand_in import CRASHES, FAILS, POISONS, SLOW, card_named, photo_of

SERVE = [sys.executable, "-m", "tests.serving.stand_in"]
SETTINGS = {"RAY_ADDRESS": "local", "BLADERAY_TOKEN": "", "RAY_AUTH_SKIP_METRICS": "1"}
ENVIRONMENT = {**os.environ, **SETTINGS}


def write_models(folder, *names):
    for name in names:
        SavedModel(card_named(name), b"").write(folder / name)
    return [str(folder / name) for name in names]


@contextmanager
def serving(root, models):
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SERVE, *models], cwd=root, env=ENVIRONMENT, **pipes) as process:
        try:
            said = ""
            while "Listening" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            metrics_url, url = re.findall(r"http://\S+", said)
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            with httpx.Client(base_url=url, timeout=150, trust_env=False, limits=limits) as client:
                client.metrics_url, client.process = metrics_url, psutil.Process(process.pid)
                yield client
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def client(tmp_path_factory, pytestconfig):
    models = write_models(tmp_path_factory.mktemp("models"), "first", "second #2")
    with serving(pytestconfig.rootpath, models) as client:
        yield client


def together(client, photos):
    with ThreadPoolExecutor(len(photos)) as pool:
        return list(pool.map(lambda each: client.post("/v1/inspect", content=each), photos))


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.25)


def test_each_model_answers(client):
    assert client.get("/healthz").status_code == 200
    for name in ["first", "second #2"]:
        reply = client.post("/v1/inspect", params={"model": name}, content=photo_of())
        assert reply.json()["findings"][0]["model"] == name
    assert client.post("/v1/inspect?format=jpeg", content=photo_of()).content[:2] == b"\xff\xd8"


def test_a_bad_upload_harms_no_other(client):
    good, thermal = photo_of(SLOW), photo_of(extra=b"\xff\xe1\x00\x08FLIR\0\0")
    replies = together(client, [good, b"junk", good, photo_of(FAILS), good, thermal, good])
    assert [each.status_code for each in replies] == [200, 422, 200, 500, 200, 422, 200]
    assert "thermal" in replies[5].json()["detail"]


def test_overload_is_batched_or_turned_away_and_then_passes(client):
    replies = together(client, [photo_of(SLOW)] * 100)
    answered = [each.json() for each in replies if each.status_code == 200]
    assert {each.status_code for each in replies} <= {200, 503}
    assert all("retry-after" in each.headers for each in replies if each.status_code == 503)
    # The stand-in's confidence is one over the size of the batch.
    assert min(each["findings"][0]["confidence"] for each in answered) < 1
    assert client.post("/v1/inspect", content=photo_of()).status_code == 200


def test_metrics_reach_rays_prometheus_export(client):
    client.post("/v1/inspect", content=photo_of())
    eventually(lambda: "ray_bladeray_photos_total{" in client.get(client.metrics_url).text)


def test_every_port_is_on_loopback(client):
    processes = [client.process, *client.process.children(recursive=True)]
    ours = {each.pid for each in processes}
    listening = [c for c in psutil.net_connections() if c.pid in ours and c.status == "LISTEN"]
    assert {each.laddr.ip.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}


@pytest.mark.cluster
def test_no_request_hangs_when_a_replica_dies(client):
    replies = together(client, [photo_of(SLOW)] * 6 + [photo_of(CRASHES)] + [photo_of(SLOW)] * 6)
    assert replies[6].status_code == 503
    assert {each.status_code for each in replies} <= {200, 503}
    eventually(lambda: client.post("/v1/inspect", content=photo_of()).status_code == 200)


@pytest.mark.cluster
def test_a_replica_is_replaced_after_an_error_that_lasts_for_its_process(client):
    reply = client.post("/v1/inspect", content=photo_of(POISONS))
    assert (reply.status_code, "started again" in reply.text) == (503, True)
    eventually(lambda: client.post("/v1/inspect", content=photo_of()).status_code == 200)


@pytest.mark.cluster
def test_a_model_that_cannot_load_says_why(tmp_path, pytestconfig):
    command = [*SERVE, *write_models(tmp_path, "broken")]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, env=ENVIRONMENT, capture_output=True)
    assert b"A model did not start: its weights are missing" in run.stderr


def test_mistakes_are_reported_before_ray_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    once = EndpointSettings(models=write_models(tmp_path, "first"))
    with pytest.raises(UsageError, match="BLADERAY_TOKEN"):
        run_endpoint(once, "0.0.0.0", 0, print)
    with pytest.raises(UsageError, match="Two models are named first"):
        run_endpoint(EndpointSettings(models=once.models * 2), "127.0.0.1", 0, print)
    (rules := tmp_path / "rules.toml").write_text("rules = [{ severity = 9 }]")
    with pytest.raises(UsageError, match=r"rules\.toml: rules, entry 1"):
        run_endpoint(once.model_copy(update={"rules": str(rules)}), "127.0.0.1", 0, print)
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(BladerayError, match="already in use"):
        run_endpoint(once, "127.0.0.1", taken.getsockname()[1], print)
