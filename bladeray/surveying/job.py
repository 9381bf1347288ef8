"""The batch job: list the source, inspect what is new, and derive the report."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from bladeray import __version__
from bladeray.errors import BladerayError
from bladeray.models.folder import SavedModel
from bladeray.records.catalogue import Heading, pack_catalogue
from bladeray.records.committer import Committer
from bladeray.records.destination import Destination, check_model, check_suitable, hold_destination
from bladeray.records.lease import RECORDS_FOLDER
from bladeray.records.ledger import Ledger, open_ledger
from bladeray.records.publish import publish
from bladeray.records.rules_file import store_rules
from bladeray.records.settings import SurveySettings, SurveySummary
from bladeray.report.rules import Rules, rules_for
from bladeray.report.verdicts import VerdictLog
from bladeray.storage.location import open_store
from bladeray.storage.store import StoreError
from bladeray.surveying.cost import core_s_per_photo
from bladeray.surveying.executor import Executor, ExecutorOpener, Reply, Workload
from bladeray.surveying.inputs import Inputs
from bladeray.surveying.model_choice import ChosenModel, choose_model
from bladeray.surveying.options import Options, recall_options
from bladeray.surveying.placing import place_files
from bladeray.surveying.resuming import resume
from bladeray.surveying.worker import InspectorLoader, WorkOrder

ProgressCallback = Callable[[int, int], None]
"""Called with the photos finished in this run, and the number that it has to do."""

_FILES_PER_POOL = 250_000
"""References are held in memory for one pool's life, so a larger survey uses several in turn."""
_IN_PROCESS_KEY = f"{RECORDS_FOLDER}/inspecting"
"""There while the driver runs the model itself, so the next run can tell that it died of it."""

_log = logging.getLogger(__name__)


def run_survey(
    settings: SurveySettings,
    saved: SavedModel | None,
    open_executor: ExecutorOpener,
    load_inspector: InspectorLoader,
    on_progress: ProgressCallback | None,
) -> SurveySummary:
    """`saved` stands in for the settings' model. No executor is opened unless a photo is new."""
    options = recall_options(settings)
    inputs = Inputs(options.settings)
    store = open_store(settings.out)
    model = choose_model(store, saved or settings.model, settings.overwrite)
    check_suitable(store, inputs.source.location)
    rules = rules_for(store, settings.rules)
    verdicts = VerdictLog(store)
    in_full = {"source": inputs.source.location, "out": store.location}
    summary = SurveySummary(
        bladeray_version=__version__,
        settings=options.settings.model_copy(
            update=in_full | {"model": settings.model or model.location}
        ),
        model=model.summary,
        started_at=datetime.now(UTC),
        first_source=options.to_remember["first_source"],
        remembered=options.remembered,
    )
    if options.remembered:
        _log.info(options.note)

    with hold_destination(store) as destination, open_ledger() as ledger:
        job = _Job(summary, options, inputs, model, rules, destination, ledger, on_progress)
        with _timed(summary, "listing_s"):
            job.find_work()
        with _timed(summary, "inspecting_s"):
            job.inspect(open_executor, load_inspector)
        catalogue = job.commit_catalogue()
        verdicts.sync()
        return publish(destination, catalogue, rules, verdicts.review)


@dataclass
class _Job:
    summary: SurveySummary
    options: Options
    inputs: Inputs
    model: ChosenModel
    rules: Rules
    destination: Destination
    ledger: Ledger
    on_progress: ProgressCallback | None

    @property
    def work_key(self) -> str:
        return self.model.work_key(self.summary.settings.tile_px)

    def find_work(self) -> None:
        overwrite = self.summary.settings.overwrite
        if not overwrite:
            check_model(self.destination.store, self.summary.model)
        self.inputs.list_into(self.ledger, self.destination.store)
        for warning in filter(None, [self.model.warning, *self.inputs.warnings]):
            self._warn(warning)
        if not overwrite:
            resume(self.destination, self.ledger, self.inputs.source, self.work_key)
            self.inputs.reopen_provisional(self.ledger)

    def inspect(self, open_executor: ExecutorOpener, load_inspector: InspectorLoader) -> None:
        settings = self.summary.settings
        self.summary.counts["read_in_this_run"] = total = self.ledger.pending_count()
        if not total:
            _log.info("No photo is new, so no model is loaded")
            self._begin()
            return
        saved = self.model.for_new_work()
        probe_key = self.inputs.find_probe_key(self.ledger)
        workload = Workload(
            settings.device,
            settings.workers,
            total,
            core_s_per_photo(saved.card),
            has_crashed=self.destination.store.find(_IN_PROCESS_KEY) is not None,
        )
        with open_executor(workload) as executor, self._noting_a_crash(executor):
            order = WorkOrder(
                self.inputs.source,
                probe_key,
                saved,
                load_inspector,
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
                        if not executor.survives_crashes:
                            committer.commit()
                        done += len(reply.outcomes)
                        self._show(reply, done, total)
                if self.ledger.pending(1) == files[:1]:
                    raise BladerayError("The workers left photos out: run the command again")

    def commit_catalogue(self) -> bytes:
        forget_missing, assigner = self.summary.settings.forget_missing, self.inputs.assigner
        placed = place_files(self.ledger, assigner, forget_missing, self.rules.blades)
        self.summary.counts |= placed.counts
        for warning in placed.warnings:
            self._warn(warning)
        shards = self.ledger.shards_in_use()
        heading = Heading(
            summary=self.summary,
            card=self.model.card,
            registry=placed.registry,
            sites=tuple(placed.sites),
            embedding_space=self.model.embedding_space,
            shards=tuple(sorted(shards)),
        )
        catalogue = pack_catalogue(heading, self.ledger.rows())
        self.destination.commit(catalogue, shards)
        return catalogue

    @contextmanager
    def _noting_a_crash(self, executor: Executor) -> Iterator[None]:
        store = self.destination.store
        if executor.survives_crashes:
            yield
            store.delete(_IN_PROCESS_KEY)
            return
        store.write(_IN_PROCESS_KEY, b"")
        try:
            yield
        finally:
            with suppress(StoreError):  # The first failure is the one to report.
                store.delete(_IN_PROCESS_KEY)

    def _begin(self) -> None:
        """Put off until a worker has answered, so a job that cannot start spoils no report."""
        settings, store = self.summary.settings, self.destination.store
        options = self.options.to_remember | {"model": self.model.location}
        self.destination.begin(settings.source, self.summary.model, options, settings.overwrite)
        self.options.keep_copies(store)
        self.model.keep_copy(store)
        store_rules(store, self.rules)

    def _warn(self, warning: str) -> None:
        self.summary.warnings.append(warning)
        _log.warning(warning)

    def _show(self, reply: Reply, done: int, total: int) -> None:
        for warning in reply.warnings:
            if warning not in self.summary.warnings:
                self._warn(warning)
        if (runtime := reply.runtime) not in self.summary.runtimes:
            self.summary.runtimes.append(runtime)
            _log.info("Model %s runs on %s", self.model.card.name, runtime)
        if self.on_progress:
            self.on_progress(min(done, total), total)


@contextmanager
def _timed(summary: SurveySummary, name: str) -> Iterator[None]:
    started_s = time.monotonic()
    yield
    summary.timings[name] = round(time.monotonic() - started_s, 2)
