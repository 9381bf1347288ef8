"""The result of one check."""

from collections.abc import Callable
from typing import NamedTuple

from bladeray.errors import BladerayError


class CheckResult(NamedTuple):
    name: str
    passed: bool
    detail: str
    """What was seen. For a failure, the cause and the remedy."""


def run_check(name: str, check: Callable[[], str], remedy: str) -> CheckResult:
    """A BladerayError has its own remedy, and `remedy` is for any other failure."""
    try:
        return CheckResult(name, True, check())
    except BladerayError as error:
        return CheckResult(name, False, str(error))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return CheckResult(name, False, f"{type(error).__name__}: {cause}. {remedy}")
