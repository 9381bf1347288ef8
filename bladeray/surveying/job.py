"""The batch job: list the source, inspect what is new, and derive the report."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from bladeray import __version__
from bladeray.errors import BladerayError
from bladeray.models.folder import SavedModel, read_model
from bladeray.records.catalogue import CATALOGUE_KEY, Heading, pack_catalogue, unpack_catalogue
from bladeray.records.committer import Committer
from bladeray.records.destination import MODEL_FOLDER, Destination, check_suitable, hold_destination
from bladeray.records.ledger import Ledger, open_ledger
from bladeray.records.publish import publish
from bladeray.records.settings import ModelSummary, SurveySettings, SurveySummary
from bladeray.records.shards import read_indexes
from bladeray.report import evidence
from bladeray.report.rules import rules_for
from bladeray.report.verdicts import VerdictLog
from bladeray.storage.location import Location, open_store
from bladeray.surveying.executor import ExecutorOpener
from bladeray.surveying.inputs import Inputs
from bladeray.surveying.worker import InspectorLoader, WorkOrder

ProgressCallback = Callable[[int, int], None]
"""Called with the photos finished in this run, and the number that it has to do."""

_FILES_PER_POOL = 250_000
"""References are held in memory for one pool's life, so a larger survey uses several in turn."""
_WORKER_START_S = 5

_log = logging.getLogger(__name__)


def run_survey(
    settings: SurveySettings,
    model: Location | SavedModel,
    open_executor: ExecutorOpener,
    load_inspector: InspectorLoader,
    on_progress: ProgressCallback | None,
) -> SurveySummary:
    """No executor is opened unless a photo is new."""
    inputs = Inputs(settings)
    saved = model if isinstance(model, SavedModel) else read_model(model)
    store = open_store(settings.out)
    check_suitable(store, inputs.source.location)
    grading = rules_for(store, settings.rules)
    verdicts = VerdictLog(store)
    summary = _opening_summary(settings, inputs.source.location, store.location, saved)

    with hold_destination(store) as destination, open_ledger() as ledger:
        job = _Job(
            summary, inputs, saved, destination, ledger, open_executor, load_inspector, on_progress
        )
        with _timed(summary, "listing_s"):
            job.find_work()
        with _timed(summary, "inspecting_s"):
            job.inspect()
        catalogue = job.commit_catalogue()
        verdicts.sync()
        return publish(destination, catalogue, grading, verdicts.review)


@dataclass
class _Job:
    summary: SurveySummary
    inputs: Inputs
    model: SavedModel
    destination: Destination
    ledger: Ledger
    open_executor: ExecutorOpener
    load_inspector: InspectorLoader
    on_progress: ProgressCallback | None

    @property
    def work_key(self) -> str:
        """Everything besides the file that a record depends on."""
        tile_px = self.summary.settings.tile_px
        code = f"{__version__}-v{evidence.FORMAT_VERSION}"
        return f"{self.summary.model.fingerprint}-tile{tile_px}-{code}"

    def find_work(self) -> None:
        settings, store = self.summary.settings, self.destination.store
        if not settings.overwrite:
            self.destination.check_owner(settings.source, self.summary.model)
        self.inputs.list_into(self.ledger, leave_out=store.location)
        self.summary.warnings = self.inputs.warnings
        for warning in self.inputs.warnings:
            _log.warning(warning)
        if not settings.overwrite:
            self.ledger.settle(read_indexes(store, self.work_key))
            self.inputs.reopen_provisional(self.ledger)
            self._note_photos_gone()

    def inspect(self) -> None:
        settings = self.summary.settings
        self.summary.counts["read_in_this_run"] = total = self.ledger.pending_count()
        if not total:
            _log.info("No photo is new, so no model is loaded")
            self._begin()
            return
        probe_key = self.inputs.find_probe_key(self.ledger)
        slow_model = self.model.card.traits.core_s_per_photo > _WORKER_START_S
        with self.open_executor(
            settings.device, settings.workers, total, slow_model=slow_model
        ) as executor:
            order = WorkOrder(
                self.inputs.source,
                probe_key,
                self.model,
                self.load_inspector,
                settings.device if executor.gpus_each else "cpu",
                executor.cpus_each,
                settings.tile_px,
            )
            done = 0
            while files := self.ledger.pending(_FILES_PER_POOL):
                with (
                    Committer(self.destination, self.ledger, self.work_key) as committer,
                    closing(executor.inspect(files, order)) as replies,
                ):
                    for reply in replies:
                        if not done:
                            self._begin()
                        committer.add(reply.outcomes)
                        done += len(reply.outcomes)
                        self._show(reply.runtime, done, total)
                if self.ledger.pending(1) == files[:1]:
                    raise BladerayError("The workers left photos out: run the command again")

    def commit_catalogue(self) -> bytes:
        assigner = self.inputs.assigner
        heading = Heading(
            summary=self.summary,
            card=self.model.card,
            registry=tuple(assigner.registry),
            embedding_space=self.model.embedding_space,
        )
        if self.model.card.seeks_unusual:  # Learning from a review starts from this model.
            self.model.write(f"{self.destination.store.location}/{MODEL_FOLDER}")
        catalogue = pack_catalogue(heading, self.ledger.rows(assigner))
        self.destination.keep_shards(self.ledger.shards_in_use())
        self.destination.store.write(CATALOGUE_KEY, catalogue)
        return catalogue

    def _note_photos_gone(self) -> None:
        if not self.destination.store.find(CATALOGUE_KEY):
            return
        _, earlier = unpack_catalogue(self.destination.store.read(CATALOGUE_KEY))
        gone = [
            row.path for row in earlier if row.status != "skipped" and self.ledger.lacks(row.path)
        ]
        if gone:
            self.summary.counts["gone"] = len(gone)
            self.summary.warnings.append(
                f"{len(gone):,} of the last run's photos, such as {gone[0]}, "
                "can no longer be found in the source, and so left the report"
            )
            _log.warning(self.summary.warnings[-1])

    def _begin(self) -> None:
        """Put off until a worker has answered, so a job that cannot start spoils no report."""
        settings = self.summary.settings
        self.destination.begin(settings.source, self.summary.model, settings.overwrite)

    def _show(self, runtime: str, done: int, total: int) -> None:
        if runtime not in self.summary.runtimes:
            self.summary.runtimes.append(runtime)
            _log.info("Model %s runs on %s", self.model.card.name, runtime)
        if self.on_progress:
            self.on_progress(min(done, total), total)


def _opening_summary(
    settings: SurveySettings, source: str, out: str, saved: SavedModel
) -> SurveySummary:
    card = saved.card
    return SurveySummary(
        bladeray_version=__version__,
        settings=settings.model_copy(update={"source": source, "out": out}),
        model=ModelSummary(
            name=card.name,
            kind=card.kind,
            classes=card.named_classes,
            seeks_unusual=card.seeks_unusual,
            fingerprint=saved.fingerprint,
        ),
        started_at=datetime.now(UTC),
    )


@contextmanager
def _timed(summary: SurveySummary, name: str) -> Iterator[None]:
    started_s = time.monotonic()
    yield
    summary.timings[name] = round(time.monotonic() - started_s, 2)
