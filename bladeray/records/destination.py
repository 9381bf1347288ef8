"""DEST, while one job holds it: whose survey it is, and which files in it are bladeray's."""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from bladeray.errors import BladerayError, UsageError
from bladeray.records.catalogue import CATALOGUE_KEY, EARLIER_CATALOGUE_KEY
from bladeray.records.edited_sheets import set_aside_edited
from bladeray.records.lease import RECORDS_FOLDER, Lease
from bladeray.records.settings import FORMAT_VERSION, ModelSummary
from bladeray.records.shards import REQUESTS_AT_ONCE, SHARDS_FOLDER
from bladeray.report.paths import FARM_FILES, REVIEW_FOLDER, RULES_FILE, TURBINE_FOLDERS
from bladeray.storage.location import key_below, open_store
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store
from bladeray.storage.vacancy import check_absent

SUMMARY_KEY = "survey.json"
STAMPS_KEY = f"{RECORDS_FOLDER}/stamps.json"
MODEL_FOLDER = f"{RECORDS_FOLDER}/model"
_OWNER_KEY = f"{RECORDS_FOLDER}/owner.json"
_JOURNAL_FOLDER = f"{RECORDS_FOLDER}/written"

T = TypeVar("T")


class Destination:
    def __init__(self, store: Store, lease: Lease) -> None:
        self.store, self.lease = store, lease
        self._written: set[str] = set()
        self.may_add_files = True
        """False while it only rewrites a finished report, which spares listing DEST."""

    def begin(
        self, source: str, model: ModelSummary, options: Mapping[str, Any], overwrite: bool
    ) -> None:
        """From here until the summary is written, DEST shows as unfinished."""
        if not overwrite and self.store.find(CATALOGUE_KEY):
            self.store.write(EARLIER_CATALOGUE_KEY, self.store.read(CATALOGUE_KEY))
        self.store.delete(SUMMARY_KEY)
        self.store.delete(STAMPS_KEY)
        self.store.delete(CATALOGUE_KEY)
        if overwrite:
            self.store.delete(EARLIER_CATALOGUE_KEY)
            self.keep_shards(set())
            self.remove_stale_files()
        owner = {"source": source, "model": model.name, "fingerprint": model.fingerprint}
        content = json.dumps({"format_version": FORMAT_VERSION, **owner, "options": options})
        self.store.write(_OWNER_KEY, content.encode())

    def commit(self, catalogue: bytes, shards_in_use: set[str]) -> None:
        self.keep_shards(shards_in_use)
        self.store.write(CATALOGUE_KEY, catalogue)
        self.store.delete(EARLIER_CATALOGUE_KEY)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Names are journalled first, so that no file of a killed job is left unaccounted for."""
        self.lease.verify()
        check_absent(self.store, (self._unjournalled if self.may_add_files else set()) & {*files})
        self._journal(files)
        set_aside_edited(self.store, files)
        self._written.update(files)
        _for_each(lambda key: self.store.write(key, files[key]), files)

    def remove_stale_files(self) -> None:
        """Delete what earlier jobs wrote and this one did not, and never anything else."""
        self.lease.verify()
        journals = [file.key for file in self.store.list(_JOURNAL_FOLDER)]
        ever_written = self._listed_in(journals)
        # Release 0.1.0 journalled the rules, which the user may have edited since.
        _for_each(self.store.delete, ever_written - self._written - {RULES_FILE})
        self._journal(self._written)
        _for_each(self.store.delete, journals)

    def keep_shards(self, in_use: set[str]) -> None:
        self.lease.verify()
        unused = [file.key for file in self.store.list(SHARDS_FOLDER) if file.key not in in_use]
        _for_each(self.store.delete, unused)

    @cached_property
    def _unjournalled(self) -> set[str]:
        """The user's own files among the turbines'."""
        present = {file.key for folder in TURBINE_FOLDERS for file in self.store.list(folder)}
        return present - self._listed_in(file.key for file in self.store.list(_JOURNAL_FOLDER))

    def _listed_in(self, journals: Iterable[str]) -> set[str]:
        return {key for each in journals for key in json.loads(self.store.read(each))}

    def _journal(self, keys: Iterable[str]) -> None:
        self.store.write(f"{_JOURNAL_FOLDER}/{uuid.uuid4().hex}", json.dumps([*keys]).encode())


@contextmanager
def hold_destination(store: Store) -> Iterator[Destination]:
    with Lease(store) as lease:
        store.sweep()
        yield Destination(store, lease)


def check_suitable(store: Store, source: str) -> None:
    """Refuse a DEST where the report would be lost, or would mix with the user's own files."""
    if "/runtime_resources/working_dir_files/" in store.location:
        raise UsageError(
            "--out is in the job's working directory, which Ray deletes when the job ends: "
            "give an s3:// address or an absolute path"
        )
    inner = key_below(store.location, source)
    ours = ("", RECORDS_FOLDER, REVIEW_FOLDER, *TURBINE_FOLDERS)
    if inner is not None and inner.partition("/")[0] in ours:
        raise UsageError(f"The report would be written among the photos in {source}: change --out")
    if store.find(_OWNER_KEY):
        return
    for key in (SUMMARY_KEY, *FARM_FILES):
        # The user may well have put their rules there beforehand.
        if key != RULES_FILE and store.find(key):
            raise BladerayError(
                f"{store.location}/{key} is not from a survey that this folder has records of, "
                "and would be replaced. Choose another --out, or remove it"
            )


def check_model(store: Store, model: ModelSummary) -> None:
    """Refuse to mix the results of two models."""
    owner = read_owner(store)
    if owner and owner["fingerprint"] != model.fingerprint:
        raise BladerayError(
            f"{store.location} holds a survey made with the model {owner['model']} "
            f"({owner['fingerprint']}), not {model.name} ({model.fingerprint}). Leave out "
            "--model to continue it, or choose another --out, or replace it with --overwrite"
        )


def open_survey(dest: str | os.PathLike[str]) -> Store:
    store = open_store(dest)
    if read_owner(store) is None:
        raise BladerayError(f"{store.location} holds no survey")
    return store


def read_owner(store: Store) -> dict[str, Any] | None:
    if not store.find(_OWNER_KEY):
        return None
    try:
        owner = json.loads(store.read(_OWNER_KEY))
    except ValueError:
        raise BladerayError(
            f"{store.location}/{_OWNER_KEY} is damaged: survey again with --overwrite"
        ) from None
    if owner["format_version"] != FORMAT_VERSION:
        raise BladerayError(
            f"{store.location} has format version {owner['format_version']}, and this bladeray "
            f"reads version {FORMAT_VERSION}: upgrade bladeray, or survey again with --overwrite"
        )
    return owner


def _for_each(action: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for _ in map_ahead(pool, action, items, REQUESTS_AT_ONCE):
            pass
