"""No command replaces a file unless it can tell that it wrote it."""

from collections.abc import Iterable

from bladeray.errors import UsageError
from bladeray.storage.store import Store


def check_absent(store: Store, keys: Iterable[str]) -> None:
    """`keys` are about to be written, and nothing shows that an earlier run wrote them."""
    for key in keys:
        if store.find(key):
            raise UsageError(
                f"{store.location}/{key} was not written by this command, and would be replaced. "
                "Move it, or choose another --out"
            )
