"""Keeps the report up to date in the background, for as long as a review lasts."""

import threading
import time

from bladeray.errors import BladerayError
from bladeray.review.session import ReviewSession

_INTERVAL_S = 2.0
_REST_PER_WORK = 3
"""A large report is written less often, which leaves the page most of the time."""


class Refresher:
    def __init__(self, session: ReviewSession) -> None:
        self.problem: str | None = None
        self._session = session
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Refresher":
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
                self._session.keep_up()
                self.problem = None
            except (BladerayError, OSError) as error:
                self.problem = str(error)
            rest_s = max(_INTERVAL_S, _REST_PER_WORK * (time.monotonic() - started_s))
