"""Puts the saves of several reviews in one order, so that none overrules a verdict unseen.

After its verdict file, each save creates the next numbered entry, which only one process can do.
Whoever loses that race reads the winner's verdict first. The entries hold no verdicts themselves.
"""

import threading
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress

from bladeray.errors import BladerayError
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.verdicts import Action, Verdict, VerdictLog
from bladeray.storage.store import Store, StoreError

Seen = Mapping[str, str | None]
"""Spots' ids, and the version of each that the reviewer was shown."""

_FOLDER = f"{RECORDS_FOLDER}/review-journal"
_MOST_ENTRIES = 2**24


class ConflictError(BladerayError):
    """A verdict has changed since the reviewer was shown it."""


def version_of(verdict: Verdict | None) -> str | None:
    return verdict.reviewed_at.isoformat() if verdict else None


class Journal:
    """Safe to use from several threads."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.RLock()
        # Found before the verdicts are listed, so that none falls between the two.
        self._next = bisect_left(range(_MOST_ENTRIES), True, key=lambda n: not store.find(_key(n)))
        self.log = VerdictLog(store)

    def catch_up(self) -> None:
        """Take in what other reviews have saved or undone. If nothing, it costs one request."""
        with self._lock:
            while (key := self._entry(self._next)) is not None:
                if key:
                    self.log.reread([key])
                else:  # Created, and not filled yet.
                    self.log.sync()
                self._next += 1

    def add(self, action: Action, seen: Seen) -> str:
        """Returns the key that undoes it. Raises ConflictError, and then saves nothing."""
        with self._lock:
            self.catch_up()
            self._check(seen)
            key = self.log.add(action)
            try:
                while not self._announce(key):
                    self._check(seen, but=key)
            except BladerayError:
                with suppress(StoreError):
                    self.undo(key)
                raise
            return key

    def undo(self, key: str) -> None:
        with self._lock:
            self.catch_up()
            if key in self.log:
                self.log.undo(key)
                while not self._announce(key):
                    pass

    def _announce(self, key: str) -> bool:
        if is_ours := self._store.create(_key(self._next), key.encode()):
            self._next += 1
        else:
            self.catch_up()
        return is_ours

    def _check(self, seen: Seen, but: str | None = None) -> None:
        for spot_id, version in seen.items():
            if version_of(verdict := self.log.last_verdict(spot_id, but)) != version:
                who = verdict.reviewer if verdict else "Another tab or reviewer"
                raise ConflictError(f"{who} has just changed this. Here is how it stands now")

    def _entry(self, number: int) -> str | None:
        try:
            return self._store.read(_key(number)).decode(errors="replace")
        except FileNotFoundError:
            return None


def _key(number: int) -> str:
    return f"{_FOLDER}/{number:08}"
