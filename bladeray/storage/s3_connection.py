"""Where S3 is and who asks, settled by the AWS settings of the process that first uses a store."""

import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlparse

import botocore.session
from botocore.config import Config
from botocore.credentials import RefreshableCredentials

PAYER_VARIABLE = "AWS_REQUEST_PAYER"
_CONNECTIONS = 64
_AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


@dataclass(frozen=True)
class Connection:
    """Travels with a store, since a worker's own settings may point elsewhere."""

    region: str | None
    endpoint_url: str | None
    """None for AWS's own hosts, among which boto must stay free to follow a bucket's region."""
    host_options: dict[str, bool]
    requester_pays: bool
    keys: dict[str, Any] = field(repr=False)
    """Empty for a role or SSO, which each machine renews for itself."""

    @classmethod
    def from_settings(cls) -> "Connection":
        session = botocore.session.get_session()
        chosen, usual = (
            session.create_client("s3", config=_unsigned(ignoring)).meta
            for ignoring in (None, True)
        )
        endpoint_url = chosen.endpoint_url if chosen.endpoint_url != usual.endpoint_url else None
        credentials, keys = _session_for(endpoint_url).get_credentials(), {}
        if credentials and not isinstance(credentials, RefreshableCredentials):
            keys = {
                "aws_access_key_id": credentials.access_key,
                "aws_secret_access_key": credentials.secret_key,
                "aws_session_token": credentials.token,
            }
        options = ("use_fips_endpoint", "use_dualstack_endpoint")
        return cls(
            chosen.region_name,
            endpoint_url,
            {name: bool(session.get_config_variable(name)) for name in options},
            os.environ.get(PAYER_VARIABLE, "").lower() == "requester",
            keys,
        )

    def client(self, timeout_s: float) -> Any:
        """With no credentials anywhere, its requests are anonymous, as a public bucket allows."""
        session, keys = _session_for(self.endpoint_url), self.keys
        config = Config(  # type: ignore[call-arg]  # The stubs lack an option.
            connect_timeout=5,
            read_timeout=timeout_s,
            max_pool_connections=_CONNECTIONS,
            retries={"total_max_attempts": 1},  # Its retries do not cover a body that breaks off.
            # Otherwise uploads over HTTPS are aws-chunked, which many other stores refuse:
            # https://github.com/boto/boto3/issues/4398
            request_checksum_calculation="when_required",
            ignore_configured_endpoint_urls=True,
            **self.host_options,  # type: ignore[arg-type]
        )
        # A session token expires, so it is only for a machine that has nothing of its own.
        if not keys or keys["aws_session_token"]:
            if session.get_credentials():
                keys = {}
            elif not keys:
                config = config.merge(_unsigned())
        where: dict[str, Any] = {"region_name": self.region, "endpoint_url": self.endpoint_url}
        return session.create_client("s3", config=config, **where, **keys)


def is_anonymous(client: Any) -> bool:
    return client.meta.config.signature_version is botocore.UNSIGNED


def _unsigned(ignore_configured_endpoint: bool | None = True) -> Config:
    return Config(  # type: ignore[call-arg]
        signature_version=botocore.UNSIGNED,
        ignore_configured_endpoint_urls=ignore_configured_endpoint,
    )


def _session_for(endpoint_url: str | None) -> botocore.session.Session:
    session = botocore.session.get_session()
    # An instance role is no use outside AWS, so the metadata address is not asked for one.
    if endpoint_url and not (urlparse(endpoint_url).hostname or "").endswith(_AWS_DOMAINS):
        session.get_component("credential_provider").remove("iam-role")
    return session
