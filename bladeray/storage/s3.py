"""A prefix in S3, or in any store that speaks its protocol, through the usual AWS settings."""

import base64
import errno
import hashlib
import logging
import mimetypes
import os
import posixpath
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tenacity

from bladeray.errors import BladerayError
from bladeray.storage.store import Store, StoredFile, StoreError

try:
    from botocore import exceptions as boto_errors

    from bladeray.storage.s3_connection import PAYER_VARIABLE, Connection, is_anonymous
except ImportError:
    raise BladerayError("s3:// addresses need boto3: pip install boto3") from None

PATIENCE_VARIABLE = "BLADERAY_STORE_PATIENCE_S"
_DEFAULT_PATIENCE_S = 120.0
_FIRST_CONTACT_PATIENCE_S = 8.0
"""An endpoint that has never answered is more likely mistyped than busy."""
_RACE_S = 2.0
"""For a rival's write to land, in a store that cannot refuse it."""
_KEYS_PER_PAGE = 1000

_NETWORK_ERRORS = (
    boto_errors.ConnectionError,
    boto_errors.HTTPClientError,
    boto_errors.IncompleteReadError,
    boto_errors.FlexibleChecksumError,
)
_PASSING_CODES = {
    "RequestTimeout",
    "ConditionalRequestConflict",
    "SlowDown",
    "IncompleteBody",
    "BadDigest",
}
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_CREDENTIAL_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"}
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {".webp": "image/webp"}
"""Python's own table, which is the same on every machine."""

T = TypeVar("T")

