"""A survey's source and tables, opened and checked before any work starts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.photo.decode import open_photo
from bladeray.records.ledger import Ledger, open_ledger
from bladeray.records.settings import SurveySettings
from bladeray.records.shards import REQUESTS_AT_ONCE
from bladeray.sources.assignment.assigner import Assigner, Position
from bladeray.sources.assignment.manifest import Manifest
from bladeray.sources.assignment.pattern import Pattern
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.registry import read_registry
from bladeray.sources.file import SourceFile
from bladeray.sources.kinds import litter_start
from bladeray.sources.listing import open_source
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import StoreError

_PROBE_TRIES = 50
_HEADER_BYTES = 256 * 1024


class Inputs:
    def __init__(self, settings: SurveySettings) -> None:
        self.assigner = Assigner(
            Pattern(settings.pattern) if settings.pattern is not None else None,
            Manifest(settings.manifest) if settings.manifest is not None else None,
            read_registry(settings.turbines) if settings.turbines is not None else (),
        )
        self.source = open_source(settings.source)
        self.warnings: list[str] = []
        if self.assigner.registry and not self.assigner.uses_positions:
            self.warnings.append(
                f"{settings.turbines} has no latitude and longitude, so GPS assigns no photo"
            )

    def list_into(self, ledger: Ledger, leave_out: str) -> None:
        ledger.add(self.source.files(leave_out))
        refusals = (file.refusal for file in ledger.files())
        if all(refusal and refusal.status == "skipped" for refusal in refusals):
            raise BladerayError(f"There are no photos in {self.source.location}")
        if self.source.only:
            paths = (file.path for file in ledger.files() if litter_start(file.path) is None)
            self.assigner.in_wrapper = len({path.partition("/")[0] for path in paths}) == 1
        if (manifest := self.assigner.manifest) and (absent := manifest.match(ledger.files())):
            self.warnings.append(
                f"{len(absent):,} of the files in {manifest.origin} are not in the source, "
                f"such as {absent[0]}"
            )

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

    def preview(self, leave_out: str) -> Iterator[tuple[SourceFile, Placement]]:
        """Each file's place on the farm. Only a registry with positions makes it read photos."""
        with open_ledger() as ledger, ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            self.list_into(ledger, leave_out)
            yield from map_ahead(pool, self._placed, ledger.files(), REQUESTS_AT_ONCE)

    def _placed(self, file: SourceFile) -> tuple[SourceFile, Placement]:
        wanted = self.assigner.uses_positions and not file.refusal
        return file, self.assigner.place(file.path, self._position_of(file) if wanted else None)

    def _position_of(self, file: SourceFile) -> Position | None:
        reads = [lambda: self.source.read(file)]
        if not file.span and file.size_bytes > _HEADER_BYTES:
            reads.insert(0, lambda: self.source.store.read(file.key, 0, _HEADER_BYTES))
        for read in reads:
            with suppress(OSError, UnreadablePhotoError):
                camera = open_photo(read()).camera
                if camera.latitude is not None and camera.longitude is not None:
                    return camera.latitude, camera.longitude
        return None

    def _if_readable(self, file: SourceFile) -> SourceFile | None:
        try:
            self.source.read(file)
        except (OSError, UnreadablePhotoError):
            return None
        return file
