"""Who may call: anyone with the token or, where there is none, this machine alone."""

import ipaddress
import os
import secrets

from fastapi import HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials

from bladeray.errors import UsageError

TOKEN_VARIABLE = "BLADERAY_TOKEN"


def read_token() -> str | None:
    # Secrets made from a file often end in a newline, which no header can carry.
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def check_address(host: str, token: str | None) -> None:
    if token is None and not _is_loopback(host):
        raise UsageError(
            f"Listening on {host!r} would let anyone on the network use the endpoint: "
            f"set {TOKEN_VARIABLE} to a secret, or leave out --host"
        )


def check_caller(
    request: Request, credentials: HTTPAuthorizationCredentials | None, token: str | None
) -> None:
    if token is not None:
        offered = credentials.credentials if credentials else ""
        if not secrets.compare_digest(offered.encode("latin-1"), token.encode()):
            missing = "Send the endpoint's token as `Authorization: Bearer TOKEN`."
            detail = "That token is wrong." if offered else missing
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return
    # Under `serve deploy` it is Ray that picks the address, so each request is checked as well.
    # The Host header shows a reverse proxy, or a web page that has pointed its own name at us.
    arrived_on = (request.scope.get("server") or [""])[0]
    if not (_is_loopback(arrived_on) and _is_loopback(request.url.hostname or "")):
        raise HTTPException(403, f"Without {TOKEN_VARIABLE} the endpoint answers on loopback only.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"
