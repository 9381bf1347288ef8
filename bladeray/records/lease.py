"""One job at a time in a DEST, in a folder or a bucket alike.

The holder is whoever created the highest-numbered file. Another job pings it with an empty file,
and a holder that is alive answers by rewriting its file. A steady heartbeat would fill a versioned
bucket. Taking over is creating the next number, which only one job can do. No clocks are compared.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import psutil

from bladeray.errors import BladerayError
from bladeray.storage.store import Store, StoreError

RECORDS_FOLDER = "_records"
POLL_S = 2.0
SILENCE_S = 20.0
"""A holder that leaves a ping unanswered for this long is taken to be dead."""
PARTING_S = 5.0
"""What a failing job spends on a last write. The store may be the very thing that has failed."""

_FOLDER = f"{RECORDS_FOLDER}/lease"


class Lease:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._holder = {"host": _host(), "pid": os.getpid(), "job": uuid.uuid4().hex}
        self._number = 0
        self._stop = threading.Event()
        self._responder = threading.Thread(target=self._respond, daemon=True)

    def __enter__(self) -> "Lease":
        while True:
            earlier = self._numbers()
            self._number = max(earlier, default=0) + 1
            if earlier:
                self._wait_until_free(max(earlier))
            if self._store.create(_key(self._number), self._content()):
                break
        self.verify()
        for number in earlier:
            self._store.delete(_key(number))
        self._responder.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stop.set()
        self._responder.join(PARTING_S if error else None)

    def verify(self) -> None:
        """Call before writing: a job that was cut off or paused may have been replaced."""
        if max(self._numbers(), default=0) > self._number:
            raise BladerayError(f"Another job has taken over {self._store.location}")

    def _numbers(self) -> list[int]:
        names = (file.key.rpartition("/")[2] for file in self._store.list(_FOLDER))
        return [int(name) for name in names if name.isdecimal()]

    def _wait_until_free(self, number: int) -> None:
        first_seen = holder = self._read(number)
        if _is_gone(holder):
            return
        ping, deadline = _ping_prefix(number) + uuid.uuid4().hex, time.monotonic() + SILENCE_S
        self._store.write(ping, b"")
        try:
            while not _is_gone(holder) and time.monotonic() < deadline:
                if holder != first_seen:
                    raise BladerayError(
                        f"Another job is writing to {self._store.location} (process "
                        f"{holder.get('pid')} on {holder.get('host', '').partition(' ')[0]}): "
                        "wait for it, or stop it"
                    )
                time.sleep(POLL_S / 4)
                holder = self._read(number)
        finally:
            self._store.delete(ping)

    def _read(self, number: int) -> dict[str, Any]:
        try:
            return json.loads(self._store.read(_key(number)))
        except FileNotFoundError:
            return {"released": True}
        except ValueError:  # Created, and not filled yet.
            return {}

    def _respond(self) -> None:
        while not self._stop.wait(POLL_S):
            with suppress(StoreError):
                for file in [*self._store.list(_FOLDER)]:
                    if file.key.startswith(_ping_prefix(self._number)):
                        self._store.write(_key(self._number), self._content())
                        self._store.delete(file.key)
        try:
            self._store.write(_key(self._number), self._content(released=True))
        except StoreError:
            with suppress(StoreError):  # A full disk still lets a file go.
                self._store.delete(_key(self._number))

    def _content(self, released: bool = False) -> bytes:
        return json.dumps(self._holder | {"beat": time.time(), "released": released}).encode()


def _key(number: int) -> str:
    return f"{_FOLDER}/{number}"


def _ping_prefix(number: int) -> str:
    """Numbered, so that a holder which has been replaced takes no ping from its successor."""
    return f"{_key(number)}-ping-"


def _host() -> str:
    """Containers can share a host's name without seeing its processes, or its first process."""
    try:
        return f"{socket.gethostname()} {psutil.Process(1).create_time():.0f}"
    except psutil.Error:
        return socket.gethostname()


def _is_gone(holder: dict[str, Any]) -> bool:
    if holder.get("released"):
        return True
    if holder.get("host") != _host():
        return False
    try:
        return psutil.Process(holder["pid"]).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
