"""`bladeray.survey`: the survey job, joined to the executor that runs its workers."""

from contextlib import AbstractContextManager, nullcontext
from datetime import date
from typing import NamedTuple

from bladeray.diagnostics.agreement import load_verified
from bladeray.inspection.runtime.backend import resolve_device, usable_cores
from bladeray.models.folder import SavedModel
from bladeray.records.settings import SurveySettings, SurveySummary
from bladeray.storage.location import Location
from bladeray.surveying.executor import CLUSTER_START_S, Executor, Workload
from bladeray.surveying.in_process import InProcessExecutor, suits_one_process
from bladeray.surveying.job import ProgressCallback, run_survey
from bladeray.surveying.worker import InspectorLoader


def survey(
    source: Location,
    out: Location,
    *,
    model: Location | SavedModel | None = None,
    pattern: str | None = None,
    manifest: Location | None = None,
    turbines: Location | None = None,
    title: str | None = None,
    flown: date | str | None = None,
    zip_encoding: str | None = None,
    rules: Location | None = None,
    tile_px: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
    forget_missing: bool = False,
    on_progress: ProgressCallback | None = None,
    load_inspector: InspectorLoader = load_verified,
) -> SurveySummary:
    """Survey the photos in `source` into `out`, continuing any earlier run, as the command does.

    A survey keeps its `model`, `pattern`, `manifest`, `turbines`, `title`, `flown`,
    `zip_encoding` and `tile_px` where they are left out, and a new one has the default model.

    Each worker gets its model from `load_inspector`. Returns what `survey.json` holds.
    """
    settings = SurveySettings.checked(
        source=source,
        out=out,
        model=model.card.name if isinstance(model, SavedModel) else model,
        pattern=pattern,
        manifest=manifest,
        turbines=turbines,
        title=title,
        flown=f"{flown:%Y-%m-%d}" if isinstance(flown, date) else flown,
        zip_encoding=zip_encoding,
        rules=rules,
        tile_px=tile_px,
        device=device,
        workers=workers,
        overwrite=overwrite,
        forget_missing=forget_missing,
    )
    saved = model if isinstance(model, SavedModel) else None
    return run_survey(settings, saved, open_executor, load_inspector, on_progress)


def open_executor(workload: Workload) -> AbstractContextManager[Executor]:
    """Ray, unless the user has named no cluster and starting one would be most of the time."""
    # Ray takes seconds to import, most of them for Ray Data, which only a pool needs.
    from bladeray.distributed.cluster import has_cluster_to_join

    if suits_one_process(workload) and not has_cluster_to_join():
        return nullcontext(InProcessExecutor.on(workload.device))
    from bladeray.distributed.executor import open_pool

    return open_pool(workload)


class Estimate(NamedTuple):
    seconds: float
    """On the cores alone."""
    cores: int
    where: str
    uses_gpus: bool


def estimate(workload: Workload) -> Estimate:
    """For the nodes that the cluster has now. It starts no cluster."""
    from bladeray.distributed.capacity import present
    from bladeray.distributed.cluster import has_cluster_to_join, ray_cluster

    if has_cluster_to_join():
        with ray_cluster():
            cores, has_gpus = max(int(present("CPU")), 1), present("GPU") > 0
        cores, where, start_s = (
            min(cores, workload.workers or cores),
            "the cluster",
            CLUSTER_START_S,
        )
    else:
        cores, where, has_gpus = usable_cores(), "this machine", resolve_device("auto") == "cuda"
        start_s = 0 if suits_one_process(workload) else CLUSTER_START_S
    seconds = start_s + workload.photo_count * workload.core_s_per_photo / cores
    return Estimate(seconds, cores, where, has_gpus and workload.device != "cpu")