_log = logging.getLogger(__name__)


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        prefix = prefix.rstrip("/")
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self._patience_s = float(os.environ.get(PATIENCE_VARIABLE, _DEFAULT_PATIENCE_S))
        self._has_answered = False
        self._refuses_overwrites: bool | None = None
        self._connection: Connection | None = None
        self._connecting = threading.Lock()
        self._connected: Any = None

    def list(self, folder: str = "") -> Iterator[StoredFile]:
        prefix = self._prefix + (f"{folder.rstrip('/')}/" if folder else "")
        position: dict[str, str] = {}
        while True:
            page = self._list_page(Prefix=prefix, MaxKeys=_KEYS_PER_PAGE, **position)
            for entry in page.get("Contents", ()):
                # Consoles make an empty object to stand for a folder.
                if entry["Size"] or not entry["Key"].endswith("/"):
                    yield self._stored_file(entry)
            if not page.get("IsTruncated"):
                return
            position = {"ContinuationToken": page["NextContinuationToken"]}

    def find(self, key: str) -> StoredFile | None:
        entries = self._list_page(Prefix=self._prefix + key, MaxKeys=1).get("Contents", ())
        return next((file for file in map(self._stored_file, entries) if file.key == key), None)

    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        if length == 0:
            return b""
        request = self._address(key)
        if start or length:
            request["Range"] = f"bytes={start}-{start + length - 1 if length else ''}"
        try:
            return self._patiently(lambda: self._send("get_object", request)["Body"].read())
        except boto_errors.ClientError as error:
            match _code(error):
                case "InvalidRange":
                    return b""
                case "NoSuchKey":
                    raise FileNotFoundError(errno.ENOENT, "No such object", key) from None
                case "AccessDenied":
                    cause = f"Access denied{self._advice(error)}"
                    raise PermissionError(errno.EACCES, cause, key) from None
                case "InvalidObjectState":
                    raise PermissionError(errno.EACCES, "Archived: restore it first", key) from None
            raise self._refusal("read", error) from error

    def write(self, key: str, content: bytes) -> None:
        self._call("write to", "put_object", **self._upload(key, content))

    def create(self, key: str, content: bytes) -> bool:
        """Some stores ignore If-None-Match. There the last of several racing writers wins."""
        if not self._refuses_overwrites and self.find(key):
            return False
        if self._put_if_absent(key, content):
            if self._refuses_overwrites is None:
                self._refuses_overwrites = not self._put_if_absent(key, content)
                if not self._refuses_overwrites:
                    _log.warning(
                        "The store of %s ignores If-None-Match, so two jobs that start there at "
                        "the same moment may not notice each other",
                        self.location,
                    )
            if self._refuses_overwrites:
                return True
            time.sleep(_RACE_S)
        # Even after a refusal: an earlier try of ours may have landed, with its reply lost.
        return self.read(key) == content

    def delete(self, key: str) -> None:
        self._call("delete from", "delete_object", **self._address(key))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connecting": None, "_connected": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _connecting=threading.Lock())

    def _send(self, operation: str, request: dict[str, Any]) -> Any:
        with self._connecting:  # Or every fetching thread would ask for the machine's role.
            self._connection = self._connection or Connection.from_settings()
            timeout_s = min(max(self._patience_s / 6, 10), 30)
            self._connected = self._connected or self._connection.client(timeout_s)
        payer = {"RequestPayer": "requester"} if self._connection.requester_pays else {}
        return getattr(self._connected, operation)(**request, **payer)

    def _put_if_absent(self, key: str, content: bytes) -> bool:
        request = self._upload(key, content) | {"IfNoneMatch": "*"}
        try:
            self._patiently(lambda: self._send("put_object", request))
        except boto_errors.ClientError as error:
            if _code(error) == "PreconditionFailed":
                return False
            if _code(error) != "NotImplemented":
                raise self._refusal("write to", error) from error
            self.write(key, content)
        return True

    def _upload(self, key: str, content: bytes) -> dict[str, Any]:
        media_type = _MEDIA_TYPES.get(posixpath.splitext(key)[1], "application/octet-stream")
        digest = hashlib.md5(content, usedforsecurity=False).digest()
        return self._address(key) | {
            "Body": content,
            "ContentType": media_type + "; charset=utf-8" * media_type.startswith("text/"),
            # The one checksum that every store knows. A bucket with Object Lock demands one.
            "ContentMD5": base64.b64encode(digest).decode(),
        }

    def _address(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _stored_file(self, entry: dict[str, Any]) -> StoredFile:
        return StoredFile(entry["Key"][len(self._prefix) :], entry["Size"], entry["ETag"])

    def _list_page(self, **request: Any) -> Any:
        return self._call("list", "list_objects_v2", Bucket=self._bucket, **request)

    def _call(self, verb: str, operation: str, **request: Any) -> Any:
        try:
            return self._patiently(lambda: self._send(operation, request))
        except boto_errors.ClientError as error:
            raise self._refusal(verb, error) from error

    def _patiently(self, request: Callable[[], T]) -> T:
        """Repeat a request while the store fails in a way that may pass."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_any(tenacity.retry_if_exception(_may_pass), _lost_its_cause),
            wait=tenacity.wait_random_exponential(0.05, max=5),
            stop=self._out_of_patience,
            reraise=True,
        )
        try:
            reply = retrying(request)
        except (boto_errors.BotoCoreError, boto_errors.ClientError, ValueError) as error:
            if _is_untrusted(error):
                raise StoreError(
                    f"The certificate of the store of {self.location} is not trusted: set "
                    f"AWS_CA_BUNDLE, on every node, to the file of its issuer. {error}"
                ) from error
            if _may_pass(error):
                raise StoreError(f"The store of {self.location} stays down: {error}") from error
            if isinstance(error, boto_errors.ClientError):
                raise
            raise StoreError(f"Cannot use {self.location}: {error}") from error
        self._has_answered = True
        return reply

    def _out_of_patience(self, state: tenacity.RetryCallState) -> bool:
        patience_s = self._patience_s
        failure = state.outcome.exception() if state.outcome else None
        if not self._has_answered and isinstance(failure, boto_errors.ConnectionError):
            patience_s = min(patience_s, _FIRST_CONTACT_PATIENCE_S)
        return (state.seconds_since_start or 0) > patience_s

    def _refusal(self, verb: str, error: boto_errors.ClientError) -> StoreError:
        cause = f"{error.response['Error'].get('Message', '').rstrip('.')} ({_code(error)})"
        if _code(error) in _CREDENTIAL_CODES:
            cause = f"the credentials were rejected. {cause}"
        return StoreError(f"Cannot {verb} {self.location}: {cause}{self._advice(error)}")

    def _advice(self, error: boto_errors.ClientError) -> str:
        if _code(error) == "ExpiredToken":
            return ". Renew the session, and run the same command again to continue"
        if _code(error) != "AccessDenied":
            return ""
        if is_anonymous(self._connected):
            return (
                ". No credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or AWS_PROFILE"
            )
        return f". Check the policy; a requester-pays bucket needs {PAYER_VARIABLE}=requester"


def _code(error: boto_errors.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _lost_its_cause(state: tenacity.RetryCallState) -> bool:
    """A refusal whose body broke off has a bare status for a code. So has a server that is no
    store, which is why this is tried only a few times."""
    failure = state.outcome.exception() if state.outcome else None
    is_bare = isinstance(failure, boto_errors.ClientError) and _code(failure).isdecimal()
    return is_bare and state.attempt_number < 5


def _is_untrusted(error: BaseException) -> bool:
    return isinstance(error, boto_errors.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, boto_errors.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status in _PASSING_STATUSES or _code(error) in _PASSING_CODES
    return isinstance(error, _NETWORK_ERRORS) and not _is_untrusted(error)
