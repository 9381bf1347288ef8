"""`bladeray.survey`: the survey job, joined to the executor that runs its workers."""

from contextlib import AbstractContextManager, nullcontext

from bladeray.inspection.loading import load_model
from bladeray.models.folder import SavedModel
from bladeray.records.settings import SurveySettings, SurveySummary
from bladeray.storage.location import Location
from bladeray.surveying.executor import Executor, Workload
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
    rules: Location | None = None,
    tile_px: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
    forget_missing: bool = False,
    on_progress: ProgressCallback | None = None,
    load_inspector: InspectorLoader = load_model,
) -> SurveySummary:
    """Survey the photos in `source` into `out`, continuing any earlier run, as the command does.

    A survey keeps its `model`, `pattern`, `manifest`, `turbines` and `tile_px` where they are left
    out, and a new one has the default model.

    Each worker gets its model from `load_inspector`. Returns what `survey.json` holds.
    """
    settings = SurveySettings.checked(
        source=source,
        out=out,
        model=model.card.name if isinstance(model, SavedModel) else model,
        pattern=pattern,
        manifest=manifest,
        turbines=turbines,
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
