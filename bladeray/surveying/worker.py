"""From file references to records, with decoding ahead of the model and evidence behind it."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import xxhash

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import Photo, open_photo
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
_BYTES_PER_STAGE = 640 * 2**20
"""Of one call's photos: those ahead of the model, those in it, and those behind it.

The queues go by the largest photo in the call before. The first calls are short.
"""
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
_Inspected = tuple[_Decoded, Inspection] | FileResult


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
        self._on_gpu = order.device != "cpu"
        self._cores = usable_cores() if self._on_gpu else order.threads
        self._room = self._decodes_ahead + self._batch_size + self._cores
        """How many photos fit in a stage."""
        self._needs_full_size = False
        self._fetchers = ThreadPoolExecutor(self._fetches_ahead * CALLS_AT_ONCE, "fetch")
        decoders = self._decodes_ahead if self._on_gpu else self._cores
        self._decoders = ThreadPoolExecutor(decoders, "decode")
        self._recorders = ThreadPoolExecutor(self._cores, "evidence")
        self._model_in_use = nullcontext() if self.inspector.overlaps_batches else threading.Lock()
        self._watchdog = Watchdog()
        self.inspector.on_progress = self._watchdog.note_progress

    def inspect(self, files: Sequence[SourceFile]) -> list[FileResult]:
        fetched = map_ahead(self._fetchers, self.fetch, files, self._fetches_ahead)
        return [*self.inspect_fetched(fetched)]

    def close(self) -> None:
        self._watchdog.stop()
        for pool in (self._fetchers, self._decoders, self._recorders):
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
        ahead = min(self._decodes_ahead, self._room)
        behind = min(max(self._batch_size, self._cores), self._room)
        decoded = map_ahead(self._decoders, self._decode, fetched, ahead)
        return map_ahead(self._recorders, self._record, self._inspected(decoded), behind)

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
            # A CPU's answers are exact, and may not depend on the photo before.
            photo.keeps_full_size = self._on_gpu and self._needs_full_size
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

    def _inspected(self, decoded: Iterator[_Decoded | FileResult]) -> Iterator[_Inspected]:
        batch: list[_Decoded] = []
        largest_bytes = 1
        for item in decoded:
            if isinstance(item, FileResult):
                yield item
                continue
            batch.append(item)
            largest_bytes = max(largest_bytes, self._bytes_of(item.prepared.photo))
            self._room = room = max(_BYTES_PER_STAGE // largest_bytes, 1)
            if len(batch) >= min(self._batch_size, room):
                yield from self._handed_on(batch)
        yield from self._handed_on(batch)

    def _handed_on(self, batch: list[_Decoded]) -> Iterator[_Inspected]:
        """Empties the batch, so that each photo is freed as soon as it has its record."""
        with self._model_in_use, self._watchdog.watching():
            inspections = self._run_model([each.prepared for each in batch])
        for inspection in inspections:
            yield batch.pop(0), inspection

    def _bytes_of(self, photo: Photo) -> int:
        """Beside a GPU, the very next photo may keep its full size as well."""
        own_bytes, full_bytes = photo.best_pixels().nbytes, 3 * photo.width_px * photo.height_px
        return own_bytes + full_bytes if self._on_gpu and own_bytes < full_bytes else own_bytes

    def _record(self, inspected: _Inspected) -> FileResult:
        if isinstance(inspected, FileResult):
            return inspected
        decoded, inspection = inspected
        file_status = FileStatus(
            decoded.file.path,
            decoded.file.identity,
            inspection.status,
            "no blade was found in it" if inspection.status == "no_blade" else None,
            digest=decoded.digest,
            latitude=inspection.camera.latitude,
            longitude=inspection.camera.longitude,
        )
        photo = decoded.prepared.photo
        with self._watchdog.watching():
            collected = evidence.collect(photo, inspection)
        # A camera whose photos are a little soft leaves nearly all their sharpness in doubt.
        self._needs_full_size = photo.was_seen_in_full
        return FileResult(file_status, pack_body(inspection, collected))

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
                    self._batch_size = min(self._batch_size, len(part) // 2)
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
