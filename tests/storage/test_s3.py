"""What differs between one S3 and another: TLS, credentials, hosts and conditional writes."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.awsrequest import AWSResponse
from botocore.httpsession import URLLib3Session

from bladeray.storage import s3, s3_connection
from bladeray.storage.location import open_store
from bladeray.storage.s3_connection import Connection
from bladeray.storage.store import StoreError
from testkit.s3_server import CERTIFICATE, admin_client, make_bucket, s3_server

needs_minio = pytest.mark.skipif(not shutil.which("minio"), reason="moto lets anyone in")


@pytest.fixture
def sent(monkeypatch):
    requests, send = [], URLLib3Session.send
    monkeypatch.setattr(URLLib3Session, "send", lambda *x: requests.append(x[1]) or send(*x))
    return requests


@pytest.fixture
def aws(s3_bucket, monkeypatch):
    """AWS's own hosts, of which none is contacted. The bucket is in Calgary."""
    requests = []

    class Body(bytes):
        def stream(self):
            yield self

    def answer(_, request):
        requests.append(request)
        if "ca-west-1" in request.url:
            return AWSResponse(request.url, 200, {}, Body(b"<ListBucketResult/>"))
        moved = Body(b"<Error><Code>PermanentRedirect</Code></Error>")
        return AWSResponse(request.url, 301, {"x-amz-bucket-region": "ca-west-1"}, moved)

    monkeypatch.setattr(URLLib3Session, "send", answer)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    return requests


def on_a_worker(store):
    return pickle.loads(pickle.dumps(store))


def test_over_https_uploads_are_plain_and_checked(s3_bucket, tmp_path, monkeypatch, sent):
    with s3_server(tmp_path, https=True) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)
        with pytest.raises(StoreError, match="not trusted: set AWS_CA_BUNDLE"):
            open_store(s3_bucket).read("a")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / CERTIFICATE))
        store = open_store(make_bucket(endpoint, "secure"))
        sent.clear()
        store.write("a", b"0123")
        assert [store.create("b", b"1"), store.create("b", b"2")] == [True, False]
        assert [store.read("a", 1, 2), store.read("b")] == [b"12", b"1"]
    uploads = [{name.lower() for name in x.headers} for x in sent if x.method == "PUT"]
    assert len(uploads) == 4
    for names in uploads:
        assert {"content-md5", "content-length"} <= names
        assert names.isdisjoint({"content-encoding", "x-amz-trailer", "x-amz-checksum-crc32"})


def test_pages_and_pictures_are_served_as_what_they_are(s3_bucket, s3_endpoint):
    wanted = {
        "T #1/index.html": "text/html; charset=utf-8",
        "a.jpg": "image/jpeg",
        "a.webp": "image/webp",
        "shard": "application/octet-stream",
    }
    store, client = open_store(s3_bucket), admin_client(s3_endpoint)
    for key, media_type in wanted.items():
        store.write(key, b"x")
        assert client.head_object(Bucket=s3_bucket[5:], Key=key)["ContentType"] == media_type


@pytest.mark.parametrize("answer", ["ignores", "not implemented"])
def test_a_store_without_conditional_writes_still_has_one_creator(
    s3_bucket, monkeypatch, caplog, answer
):
    send = s3.S3Store._send

    def unconditionally(store, operation, request):
        if "IfNoneMatch" in request and answer == "not implemented":
            raise s3.boto_errors.ClientError({"Error": {"Code": "NotImplemented"}}, operation)
        return send(store, operation, {k: v for k, v in request.items() if k != "IfNoneMatch"})

    monkeypatch.setattr(s3.S3Store, "_send", unconditionally)
    monkeypatch.setattr(s3, "_RACE_S", 0)
    store = open_store(s3_bucket)
    assert [store.create("a", b"1"), store.create("a", b"2")] == [True, False]
    assert store.read("a") == b"1"
    assert caplog.text.count("ignores If-None-Match") == 1
    monkeypatch.setattr(s3.time, "sleep", lambda _: store.write("b", b"a rival's"))
    assert not store.create("b", b"ours")


def test_a_session_token_yields_to_a_workers_own_credentials(aws, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the driver's")
    store = open_store("s3://photos")
    store.find("a")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the worker's")
    on_a_worker(store).find("a")
    assert aws[-1].headers["X-Amz-Security-Token"] == b"the worker's"
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    on_a_worker(store).find("a")
    assert aws[-1].headers["X-Amz-Security-Token"] == b"the driver's"


@pytest.mark.parametrize(
    ("variable", "host"),
    [
        ("AWS_USE_FIPS_ENDPOINT", "s3-fips.ca-west-1"),
        ("AWS_USE_DUALSTACK_ENDPOINT", "s3.dualstack.ca-west-1"),
    ],
)
def test_a_bucket_is_followed_to_its_region_on_the_same_kind_of_host(
    aws, monkeypatch, variable, host
):
    monkeypatch.setenv(variable, "true")
    store = open_store("s3://photos")
    assert store.find("a") is None
    monkeypatch.delenv(variable)
    assert on_a_worker(store).find("a") is None
    assert aws[-1].url.startswith(f"https://photos.{host}.amazonaws.com/")


def test_the_requester_pays_only_where_they_agree_to(aws, monkeypatch):
    open_store("s3://photos").find("a")
    assert "x-amz-request-payer" not in aws[-1].headers
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    open_store("s3://photos").find("a")
    assert aws[-1].headers["x-amz-request-payer"] == b"requester"


@needs_minio
def test_a_public_bucket_needs_no_credentials(s3_bucket, s3_endpoint, monkeypatch):
    open_store(s3_bucket).write("a", b"1")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    store, name = open_store(s3_bucket), s3_bucket[5:]
    with pytest.raises(StoreError, match="No credentials"):
        store.find("a")
    anyone = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
    admin_client(s3_endpoint).put_bucket_policy(Bucket=name, Policy=policy)
    assert [store.read(file.key) for file in store.list()] == [b"1"]
    with pytest.raises(StoreError, match=r"Cannot write.*No credentials"):
        store.write("b", b"")


def test_many_threads_connect_once(s3_bucket, monkeypatch):
    calls, connect = [], Connection.client
    monkeypatch.setattr(Connection, "client", lambda *x: calls.append(x) or connect(*x))
    with ThreadPoolExecutor(8) as pool:
        assert [*pool.map(open_store(s3_bucket).find, "abcdefgh")] == [None] * 8
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("endpoint", "is_sought"),
    [(None, True), ("https://s3.eu-west-1.amazonaws.com", True), ("http://127.0.0.1:9", False)],
)
def test_an_instance_role_is_sought_only_for_aws(endpoint, is_sought):
    providers = s3_connection._session_for(endpoint).get_component("credential_provider").providers
    assert ("iam-role" in [provider.METHOD for provider in providers]) == is_sought
