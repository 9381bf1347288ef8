"""Turns a stream of outcomes into shards."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from bladeray.errors import BladerayError
from bladeray.records.destination import Destination
from bladeray.records.lease import PARTING_S
from bladeray.records.ledger import Ledger
from bladeray.records.shards import FileResult, FileStatus, ShardRange, write_shard

_SHARD_BYTES = 16 * 2**20
_SHORTEST_INTERVAL_S, _LONGEST_INTERVAL_S = 0.5, 30.0
_SHARE_AT_RISK = 0.02
"""Of the time spent so far: what a killed driver may lose. A long job so writes few shards."""


class Committer:
    def __init__(self, destination: Destination, ledger: Ledger, work_key: str) -> None:
        self._destination, self._ledger, self._work_key = destination, ledger, work_key
        self._waiting: list[FileResult] = []
        self._waiting_bytes = 0
        self._started_s = self._committed_s = time.monotonic()

    def __enter__(self) -> "Committer":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.commit()
        elif self._waiting:
            last_write = threading.Thread(target=self._salvage, daemon=True)
            last_write.start()
            last_write.join(PARTING_S)

    def add(self, outcomes: Sequence[FileResult]) -> None:
        self._waiting += outcomes
        self._waiting_bytes += sum(len(outcome.body) for outcome in outcomes)
        now_s = time.monotonic()
        at_risk_s = (now_s - self._started_s) * _SHARE_AT_RISK
        interval_s = min(max(at_risk_s, _SHORTEST_INTERVAL_S), _LONGEST_INTERVAL_S)
        if now_s - self._committed_s >= interval_s or self._waiting_bytes >= _SHARD_BYTES:
            self.commit()

    def commit(self) -> None:
        if self._waiting:
            self._ledger.settle(self._write())
            self._waiting, self._waiting_bytes = [], 0
            self._committed_s = time.monotonic()

    def _salvage(self) -> None:
        with suppress(BladerayError):  # The first failure is the one to report.
            self._write()

    def _write(self) -> list[tuple[FileStatus, ShardRange]]:
        self._destination.lease.verify()
        return write_shard(self._destination.store, self._work_key, self._waiting)
