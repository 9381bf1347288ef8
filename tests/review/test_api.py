import pytest
from fastapi.testclient import TestClient

from bladeray.review.api import build_api
from bladeray.review.refresher import Refresher
from bladeray.storage.store import StoreError
from tests.review.scripted import Mark, ids

SECRET = {"Authorization": "Bearer secret"}


@pytest.fixture
def session(farm):
    farm.put("T1/a.jpg", Mark())
    farm.survey()
    return farm.session()


@pytest.fixture
def client(session):
    return TestClient(build_api(session, Refresher(session), "secret"), "http://127.0.0.1:8123")


@pytest.fixture
def rejection(session):
    return {"spots": dict.fromkeys(ids(session, "T1/a.jpg")), "decision": "rejected"}


def test_only_the_page_itself_is_answered(client, session, rejection):
    for headers, status in [
        ({}, 401),
        ({"Authorization": "Bearer guess"}, 401),
        (SECRET | {"Origin": "https://example.com"}, 403),
        (SECRET | {"Origin": "http://127.0.0.1:9000"}, 403),
        (SECRET | {"Origin": "null"}, 403),
        (SECRET | {"Host": "example.com:8123", "Origin": "http://example.com:8123"}, 403),
        (SECRET | {"Host": "127.0.0.1.example.com"}, 403),
    ]:
        assert client.post("/api/verdicts", json=rejection, headers=headers).status_code == status
        assert client.get("/api/survey", headers=headers).status_code == status
    assert not session.log.review.by_spot
    page = client.get("/")
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert "T1" not in page.text and "secret" not in page.text


def test_bad_requests_change_nothing(client, farm, rejection):
    for change, status in [
        ({"decision": "maybe"}, 422),
        ({"decision": "confirmed", "severity": 6}, 422),
        ({"decision": "confirmed", "label": "unusual"}, 422),
        ({"spots": {}}, 422),
        ({"spots": rejection["spots"] | {"absent": None}}, 404),
        ({"label": "x" * 40_000}, 413),
    ]:
        reply = client.post("/api/verdicts", json=rejection | change, headers=SECRET)
        assert reply.status_code == status
    client.post("/api/undo", json={"key": "index.html"}, headers=SECRET)
    assert (farm.out / "index.html").exists() and not (farm.out / "review").exists()


def test_a_verdict_that_was_not_seen_is_not_overruled(client, rejection):
    statuses = [
        client.post("/api/verdicts", json=rejection, headers=SECRET).status_code for _ in "ab"
    ]
    assert statuses == [200, 409]


@pytest.mark.parametrize("failing", ["write", "create"])
def test_a_verdict_that_cannot_be_written_is_refused(
    client, session, rejection, monkeypatch, failing
):
    def full(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(session.store, failing, full)
    reply = client.post("/api/verdicts", json=rejection, headers=SECRET)
    assert (reply.status_code, reply.json()["detail"]) == (503, "the disk is full")
    assert client.get("/api/progress", headers=SECRET).json()["open"] == 1


def test_a_replaced_photo_is_not_shown(client, farm, session):
    address = f"/api/photos/{session.queue.items[0].photo.digest}/file"
    assert client.get(address, headers=SECRET).content == (farm.source / "T1/a.jpg").read_bytes()
    farm.put("T1/a.jpg")
    assert client.get(address, headers=SECRET).status_code == 404
