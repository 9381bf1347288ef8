"""Who is reviewing a survey now, on this server or another, and whose share each defect is."""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from bladeray.records.lease import RECORDS_FOLDER
from bladeray.storage.store import Store, StoreError

AWAY_S = 180
"""After so long with no work, a reviewer's share goes back to the others."""

_FOLDER = f"{RECORDS_FOLDER}/reviewers"


class Presence(BaseModel, frozen=True):
    name: str
    active_at_s: float
    spot_id: str | None = None
    """The finding on their screen, which stays theirs when the shares change."""
    digest: str | None = None
    """The photo that they have in the viewer. Its turbine is theirs, and no findings are."""


class Team:
    """Safe to use from several threads. Other servers' reviewers show after `sync`."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._here: dict[str, Presence] = {}
        self._stored: dict[str, Presence] = {}

    def at_work(self, name: str, spot_id: str | None = None, digest: str | None = None) -> None:
        is_new = name not in self._here
        self._here[name] = Presence(
            name=name, active_at_s=time.time(), spot_id=spot_id, digest=digest
        )
        if is_new:
            self.sync()

    def leave(self, *names: str) -> None:
        """With no names, everyone on this server leaves."""
        with self._lock, suppress(StoreError):
            for name in names or [*self._here]:
                self._stored.pop(name, None)
                if self._here.pop(name, None):
                    self._store.delete(_key(name))

    def others(self, name: str) -> list[Presence]:
        since_s = time.time() - AWAY_S
        everyone = (self._stored | self._here).values()
        return [each for each in everyone if each.name != name and each.active_at_s > since_s]

    def sync(self) -> None:
        """Shares only spare people double work, so a store that fails here stops nobody."""
        with self._lock, suppress(StoreError):
            for name, presence in [*self._here.items()]:
                if (
                    name not in self._stored
                    or self._stored[name].active_at_s < presence.active_at_s
                ):
                    self._store.write(_key(name), presence.model_dump_json().encode())
            stored = []
            for file in self._store.list(_FOLDER):
                with suppress(OSError, ValueError):
                    stored.append(Presence.model_validate_json(self._store.read(file.key)))
            self._stored = {each.name: each for each in stored}


def hashes_of(texts: Sequence[str]) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def share_of(name: str, others: Sequence[str], work: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Rendezvous hashing: servers agree with no exchange, and a newcomer takes from all alike."""
    bids = work[:, None] * (hashes_of([name, *others]) | np.uint64(1))
    return bids.argmax(axis=1) == 0


def _key(name: str) -> str:
    return f"{_FOLDER}/{hashes_of([name])[0]:016x}"
