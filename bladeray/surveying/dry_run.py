"""What a survey would do, found without a model and without writing anything."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from posixpath import dirname

import xxhash

from bladeray.errors import UnreadablePhotoError
from bladeray.records.catalogue import read_last_catalogue
from bladeray.records.destination import check_model, check_suitable
from bladeray.records.ledger import CatalogueRow, Ledger, open_ledger
from bladeray.records.publish import two_dates_warning
from bladeray.records.settings import SurveySettings
from bladeray.records.shards import REQUESTS_AT_ONCE, FileStatus, ShardRange, read_indexes
from bladeray.report.rules import rules_for
from bladeray.sources.file import SourceFile
from bladeray.sources.listing import Source
from bladeray.storage.location import open_store
from bladeray.storage.lookahead import map_ahead
from bladeray.surveying.cost import core_s_per_photo
from bladeray.surveying.executor import Workload
from bladeray.surveying.inputs import Inputs
from bladeray.surveying.model_choice import choose_model
from bladeray.surveying.options import recall_options
from bladeray.surveying.placing import place_files

_NO_BODY = ShardRange("", 0, 0)
_START_BYTES = 16 * 1024


@dataclass(frozen=True)
class DryRun:
    rows: Iterator[CatalogueRow]
    """A photo that has not been read yet has the status `inspected`."""
    sites: list[str]
    workload: Workload
    notes: list[str]


@contextmanager
def dry_run(given: SurveySettings) -> Iterator[DryRun]:
    """It stops where the survey would."""
    options = recall_options(given)
    settings, store = options.settings, open_store(given.out)
    inputs = Inputs(settings)
    model = choose_model(store, settings.model, settings.overwrite)
    check_suitable(store, inputs.source.location)
    rules = rules_for(store, settings.rules)
    with open_ledger() as ledger:
        inputs.list_into(ledger, store)
        if not settings.overwrite:
            check_model(store, model.summary)
            ledger.recall(read_indexes(store), model.work_key(settings.tile_px))
            heading, rows = read_last_catalogue(store) or (None, iter(()))
            ledger.note_reported(rows, heading.shards if heading else ())
        core_s = core_s_per_photo(model.card)
        workload = Workload(settings.device, settings.workers, ledger.pending_count(), core_s)
        times = _glance_at_new_photos(ledger, inputs)
        placed = place_files(ledger, inputs.assigner, settings.forget_missing, rules.blades)

        flown = defaultdict(list)
        for row in ledger.rows():
            if row.path in times and not settings.flown:
                flown[row.placement.key].append(times[row.path])
        notes = [options.note if options.remembered else None, model.warning, *inputs.warnings]
        notes += [*placed.warnings, *rules.warnings(model.card.named_classes)]
        notes.append(two_dates_warning({key: (min(at), max(at)) for key, at in flown.items()}))
        yield DryRun(ledger.rows(), placed.sites, workload, [*filter(None, notes)])


def _glance_at_new_photos(ledger: Ledger, inputs: Inputs) -> dict[str, datetime]:
    """Settle them by their headers, and return the time of one photo in each folder.

    Every header is read only where positions assign photos.
    """
    digests = _digests_of_copies(ledger, inputs.source)
    samples: dict[str, str] = {}
    times = {}

    def glance(file: SourceFile) -> FileStatus:
        is_sample = samples[dirname(file.path)] == file.path
        is_wanted = is_sample or inputs.assigner.registry.has_positions
        camera = inputs.camera_of(file) if is_wanted else None
        if camera and camera.taken_at and is_sample:
            times[file.path] = camera.taken_at
        position = (camera.latitude, camera.longitude) if camera else (None, None)
        digest = digests.get(file.path)
        return FileStatus(file.path, file.identity, "inspected", None, False, digest, *position)

    for file in ledger.pending_files():
        samples.setdefault(dirname(file.path), file.path)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        statuses = [*map_ahead(pool, glance, ledger.pending_files(), REQUESTS_AT_ONCE)]
    ledger.settle((each, _NO_BODY) for each in statuses)
    return times


def _digests_of_copies(ledger: Ledger, source: Source) -> dict[str, bytes]:
    """Only files of one size that also start alike are read whole."""

    def start_of(file: SourceFile) -> tuple[SourceFile, bytes | None]:
        with suppress(OSError, UnreadablePhotoError):
            return file, xxhash.xxh3_128_digest(source.read_start(file, _START_BYTES))
        return file, None

    def digest_of(file: SourceFile) -> tuple[str, bytes | None]:
        with suppress(OSError, UnreadablePhotoError):
            return file.path, xxhash.xxh3_128_digest(source.read(file))
        return file.path, None

    alike = defaultdict(list)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for file, start in map_ahead(pool, start_of, ledger.same_sized_files(), REQUESTS_AT_ONCE):
            alike[file.size_bytes, start].append(file)
        files = (file for same in alike.values() if len(same) > 1 for file in same)
        digests = map_ahead(pool, digest_of, files, REQUESTS_AT_ONCE)
        return {path: digest for path, digest in digests if digest}
