"""What people have decided about a survey's findings, kept in DEST/review.

Each action is one file, written once, so a crash spoils nothing and folders can be merged. A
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
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Generic, Literal, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError, model_validator

from bladeray.errors import BladerayError
from bladeray.inspection.result import Box, Finding, Outline
from bladeray.report.evidence import CloseUp
from bladeray.report.paths import REVIEW_FOLDER
from bladeray.report.rules import Severity
from bladeray.storage.store import Store

FORMAT_VERSION = 2
Decision = Literal["confirmed", "rejected", "open"]
"""`open` takes an earlier verdict back."""
DRAWN = "drawn in review"
"""The `model` of a finding that a person added."""

_ACTION_KEY = re.compile(rf"{REVIEW_FOLDER}/\d{{8}}T\d{{12}}Z-[0-9a-f]{{8}}\.json")
_READS_AT_ONCE = 16
_EPOCH = datetime.fromtimestamp(0, UTC)


def spot_id(digest: str, finding: Finding) -> str:
    origin = (digest, finding.label, *map(round, finding.box_px))
    return hashlib.sha256(repr(origin).encode()).hexdigest()[:20]


def stamp_of(verdicts: Iterable["Verdict"]) -> str:
    """Tells whether a report shows just these verdicts."""
    said = sorted((e.spot_id, e.reviewed_at.timestamp(), e.label, e.severity) for e in verdicts)
    return hashlib.sha256(repr(said).encode()).hexdigest()[:16]


class Shape(BaseModel, frozen=True, allow_inf_nan=False):
    box_px: Box
    outline_px: Outline | None = None

    def put_on(self, finding: Finding) -> Finding:
        x0, y0, x1, y1 = self.box_px
        return replace(finding, x0_px=x0, y0_px=y0, x1_px=x1, y1_px=y1, outline_px=self.outline_px)


class Verdict(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """All that is said of one finding. A later verdict replaces the whole of it."""

    path: str
    digest: str
    """Of the photo's bytes. It follows a photo that is moved, and not one that is replaced."""
    decision: Decision
    label: str | None = None
    severity: Severity | None = None
    """Where the reviewer overrules the rules."""
    note: str | None = None
    shape: Shape | None = None
    """Where the reviewer moved or resized it."""
    merge_id: str | None = None
    """Findings that share one are one defect."""
    split: bool = False
    """It is not the defect that the report took it for a view of."""
    reviewer: str
    reviewed_at: AwareDatetime
    finding: Finding
    """As the model gave it, or as it was first drawn."""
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

    @property
    def stands(self) -> bool:
        return self.decision != "open" or bool(self.note)


class Check(BaseModel, frozen=True):
    """A person has looked over a whole photo, and marked all the damage that they saw."""

    path: str
    digest: str
    stands: bool = True
    """False takes an earlier check back."""
    reviewer: str
    reviewed_at: AwareDatetime


class _Versioned(BaseModel):
    format_version: int


class Action(_Versioned):
    """One file: what is saved together, and undone together."""

    format_version: int = FORMAT_VERSION
    verdicts: tuple[Verdict, ...]
    checks: tuple[Check, ...] = ()

    @property
    def time(self) -> datetime:
        entries: tuple[Verdict | Check, ...] = (*self.verdicts, *self.checks)
        return max((each.reviewed_at for each in entries), default=_EPOCH)


@dataclass(frozen=True)
class Review:
    """The verdicts that stand at one moment."""

    by_spot: Mapping[str, Verdict] = field(default_factory=dict)
    """One that is `open` is there for its note."""
    damaged: Mapping[str, str] = field(default_factory=dict)
    """The files that count for nothing, and why."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    """By the photo's digest."""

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


Entry = TypeVar("Entry", Verdict, Check)


