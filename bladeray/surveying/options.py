"""The options that shape a report, which a survey remembers from run to run."""

import shlex
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from bladeray.errors import UsageError
from bladeray.records.catalogue import read_last_catalogue
from bladeray.records.destination import read_owner
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.records.settings import SurveySettings
from bladeray.storage.location import open_store, read_file, split_location
from bladeray.storage.store import Store

_FLAGS = {
    "pattern": "--pattern",
    "manifest": "--manifest",
    "turbines": "--turbines",
    "tile_px": "--tile",
    "title": "--title",
    "flown": "--flown",
    "zip_encoding": "--zip-encoding",
}
_FILES = ("manifest", "turbines")
_COPIES_FOLDER = f"{RECORDS_FOLDER}/options"


@dataclass(frozen=True)
class Options:
    settings: SurveySettings
    """As given, with what was left out filled in."""
    to_remember: dict[str, Any]
    remembered: list[str]
    """What was filled in, as it would be typed."""

    @property
    def note(self) -> str:
        return f"As in the last run: {', '.join(self.remembered)}"

    def keep_copies(self, store: Store) -> None:
        """The files may be on a disk that moves, or in a job's temporary working directory."""
        for name in _FILES:
            if location := getattr(self.settings, name):
                store.write(_copy_key(name, location), read_file(location))


def recall_options(settings: SurveySettings) -> Options:
    """An option that is given as empty text is dropped, and `overwrite` drops them all."""
    store = open_store(settings.out)
    earlier = {} if settings.overwrite else earlier_options(store)
    in_use, to_remember, remembered = {}, {}, []
    for name, flag in _FLAGS.items():
        given = getattr(settings, name)
        value = earlier.get(name) if given is None else None if given == "" else given
        in_use[name] = value
        to_remember[name] = open_store(value).location if value and name in _FILES else value
        if given is None and value is not None:
            remembered.append(f"{flag} {shlex.quote(str(value))}")
            if name in _FILES and not _exists(value):
                in_use[name] = _kept_copy(store, name, value)
                remembered[-1] += " (it is gone, so the survey's copy is used)"
    to_remember["first_source"] = (
        earlier.get("first_source") or open_store(settings.source).location
    )
    return Options(settings.model_copy(update=in_use), to_remember, remembered)


def earlier_options(store: Store) -> dict[str, Any]:
    """The last run's, with its `model`. Release 0.1.0 kept them in the catalogue alone."""
    if (owner := read_owner(store)) is None:
        return {}
    if "options" in owner:
        return owner["options"]
    catalogue = read_last_catalogue(store)
    return catalogue[0].summary.settings.model_dump() if catalogue else {"model": owner["model"]}


def _kept_copy(store: Store, name: str, location: str) -> str:
    if not store.find(key := _copy_key(name, location)):
        flag = _FLAGS[name]
        raise UsageError(
            f"The last run had {flag} {location}, which cannot be found. "
            f"Say where it is now, or drop it with {flag} ''"
        )
    return f"{store.location}/{key}"


def _copy_key(name: str, location: str) -> str:
    return f"{_COPIES_FOLDER}/{name}{PurePath(location).suffix}"


def _exists(location: str) -> bool:
    store, key = split_location(location)
    return store.find(key) is not None
