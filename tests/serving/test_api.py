import re
import socket
from http.client import HTTPConnection

import pytest
from fastapi.testclient import TestClient

from bladeray.errors import UsageError
from bladeray.photo.decode import open_photo
from bladeray.report.rules import default_rules
from bladeray.serving.access import check_address, read_token
from bladeray.serving.api import ModelUnavailableError, build_api
from tests.serving.stand_in import NO_BLADE, OUTLINED, photo_of

PHOTO = photo_of()


def unfinished_upload(client, headers, body):
    """The status that comes back while the rest of the body is still owed."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        start = f"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n"
        connection.sendall(start.encode() + body)
        return int(connection.recv(4096).split()[1])


def test_a_form_and_a_raw_body_give_the_findings_tables_rows(start_front):
    client = start_front()
    box = {"x0_px": 50, "y0_px": 50, "x1_px": 100, "y1_px": 75}
    row = {"turbine": None, "label": "<b>oil</b>", "confidence": 1, "outline_px": None, **box}
    row |= {"length_cm": None, "width_cm": None, "cut_off": None}
    row |= {
        "severity": 3,
        "severity_reason": "no rule matches",
        "action": default_rules().action(3),
    }

    form = client.post("/v1/inspect", files={"file": ("Süd 1.jpg", PHOTO)}, data={"x": "y"}).json()
    raw = client.post("/v1/inspect?model=second", content=PHOTO).json()

    assert form["findings"] == [{"path": "Süd 1.jpg", "model": "first", **row}]
    assert raw["findings"] == [{"path": None, "model": "second", **row}]
    assert (raw["status"], raw["width_px"], raw["height_px"]) == ("inspected", 200, 100)
    assert raw["classes"] == ["crack", "<b>oil</b>"]


def test_a_models_description_names_the_classes_learnt_from_drawings(start_front, models):
    models[1].card = models[1].card.model_copy(update={"training": {"drawn_classes": ["crack"]}})
    described = start_front().get("/v1/models").json()["models"]
    assert [each["drawn_classes"] for each in described] == [[], ["crack"]]


def test_an_outline_is_a_list_of_points(start_front):
    reply = start_front().post("/v1/inspect", content=photo_of(OUTLINED)).json()
    assert reply["findings"][0]["outline_px"] == [[160, 200], [320, 300], [160, 300]]


def test_a_photo_without_a_blade_does_not_look_healthy(start_front):
    reply = start_front().post("/v1/inspect", content=photo_of(NO_BLADE)).json()
    assert (reply["status"], reply["findings"]) == ("no_blade", [])


def test_boxes_are_drawn_where_the_findings_are(start_front):
    reply = start_front().post("/v1/inspect?format=jpeg", content=photo_of((800, 400)))
    pixels = open_photo(reply.content).pixels().astype(int)
    yellowness = pixels[..., 0] - pixels[..., 2]
    assert (reply.headers["content-type"], yellowness.shape) == ("image/jpeg", (400, 800))
    assert yellowness[300, 300] > 60 > yellowness[250, 300]


def test_an_outline_is_drawn_in_place_of_its_box(start_front):
    reply = start_front().post("/v1/inspect?format=jpeg", content=photo_of(OUTLINED))
    pixels = open_photo(reply.content).pixels().astype(int)
    yellowness = pixels[..., 0] - pixels[..., 2]
    assert yellowness[242:249, 240].max() > 60 > yellowness[250, 310:330].max()


def test_the_upright_photo_has_no_marks(start_front):
    reply = start_front().post("/v1/inspect?format=upright", content=photo_of(kind="TIFF"))
    pixels = open_photo(reply.content).pixels()
    assert (pixels.shape, pixels.min(), pixels.max()) == ((100, 200, 3), 128, 128)


def test_the_manuals_client_prints_each_finding(start_front, pytestconfig, tmp_path, capsys):
    manual = (pytestconfig.rootpath / "docs/endpoint.md").read_text("utf-8")
    (client,) = re.findall(r"```python\n(.+?)```", manual, re.DOTALL)
    (photo := tmp_path / "blade.jpg").write_bytes(PHOTO)
    url = str(start_front().base_url)
    exec(client.replace("http://127.0.0.1:8000", url).replace("blade.jpg", str(photo)))
    assert "<b>oil</b> 3 Assess" in capsys.readouterr().out


HUGE = PHOTO.replace(b"\x00\x64\x00\xc8", b"\x40\x00\x40\x00")
FORM = {"content-type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"files": {"file": ("a.jpg", b"junk")}}, 422, "a.jpg: the file is not a JPEG"),
        ({"content": PHOTO[:-100]}, 422, "truncated"),
        ({}, 422, "empty"),
        ({"json": {"file": "photo.jpg"}}, 422, "not a JPEG"),
        ({"content": HUGE}, 413, "160 megapixels"),
        ({"files": {"image": PHOTO}}, 400, "named `file`"),
        ({"files": {"file": (None, "photo.jpg")}}, 400, "named `file`"),
        ({"files": [("file", PHOTO), ("file", PHOTO)]}, 400, "Too many files"),
        ({"content": PHOTO, "headers": FORM}, 400, "cannot be read"),
        ({"content": PHOTO, "params": {"model": "models/own"}}, 404, "only first, second"),
        ({"content": PHOTO, "params": {"format": "gif"}}, 422, "format: "),
    ],
)
def test_a_bad_request_is_told_the_cause(start_front, sent, status, cause):
    reply = start_front().post("/v1/inspect", **sent)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_limits_apply_before_the_body_has_ended(start_front):
    client = start_front(upload_bytes=2000, upload_pause_s=0.2)
    chunk = b"bb8\r\n" + bytes(3000) + b"\r\n"
    assert unfinished_upload(client, "Content-Length: 2001", b"") == 413
    assert unfinished_upload(client, "Transfer-Encoding: chunked", chunk) == 413
    assert unfinished_upload(client, "Content-Length: 100", b"half") == 408


def test_memory_held_by_uploads_is_bounded_and_given_back(start_front):
    client = start_front(held_bytes=len(PHOTO))
    bodies = [PHOTO, PHOTO + b"more", b"junk", PHOTO]
    statuses = [client.post("/v1/inspect", content=each).status_code for each in bodies]
    assert statuses == [200, 503, 422, 200]


@pytest.mark.parametrize(
    "state", [{"is_full": True}, {"error": ModelUnavailableError("It stopped.")}, {"delay_s": 600}]
)
def test_a_model_that_cannot_answer_gives_503(start_front, models, state):
    vars(models[0]).update(state)
    reply = start_front(answer_s=0.1).post("/v1/inspect", content=PHOTO)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "2")


@pytest.mark.parametrize("connection", ["close", "keep-alive"])
def test_a_refusal_reaches_a_client_that_sends_everything_first(start_front, models, connection):
    models[0].is_full = True
    client = HTTPConnection("127.0.0.1", start_front().base_url.port, timeout=60)
    client.request("POST", "/v1/inspect", bytes(30_000_000), {"Connection": connection})
    with client.getresponse() as reply:
        assert (reply.status, b"queue for first is full" in reply.read()) == (503, True)
    client.close()


def test_health_follows_the_models(start_front, models):
    client = start_front("secret")
    assert client.get("/healthz").json() == {"status": "ok"}
    models[0].error = ModelUnavailableError()
    assert client.get("/healthz").status_code == 503


def test_a_token_is_required_once_set(start_front):
    client = start_front("secret")
    for offered in [b"", b"Bearer wrong", b"Basic secret", b"Bearer s\xe9cret"]:
        assert client.get("/v1/models", headers={"Authorization": offered}).status_code == 401
    assert "Send the" in client.get("/v1/models").text
    assert "wrong" in client.get("/v1/models", headers={"Authorization": "Bearer x"}).text
    assert unfinished_upload(client, "Content-Length: 100", b"") == 401
    listed = client.get("/v1/models", headers={"Authorization": "Bearer secret"}).json()["models"]
    assert [(each["name"], each["default"]) for each in listed] == [
        ("first", True),
        ("second", False),
    ]


@pytest.mark.parametrize(
    ("arrives_on", "host", "status"),
    [
        ("127.0.0.1", "localhost", 200),
        ("192.0.2.1", "localhost", 403),
        ("127.0.0.1", "a.test", 403),
    ],
)
def test_without_a_token_only_loopback_is_answered(models, arrives_on, host, status):
    in_process = TestClient(build_api(models, None, None), base_url=f"http://{arrives_on}")
    assert in_process.get("/v1/models", headers={"Host": host}).status_code == status


def test_other_addresses_need_a_token(monkeypatch):
    monkeypatch.setenv("BLADERAY_TOKEN", " \n")
    for host in ["127.0.0.1", "::1", "localhost"]:
        check_address(host, read_token())
    for host in ["0.0.0.0", "::", "", "a.test"]:
        check_address(host, "secret")
        with pytest.raises(UsageError, match="BLADERAY_TOKEN"):
            check_address(host, read_token())


def test_the_api_is_described_with_types(start_front):
    description = start_front().get("/openapi.json").json()
    responses = description["paths"]["/v1/inspect"]["post"]["responses"]
    assert set(responses["200"]["content"]) == {"application/json", "image/jpeg"}
    assert responses["503"]["content"]["application/json"]["schema"]["$ref"].endswith("ErrorReply")
    assert "x0_px" in description["components"]["schemas"]["FindingReply"]["properties"]