class _History(Generic[Entry]):
    """All that each file says of each spot or photo, so that a change costs only its own size."""

    def __init__(self) -> None:
        self.standing: dict[str, Entry] = {}
        self._by_subject: dict[str, dict[str, Entry]] = defaultdict(dict)

    def put(self, subject: str, key: str, entry: Entry | None) -> None:
        """None removes what the file said."""
        by_key = self._by_subject[subject]
        if entry is None:
            by_key.pop(key, None)
        else:
            by_key[key] = entry
        if (last := self.last(subject)) and last.stands:
            self.standing[subject] = last
        else:
            self.standing.pop(subject, None)

    def last(self, subject: str, but: str | None = None) -> Entry | None:
        by_key = self._by_subject.get(subject, {})
        keys = by_key.keys() - {but}
        return by_key[max(keys)] if keys else None  # The keys begin with the time.


class VerdictLog:
    """Safe to use from several threads. Other reviewers' verdicts show after `sync`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, Action | str] = {}
        self._verdicts, self._checks = _History[Verdict](), _History[Check]()
        self._latest = _EPOCH
        self._lock = threading.Lock()
        self.review = Review()
        self.sync()

    def __contains__(self, key: str) -> bool:
        return key in self._files

    def sync(self) -> None:
        known = dict(self._files)
        keys = {file.key for file in self._store.list(REVIEW_FOLDER)}
        # A file that seemed damaged may only have been on its way in from another machine.
        whole = {key for key, each in known.items() if isinstance(each, Action)}
        self.reread([*(keys - whole), *(known.keys() - keys)])

    def reread(self, keys: Iterable[str]) -> None:
        """Take in these files, or that they have gone."""
        if keys := [*filter(_ACTION_KEY.fullmatch, keys)]:
            with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
                self._change(dict(zip(keys, pool.map(self._read, keys), strict=True)))

    def now(self) -> datetime:
        """Later than every verdict seen, so a reviewer whose clock is slow can still overrule."""
        return max(datetime.now(UTC), self._latest + timedelta(microseconds=1))

    def last_verdict(self, spot_id: str, but: str | None = None) -> Verdict | None:
        """The one that stands, or would stand without the file `but`."""
        with self._lock:
            verdict = self._verdicts.last(spot_id, but)
        return verdict if verdict and verdict.stands else None

    def add(self, action: Action) -> str:
        """Returns once it is durable, with the key that undoes it."""
        time = action.time.astimezone(UTC)
        key = f"{REVIEW_FOLDER}/{time:%Y%m%dT%H%M%S%f}Z-{secrets.token_hex(4)}.json"
        self._store.write(key, action.model_dump_json(indent=1, exclude_none=True).encode())
        self._change({key: action})
        return key

    def undo(self, key: str) -> None:
        if key in self._files:
            self._store.delete(key)
            self._change({key: None})

    def _change(self, files: Mapping[str, Action | str | None]) -> None:
        with self._lock:
            changed = {key: each for key, each in files.items() if each != self._files.get(key)}
            if not changed:
                return
            damaged = {key: why for key, why in self.review.damaged.items() if key not in changed}
            for key, content in changed.items():
                if isinstance(earlier := self._files.pop(key, None), Action):
                    self._index(key, earlier, is_there=False)
                if isinstance(content, Action):
                    self._files[key], self._latest = content, max(self._latest, content.time)
                    self._index(key, content, is_there=True)
                elif content:
                    self._files[key] = damaged[key] = content
            verdicts, checks = dict(self._verdicts.standing), dict(self._checks.standing)
            self.review = Review(verdicts, dict(sorted(damaged.items())), checks)

    def _index(self, key: str, action: Action, is_there: bool) -> None:
        for verdict in action.verdicts:
            self._verdicts.put(verdict.spot_id, key, verdict if is_there else None)
        for check in action.checks:
            self._checks.put(check.digest, key, check if is_there else None)

    def _read(self, key: str) -> Action | str | None:
        """A file's action, or what is wrong with it."""
        try:
            content = self._store.read(key)
        except FileNotFoundError:  # Undone since it was listed.
            return None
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
            return Action.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (ValueError, RecursionError) as error:
            return f"it is not valid JSON: {error}"
