"""What people have decided about a survey's findings, kept in DEST/review.

Each action is one file, written once, so reviewers need no lock and a crash spoils nothing. A
verdict holds all that a report or a trainer needs of its finding, since a rerun may drop that.
"""

import hashlib
import json
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ValidationError, model_validator

from bladeray.errors import BladerayError
from bladeray.inspection.result import Finding
from bladeray.report.evidence import CloseUp
from bladeray.report.paths import REVIEW_FOLDER
from bladeray.report.rules import Severity
from bladeray.storage.store import Store

FORMAT_VERSION = 1
Decision = Literal["confirmed", "rejected", "open"]
"""`open` takes an earlier verdict back."""

_ACTION_KEY = re.compile(rf"{REVIEW_FOLDER}/\d{{8}}T\d{{12}}Z-[0-9a-f]{{8}}\.json")
_READS_AT_ONCE = 16


def spot_id(digest: str, finding: Finding) -> str:
    origin = (digest, finding.label, *map(round, finding.box_px))
    return hashlib.sha256(repr(origin).encode()).hexdigest()[:20]


def stamp_of(verdicts: Iterable["Verdict"]) -> str:
    """Tells whether a report shows just these verdicts."""
    said = sorted((e.spot_id, e.reviewed_at.timestamp(), e.label, e.severity) for e in verdicts)
    return hashlib.sha256(repr(said).encode()).hexdigest()[:16]


class Verdict(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    path: str
    digest: str
    """Of the photo's bytes. It follows a photo that is moved, and not one that is replaced."""
    decision: Decision
    label: str | None = None
    severity: Severity | None = None
    """Where the reviewer overrules the rules."""
    reviewer: str
    reviewed_at: AwareDatetime
    finding: Finding
    """As the model gave it."""
    embedding_space: str | None = None
    embedding: bytes | None = None
    close_up: CloseUp | None = None

    @model_validator(mode="after")
    def _named_if_confirmed(self) -> Self:
        if (self.decision == "confirmed") != bool(self.label):
            raise ValueError("a confirmed finding has a label, and no other does")
        return self

    @cached_property
    def spot_id(self) -> str:
        return spot_id(self.digest, self.finding)


class _Versioned(BaseModel):
    format_version: int


class _Action(_Versioned):
    verdicts: tuple[Verdict, ...]


_Content = tuple[Verdict, ...] | str
"""A file's verdicts, or what is wrong with it."""


@dataclass(frozen=True)
class Review:
    """The verdicts that stand at one moment."""

    by_spot: Mapping[str, Verdict] = field(default_factory=dict)
    damaged: Mapping[str, str] = field(default_factory=dict)
    """The files that count for nothing, and why."""

    @cached_property
    def stamp(self) -> str:
        return stamp_of(self.by_spot.values())

    @cached_property
    def by_photo(self) -> Mapping[str, Sequence[Verdict]]:
        """By the photo's digest."""
        verdicts = defaultdict(list)
        for verdict in self.by_spot.values():
            verdicts[verdict.digest].append(verdict)
        return dict(verdicts)


class VerdictLog:
    """Safe to use from several threads. Other reviewers' verdicts show after `sync`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._actions: dict[str, _Content] = {}
        self._latest = datetime.fromtimestamp(0, UTC)
        self._lock = threading.Lock()
        self.review = Review()
        self.sync()

    def sync(self) -> None:
        known = dict(self._actions)
        keys = {file.key for file in self._store.list(REVIEW_FOLDER)}
        keys = set(filter(_ACTION_KEY.fullmatch, keys))
        # A file that seemed damaged may only have been on its way in from another machine.
        unread = [key for key in keys if not isinstance(known.get(key), tuple)]
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            added = dict(zip(unread, pool.map(self._read, unread), strict=True))
        self._change(added, removed=[*known.keys() - keys])

    def now(self) -> datetime:
        """Later than every verdict seen, so a reviewer whose clock is slow can still overrule."""
        return max(datetime.now(UTC), self._latest + timedelta(microseconds=1))

    def add(self, verdicts: Sequence[Verdict]) -> str:
        """Returns once they are durable, with the key that undoes them."""
        time = verdicts[0].reviewed_at.astimezone(UTC)
        key = f"{REVIEW_FOLDER}/{time:%Y%m%dT%H%M%S%f}Z-{secrets.token_hex(4)}.json"
        action = _Action(format_version=FORMAT_VERSION, verdicts=tuple(verdicts))
        self._store.write(key, action.model_dump_json(indent=1, exclude_none=True).encode())
        self._change({key: action.verdicts})
        return key

    def undo(self, key: str) -> None:
        if key in self._actions:
            self._store.delete(key)
            self._change({}, removed=[key])

    def _change(self, added: Mapping[str, _Content], removed: Sequence[str] = ()) -> None:
        with self._lock:
            actions = self._actions | dict(added)
            for key in removed:
                actions.pop(key, None)
            if actions == self._actions:
                return
            damaged = {key: each for key, each in sorted(actions.items()) if isinstance(each, str)}
            # The keys begin with the time, so the last word on each spot stands.
            ordered = (each for _, each in sorted(actions.items()) if isinstance(each, tuple))
            last = {verdict.spot_id: verdict for each in ordered for verdict in each}
            self._actions = actions
            self._latest = max([self._latest, *(each.reviewed_at for each in last.values())])
            standing = {spot: each for spot, each in last.items() if each.decision != "open"}
            self.review = Review(standing, damaged)

    def _read(self, key: str) -> _Content:
        try:
            content = self._store.read(key)
        except FileNotFoundError:  # Undone since it was listed.
            return ()
        except OSError as error:
            raise BladerayError(
                f"Cannot read {self._store.location}/{key}: {error.strerror}"
            ) from None
        try:
            fields = json.loads(content)
            version = _Versioned.model_validate(fields).format_version
            if version > FORMAT_VERSION:
                raise BladerayError(
                    f"{self._store.location}/{key} has format version {version}, "
                    f"and this bladeray reads version {FORMAT_VERSION}: upgrade bladeray"
                )
            return _Action.model_validate(fields).verdicts
        except ValidationError as error:
            first = error.errors()[0]
            return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except ValueError as error:
            return f"it is not valid JSON: {error}"
