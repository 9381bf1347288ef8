"""Keeps the report up to date in the background, for as long as a review lasts."""

import threading
import time

from bladeray.errors import BladerayError
from bladeray.review.session import Desk

_INTERVAL_S = 2.0
_REST_PER_WORK = 3
"""A large report is written less often, which leaves the page most of the time."""


class Keeper:
    def __init__(self, desk: Desk) -> None:
        self.problem: str | None = None
        self._desk = desk
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Keeper":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _keep(self) -> None:
        rest_s = _INTERVAL_S
        while not self._stop.wait(rest_s):
            started_s = time.monotonic()
            try:
                self._desk.keep_up()
                self.problem = None
            except (BladerayError, OSError) as error:
                self.problem = str(error)
            rest_s = max(_INTERVAL_S, _REST_PER_WORK * (time.monotonic() - started_s))
