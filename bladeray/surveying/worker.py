"""From file references to records, with fetching and decoding ahead of the model."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import xxhash

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Inspection
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import open_photo
from bladeray.photo.sample import sample_jpeg
from bladeray.records.shards import FileResult, FileStatus, pack_body
from bladeray.report import evidence
from bladeray.sources.file import Refusal, SourceFile
from bladeray.sources.kinds import THERMAL, suffix_of
from bladeray.sources.listing import Source
from bladeray.storage.lookahead import map_ahead
from bladeray.storage.store import StoreError
from bladeray.surveying.watchdog import Watchdog

InspectorLoader = Callable[..., Inspector[Any]]
"""Called as `load_model` is: with the saved model, and `device`, `threads` and `tile_px`."""

CALLS_AT_ONCE = 2
"""While one call's last photos are in the model, the next call's first are on their way."""
_FEWEST_FETCHES, _MOST_FETCHES = 6, 32
_BYTES_DECODED_AHEAD = 2**30
"""Of one call, going by the largest photo in the calls before. The first are short."""
_OUT_OF_MEMORY_WAITS_S = (0.5, 2.0)
_OUT_OF_MEMORY = re.compile("out of memory|Failed to allocate memory|bad_alloc")
"""PyTorch's wording, then ONNX Runtime's."""


@dataclass(frozen=True)
class WorkOrder:
    source: Source
    probe_key: str
    """A file that the driver could read. If it fails too, the fault is the store's."""
    model: SavedModel
    load_inspector: InspectorLoader
    device: str
    threads: int
    tile_px: int | None


@dataclass(frozen=True, slots=True)
class _Decoded:
    file: SourceFile
    digest: bytes
    prepared: Prepared


Fetched = tuple[SourceFile, bytes] | FileResult


class Worker:
    """Safe to call from CALLS_AT_ONCE threads."""

    def __init__(self, order: WorkOrder) -> None:
        self._order = order
        self.inspector = order.load_inspector(
            order.model, device=order.device, threads=order.threads, tile_px=order.tile_px
        )
        self._batch_size = self.inspector.batch_size
        self._decodes_ahead = self.inspector.decodes_ahead
        self._fetches_ahead = min(max(self._decodes_ahead, _FEWEST_FETCHES), _MOST_FETCHES)
        decoders = order.threads if order.device == "cpu" else self._decodes_ahead
        self._decoders = ThreadPoolExecutor(decoders, "decode")
        self._fetchers = ThreadPoolExecutor(self._fetches_ahead * CALLS_AT_ONCE, "fetch")
        self._model_in_use = threading.Lock()
        self._watchdog = Watchdog()
        self.inspector.on_progress = self._watchdog.note_progress

    def inspect(self, files: Sequence[SourceFile]) -> list[FileResult]:
        fetched = map_ahead(self._fetchers, self.fetch, files, self._fetches_ahead)
        return [*self.inspect_fetched(fetched)]

    def close(self) -> None:
        self._watchdog.stop()
        for pool in (self._fetchers, self._decoders):
            pool.shutdown(wait=False, cancel_futures=True)

    def fetch(self, file: SourceFile) -> Fetched:
        try:
            return file, self._order.source.read(file)
        except UnreadablePhotoError as error:
            return refused(file, Refusal("unreadable", str(error)), provisional=True)
        except OSError as error:
            self._check_probe_key()
            reason = f"cannot be opened: {error.strerror}"
            return refused(file, Refusal("unreadable", reason), provisional=True)

    def inspect_fetched(self, fetched: Iterator[Fetched]) -> Iterator[FileResult]:
        batch: list[_Decoded] = []
        for item in map_ahead(self._decoders, self._decode, fetched, self._decodes_ahead):
            if isinstance(item, FileResult):
                yield item
                continue
            batch.append(item)
            if len(batch) >= self._batch_size:
                yield from self._finish(batch)
                batch = []
        yield from self._finish(batch)

    def inspect_test_card(self) -> None:
        """Run the model on a photo that is known to be sound."""
        self.inspector.inspect(sample_jpeg())

    def _check_probe_key(self) -> None:
        source = self._order.source
        try:
            source.store.read(self._order.probe_key, 0, 1)
        except OSError as error:
            raise StoreError(
                f"A worker cannot read the photos in {source.location}: {error.strerror}. "
                "Every node needs access to them, for the whole job"
            ) from error

    def _decode(self, fetched: Fetched) -> _Decoded | FileResult:
        if isinstance(fetched, FileResult):
            return fetched
        file, content = fetched
        photo = None
        try:
            photo = open_photo(content)
            if photo.camera.thermal:
                return refused(file, THERMAL)
            with self._watchdog.watching():
                prepared = self.inspector.prepare(photo)
            return _Decoded(file, xxhash.xxh3_128_digest(content), prepared)
        except UnreadablePhotoError as error:
            if photo is None and not suffix_of(file.path):
                return refused(file, Refusal("skipped", str(error)))
            outcome = refused(file, Refusal("unreadable", str(error)))
            if photo is None:
                return outcome
            # A truncated photo's position still tells which turbine lacks it.
            at = photo.camera
            return FileResult(
                outcome.file_status._replace(latitude=at.latitude, longitude=at.longitude)
            )

    def _finish(self, batch: Sequence[_Decoded]) -> Iterator[FileResult]:
        with self._model_in_use, self._watchdog.watching():
            inspections = self._run_model([each.prepared for each in batch])
        for decoded, inspection in zip(batch, inspections, strict=True):
            file_status = FileStatus(
                decoded.file.path,
                decoded.file.identity,
                inspection.status,
                "no blade was found in it" if inspection.status == "no_blade" else None,
                digest=decoded.digest,
                latitude=inspection.camera.latitude,
                longitude=inspection.camera.longitude,
            )
            collected = evidence.collect(decoded.prepared.photo, inspection)
            room = _BYTES_DECODED_AHEAD // decoded.prepared.photo.best_pixels().nbytes
            self._decodes_ahead = max(min(self._decodes_ahead, room), 1)
            yield FileResult(file_status, pack_body(inspection, collected))

    def _run_model(self, batch: Sequence[Prepared]) -> list[Inspection]:
        inspections: list[Inspection] = []
        waits_s = list(_OUT_OF_MEMORY_WAITS_S)
        while part := batch[len(inspections) :][: self._batch_size]:
            try:
                inspections += self.inspector.inspect_batch(part)
            except Exception as error:
                if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
                    raise
                if len(part) > 1:
                    self._batch_size = len(part) // 2
                elif waits_s:
                    time.sleep(waits_s.pop(0))  # Another process may be giving memory back.
                else:
                    raise BladerayError(
                        f"A worker is out of memory with a single photo ({self.inspector.runtime})."
                        " Use fewer --workers, or a larger device"
                    ) from error
        return inspections


def refused(file: SourceFile, refusal: Refusal, provisional: bool = False) -> FileResult:
    return FileResult(FileStatus(file.path, file.identity, *refusal, provisional))
