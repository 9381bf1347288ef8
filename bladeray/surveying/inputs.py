"""A survey's source and tables, opened and checked before any work starts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo
from bladeray.records.catalogue import read_last_catalogue
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.records.ledger import Ledger
from bladeray.records.settings import SurveySettings
from bladeray.records.shards import REQUESTS_AT_ONCE
from bladeray.sources.assignment.assigner import Assigner
from bladeray.sources.assignment.manifest import Manifest
from bladeray.sources.assignment.pattern import Pattern
from bladeray.sources.assignment.positions import Position
from bladeray.sources.assignment.registry import read_registry
from bladeray.sources.file import SourceFile
from bladeray.sources.listing import open_source
from bladeray.sources.tar_index import TarIndexes
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import Store, StoreError
from bladeray.surveying.placing import may_be_picture

_PROBE_TRIES = 50
_HEADER_BYTES = 256 * 1024


class Inputs:
    def __init__(self, settings: SurveySettings) -> None:
        self.assigner = Assigner(
            Pattern(settings.pattern) if settings.pattern is not None else None,
            Manifest(settings.manifest) if settings.manifest is not None else None,
            read_registry(settings.turbines) if settings.turbines is not None else None,
        )
        self.source = open_source(settings.source, settings.zip_encoding)
        self._settings = settings
        self.warnings: list[str] = []
        registry = self.assigner.registry
        if faults := registry.faults:
            self.warnings.append(f"{len(faults):,} rows are passed over, such as {faults[0]}")
        if registry.turbines and not registry.has_positions:
            self.warnings.append(
                f"{settings.turbines} has no latitude and longitude, so GPS assigns no photo"
            )

    def list_into(self, ledger: Ledger, dest: Store) -> None:
        """List the source, and stop if its names can be read in two ways."""
        tar_indexes = TarIndexes(dest, f"{RECORDS_FOLDER}/tars", self._settings.overwrite)
        ledger.add(self.source.files(dest.location, tar_indexes))
        refusals = (file.refusal for file in ledger.files())
        if all(refusal and refusal.status == "skipped" for refusal in refusals):
            raise BladerayError(f"There are no photos in {self.source.location}")
        if (manifest := self.assigner.manifest) and (absent := manifest.match(ledger.files())):
            self.warnings.append(
                f"{len(absent):,} of the files in {manifest.origin} are not in the source, "
                f"such as {absent[0]}"
            )

        def pictures() -> Iterator[SourceFile]:
            files = ledger.files()
            return (f for f in files if not f.refusal or may_be_picture(f.path, *f.refusal))

        name = self.source.location.rstrip("/").rpartition("/")[2].removesuffix(".zip")
        last = None if self._settings.overwrite else read_last_catalogue(dest)
        sites = last[0].sites if last else ()
        self.assigner.learn(pictures, self._position_of, name, bool(self.source.only), sites)
        if not self._settings.flown:
            self.assigner.refuse_two_dates()

    def reopen_provisional(self, ledger: Ledger) -> None:
        """Give another try to the files that could not be read last time, and can be now."""
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            files = ledger.provisional_files()
            readable = [*filter(None, map_ahead(pool, self._if_readable, files, REQUESTS_AT_ONCE))]
        for file in readable:
            ledger.reopen(file.path)

    def find_probe_key(self, ledger: Ledger) -> str:
        """A key that can be read. A store that lists its files and serves none has failed."""
        cause = None
        for file in ledger.some_photos(_PROBE_TRIES):
            try:
                self.source.store.read(file.key, 0, 1)
            except OSError as error:
                cause = error.strerror
            else:
                return file.key
        raise StoreError(f"Cannot read the photos in {self.source.location}: {cause}")

    def camera_of(self, file: SourceFile) -> Camera | None:
        """From the file's header, where that is enough."""
        for read in (partial(self.source.read_start, length=_HEADER_BYTES), self.source.read):
            with suppress(OSError, UnreadablePhotoError):
                return open_photo(read(file)).camera
        return None

    def _position_of(self, file: SourceFile) -> Position | None:
        camera = self.camera_of(file)
        if camera is None or camera.latitude is None or camera.longitude is None:
            return None
        return camera.latitude, camera.longitude

    def _if_readable(self, file: SourceFile) -> SourceFile | None:
        try:
            self.source.read(file)
        except (OSError, UnreadablePhotoError):
            return None
        return file
