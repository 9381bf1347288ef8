"""A prefix in S3, or in any store that speaks its protocol, through the usual AWS settings."""

import errno
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlparse

import tenacity

from bladeray.errors import BladerayError
from bladeray.storage.store import Store, StoredFile, StoreError

try:
    import boto3
    import botocore.session
    from botocore import exceptions as boto_errors
    from botocore.config import Config
    from botocore.credentials import RefreshableCredentials
except ImportError:
    raise BladerayError("s3:// addresses need boto3: pip install boto3") from None

PATIENCE_VARIABLE = "BLADERAY_STORE_PATIENCE_S"
_DEFAULT_PATIENCE_S = 120.0
_FIRST_CONTACT_PATIENCE_S = 8.0
"""An endpoint that has never answered is more likely mistyped than busy."""
_CONNECTIONS = 64
_KEYS_PER_PAGE = 1000

_NETWORK_ERRORS = (
    boto_errors.ConnectionError,
    boto_errors.HTTPClientError,
    boto_errors.IncompleteReadError,
    boto_errors.FlexibleChecksumError,
)
_PASSING_CODES = {"RequestTimeout", "ConditionalRequestConflict", "SlowDown", "IncompleteBody"}
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_CREDENTIAL_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}

T = TypeVar("T")


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        prefix = prefix.rstrip("/")
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self._patience_s = float(os.environ.get(PATIENCE_VARIABLE, _DEFAULT_PATIENCE_S))
        self._has_answered = False
        self._connection: dict[str, Any] = {}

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
            return self._patiently(lambda: self._client.get_object(**request)["Body"].read())
        except boto_errors.ClientError as error:
            match _code(error):
                case "InvalidRange":
                    return b""
                case "NoSuchKey":
                    raise FileNotFoundError(errno.ENOENT, "No such object", key) from None
                case "AccessDenied":
                    raise PermissionError(errno.EACCES, "Access denied", key) from None
                case "InvalidObjectState":
                    raise PermissionError(errno.EACCES, "Archived: restore it first", key) from None
            raise self._refusal("read", error) from error

    def write(self, key: str, content: bytes) -> None:
        self._call("write to", "put_object", **self._address(key), Body=content)

    def create(self, key: str, content: bytes) -> bool:
        request = self._address(key) | {"Body": content, "IfNoneMatch": "*"}
        try:
            self._patiently(lambda: self._client.put_object(**request))
        except boto_errors.ClientError as error:
            if _code(error) != "PreconditionFailed":
                raise self._refusal("write to", error) from error
            # An earlier try of ours may have landed, with its reply lost.
            return self.read(key) == content
        return True

    def delete(self, key: str) -> None:
        self._call("delete from", "delete_object", **self._address(key))

    def __getstate__(self) -> dict[str, Any]:
        # The endpoint and any fixed keys travel with the store: a worker's own settings may
        # point elsewhere. Credentials that expire (roles, SSO) are each machine's own affair.
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @cached_property
    def _client(self) -> Any:
        timeout_s = min(max(self._patience_s / 6, 10), 30)
        config = Config(
            connect_timeout=5,
            read_timeout=timeout_s,
            max_pool_connections=_CONNECTIONS,
            retries={"total_max_attempts": 1},  # Its retries do not cover a body that breaks off.
        )
        core = botocore.session.get_session()
        self._connection = self._connection or _portable_settings(core)
        return boto3.Session(botocore_session=core).client("s3", config=config, **self._connection)

    def _address(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _stored_file(self, entry: dict[str, Any]) -> StoredFile:
        return StoredFile(entry["Key"][len(self._prefix) :], entry["Size"], entry["ETag"])

    def _list_page(self, **request: Any) -> Any:
        return self._call("list", "list_objects_v2", Bucket=self._bucket, **request)

    def _call(self, verb: str, operation: str, **request: Any) -> Any:
        try:
            return self._patiently(lambda: getattr(self._client, operation)(**request))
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
        except boto_errors.NoCredentialsError:
            raise StoreError(
                f"No credentials for {self.location}: set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            ) from None
        except (boto_errors.BotoCoreError, boto_errors.ClientError, ValueError) as error:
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
        return StoreError(f"Cannot {verb} {self.location}: {cause}")


def _portable_settings(session: Any) -> dict[str, Any]:
    resolved = session.create_client("s3", config=Config(signature_version=botocore.UNSIGNED)).meta
    settings = {"region_name": resolved.region_name}
    host = urlparse(resolved.endpoint_url).hostname or ""
    # At its usual address, boto must stay free to follow a bucket to its region.
    if host not in ("s3.amazonaws.com", f"s3.{resolved.region_name}.amazonaws.com"):
        settings["endpoint_url"] = resolved.endpoint_url
    # An instance role is no use outside AWS, so the metadata address is not asked for one.
    if not host.endswith((".amazonaws.com", ".amazonaws.com.cn", ".api.aws")):
        session.get_component("credential_provider").remove("iam-role")
    credentials = session.get_credentials()
    if credentials and not isinstance(credentials, RefreshableCredentials):
        settings["aws_access_key_id"] = credentials.access_key
        settings["aws_secret_access_key"] = credentials.secret_key
        settings["aws_session_token"] = credentials.token
    return settings


def _code(error: boto_errors.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _lost_its_cause(state: tenacity.RetryCallState) -> bool:
    """A refusal whose body broke off has a bare status for a code. So has a server that is no
    store, which is why this is tried only a few times."""
    failure = state.outcome.exception() if state.outcome else None
    is_bare = isinstance(failure, boto_errors.ClientError) and _code(failure).isdecimal()
    return is_bare and state.attempt_number < 5


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, boto_errors.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status in _PASSING_STATUSES or _code(error) in _PASSING_CODES
    return isinstance(error, _NETWORK_ERRORS)
